"""fedsynth augment"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fedsynth.cli.display import comma_list
from fedsynth.cli.options import Data, Delta, Epsilon, MethodName
from fedsynth.cli.run import run_flow, unused_folder


def augment(
    study: Annotated[Path, Argument(metavar="STUDY.yaml", help="A study of images, or of a table with a target.")],
    epsilon: Epsilon = None,
    delta: Delta = None,
    method: MethodName = None,
    top_up: Annotated[
        str, Option(metavar="N,N", help="Synthetic rows for each site: the study's, or else half a site's mean size.")
    ] = "",
    rounds: Annotated[int | None, Option(help="Rounds of FedAvg: the study's, or else 20.")] = None,
    holdout: Annotated[float | None, Option(help="The share of people that classifiers are scored on.")] = None,
    out: Annotated[Path | None, Option(help="A new or empty folder for the release and the curves.")] = None,
    data: Data = None,
) -> None:
    """Find out whether synthetic data helps a federated classifier. One epsilon covers it all."""
    from fedsynth.study.loading import Overrides

    settings = {"top_ups": comma_list(top_up) or None, "rounds": rounds}
    overrides = Overrides(epsilon, delta, method, holdout=holdout, data=data, augmentation=settings)
    run_flow([study], out or unused_folder("fedsynth-augmentation"), overrides)
