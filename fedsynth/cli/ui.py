"""fedsynth ui"""

import os
import sys
from typing import Annotated

from typer import Option

from fedsynth.cli.display import console


def ui(
    port: Annotated[int | None, Option(min=1, max=65535, help="By default, that of mlflow.yaml.")] = None,
) -> None:
    """Serve the MLflow dashboard with every run."""
    from fedsynth.tasks.tracking import open_experiment
    from fedsynth.tasks.tracking_settings import TrackingSettings

    settings = TrackingSettings.find()
    _, experiment = open_experiment(settings)
    port = port or settings.ui.port
    address = settings.uri.rstrip("/") if settings.is_server else f"http://{settings.ui.host}:{port}"
    console.print(f"Open {address}/#/experiments/{experiment}/runs")
    if settings.is_server:
        return
    console.print("The dashboard takes a few seconds to start. Ctrl-C stops it.")
    options = {
        "backend-store-uri": settings.uri,
        "default-artifact-root": settings.artifact_root,
        "host": settings.ui.host,
        "port": port,
        "workers": 1,
    }
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--no-serve-artifacts"]
    # MLflow's job runners would triple the start-up time and take gigabytes.
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    os.execve(sys.executable, [*command, *(f"--{name}={value}" for name, value in options.items())], environment)
