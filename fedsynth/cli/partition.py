"""fedsynth partition"""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fedsynth.cli.display import console, showing_progress
from fedsynth.cli.run import unused_folder


def partition(
    data: Annotated[Path, Argument(metavar="DATA", help="A table, an .npz file, or a folder of images by label.")],
    sites: Annotated[int, Option(min=1, max=1000, help="How many sites to deal to.")] = 5,
    beta: Annotated[
        float | None, Option(min=0.001, max=1e6, help="Skew the labels by Dirichlet(beta); 0.1 is strong.")
    ] = None,
    label: Annotated[str | None, Option(help="A table's column of labels. It becomes the study's target.")] = None,
    person: Annotated[str | None, Option(help="The column that identifies a person, whose rows stay together.")] = None,
    out: Annotated[Path | None, Option(help="A new or empty folder for the sites' files and their study.")] = None,
    seed: Annotated[int | None, Option(min=0, help="The same seed gives the same sites.")] = None,
) -> None:
    """Deal one dataset out to simulated sites, evenly or with skewed labels, for experiments."""
    import numpy as np

    from fedsynth.demo.partitioning import Dealing, write_partition
    from fedsynth.study.loading import Overrides, load_study

    out = out or unused_folder("fedsynth-sites")
    with showing_progress():
        study, sizes = write_partition(data, out, Dealing(sites, beta, np.random.default_rng(seed)), label, person)
    console.print(f"Dealt {sum(sizes):,} rows to {sites} sites, of {min(sizes):,} to {max(sizes):,} each.")
    name = shlex.quote(str(study))
    console.print(f"\nNext:\n  read {study}, which is public\n  fedsynth run {name}")
    if load_study([study], Overrides()).target:
        console.print(f"  fedsynth augment {name}")
