"""What `check` and `run` both take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fedsynth.methods.catalogue import METHODS

Sources = Annotated[
    list[Path] | None, Argument(metavar="STUDY.yaml | FILE...", help="A study, or one data file for each site.")
]
Epsilon = Annotated[str | None, Option(metavar="E|off", help="The privacy budget: the study's, or else 1.")]
Delta = Annotated[float | None, Option(help="The study's, or else 1e-6.")]
MethodName = Annotated[str | None, Option(help=f"One of: {', '.join(METHODS)}.")]
Data = Annotated[Path | None, Option(help="Where the data files are, if not beside the study.")]
