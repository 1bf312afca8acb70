"""A release's generator, entered among MLflow's models."""

import shutil
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow.pyfunc
from mlflow.entities import LoggedModelOutput

import fedsynth
from fedsynth.tasks.tracking import Tracker

SAMPLING_NEEDS = ("mlflow", "numpy", "pandas", "pyarrow", "pydantic", "scipy", "torch")


def log_generator(tracker: Tracker, model_folder: Path) -> None:
    """The model carries fedsynth's code, so that serving it never asks a package index for that name."""
    with TemporaryDirectory() as scratch:
        saved = Path(scratch, "generator")
        mlflow.pyfunc.save_model(
            str(saved),
            python_model=str(Path(__file__).with_name("pyfunc_model.py")),
            artifacts={"model": str(model_folder)},
            code_paths=[str(Path(fedsynth.__file__).parent)],
            pip_requirements=[f"{package}=={version(package).partition('+')[0]}" for package in SAMPLING_NEEDS],
        )
        for compiled in list(saved.rglob("__pycache__")):
            shutil.rmtree(compiled)
        client = tracker.client
        model = client.create_logged_model(tracker.experiment, "generator", source_run_id=tracker.id)
        client.log_model_artifacts(model.model_id, str(saved))
        client.finalize_logged_model(model.model_id, "READY")
        client.log_outputs(tracker.id, [LoggedModelOutput(model.model_id, step=0)])
