"""fedsynth demo"""

from pathlib import Path
from typing import Annotated

from typer import Option

from fedsynth.cli.display import console
from fedsynth.cli.run import run_flow, unused_folder


def demo(out: Annotated[Path | None, Option(help="A new or empty folder for the release.")] = None) -> None:
    """Run four simulated hospitals from start to finish. Nothing to prepare."""
    from fedsynth.demo.hospitals import write_study
    from fedsynth.home import home
    from fedsynth.study.loading import Overrides

    study = write_study(home() / "demo")
    console.print(
        "Four simulated hospitals, each with its own column names, codes and case mix. No real person is in them.\n"
        f"Their files lie beside the study that joins them: {study}\n"
    )
    run_flow([study], out or unused_folder("fedsynth-demo"), Overrides())
