"""fedsynth ui"""

import os
import signal
import subprocess
import sys
from threading import Event
from typing import Annotated

from typer import Option

from fedsynth.cli.display import console
from fedsynth.errors import Refusal
from fedsynth.ports import require_free_port


def ui(
    port: Annotated[int | None, Option(min=1, max=65535, help="That of mlflow.yaml, or else 5000.")] = None,
) -> None:
    """Serve the MLflow dashboard with every run."""
    from fedsynth.tasks.tracking import open_experiment
    from fedsynth.tasks.tracking_settings import TrackingSettings

    settings = TrackingSettings.find()
    host, port = settings.ui.host, port or settings.ui.port
    if not settings.is_server:
        require_free_port(host, port, "Choose another --port.", ipv6=":" in host)
    page = f"/#/experiments/{open_experiment(settings)[1]}/runs"
    if settings.is_server:
        console.print(f"Open {settings.uri.rstrip('/')}{page}")
        return
    console.print(f"Open http://{host}:{port}{page}\nThe dashboard takes a few seconds to start.")
    _serve(
        {
            "backend-store-uri": settings.uri,
            "default-artifact-root": settings.artifact_root,
            "host": host,
            "port": port,
            "workers": 1,
        }
    )


def _serve(options: dict[str, object]) -> None:
    """MLflow prints every request, and tracebacks that do no harm, so its output goes to a file."""
    from fedsynth.home import home

    command = [sys.executable, "-P", "-m", "mlflow", "server", "--no-serve-artifacts"]
    command += [f"--{name}={value}" for name, value in options.items()]
    # MLflow's job runners would triple the start-up time and take gigabytes.
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    log, stopped = home() / "dashboard.log", Event()
    with (
        log.open("wb", buffering=0) as file,
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as server,
    ):

        def stop(*_: object) -> None:
            stopped.set()
            server.terminate()

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        for line in server.stdout or ():
            file.write(line)
            if b"Uvicorn running" in line:
                console.print("Dashboard startup complete. Ctrl-C stops it.")
    if not stopped.is_set():
        raise Refusal(f"The dashboard has stopped. See {log}.")
