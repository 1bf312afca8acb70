"""The Prefect server that flows report to: the one at PREFECT_API_URL, or one of our own."""

import os
import secrets
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from fedsynth.errors import Refusal
from fedsynth.home import home, private_folder

START_UP_SECONDS = 300


@contextmanager
def prefect_server(meanwhile: Callable[[], object] = lambda: None, standing_port: int | None = None) -> Iterator[None]:
    """Flows that are called inside this block are recorded. `meanwhile` runs while the server starts."""
    # Prefect would print a traceback for every refusal. Its database still gets the run's log.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    with ExitStack() as stack:
        own = {} if os.environ.get("PREFECT_API_URL") else stack.enter_context(_own_server(standing_port))
        meanwhile()

        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker
        from prefect.settings import temporary_settings

        if own:
            stack.enter_context(temporary_settings({"api.url": own["url"], "api.auth_string": own["password"]}))
        _wait_until_healthy(own=bool(own))
        # What is still queued must be sent while the server is there to take it.
        stack.callback(APILogWorker.drain_all)
        stack.callback(EventsWorker.drain_all)
        yield


@contextmanager
def _own_server(standing_port: int | None) -> Iterator[dict[str, str]]:
    # Loopback must not be routed through a site's web proxy.
    os.environ["no_proxy"] = f"{os.environ.get('no_proxy', os.environ.get('NO_PROXY', ''))},127.0.0.1".lstrip(",")
    os.environ["PREFECT_HOME"] = str(private_folder(home() / "prefect"))
    password = f"fedsynth:{secrets.token_urlsafe()}"
    settings = {
        "PREFECT_SERVER_API_AUTH_STRING": password,
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": "http://127.0.0.1",
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT_SERVER_UI_ENABLED": str(standing_port is not None),
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home() / "prefect" / "ui"),
    }
    command = [sys.executable, "-P", "-m", "fedsynth.tasks.prefect_server"]
    if standing_port is not None:
        command.append(str(standing_port))
    with (
        (home() / "prefect-server.log").open("w") as log,
        # A session of its own keeps Ctrl-C from stopping it before the interruption is recorded.
        subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=os.environ | settings,
            start_new_session=True,
        ) as server,
    ):
        assert server.stdout
        if not (port := server.stdout.readline().decode().strip()):
            raise Refusal(f"Prefect's server cannot listen on port {standing_port}. Choose another --port.")
        yield {"url": f"http://127.0.0.1:{port}/api", "password": password}


def _wait_until_healthy(own: bool) -> None:
    from prefect.client.orchestration import get_client

    patience = {"timeout": START_UP_SECONDS} if own else {}
    with get_client(sync_client=True, httpx_settings=patience) as client:
        if client.api_healthcheck() is not None:
            raise Refusal(
                f"Prefect's server did not start. See {home() / 'prefect-server.log'}."
                if own
                else "No Prefect server answers at PREFECT_API_URL. Start it, or unset that variable."
            )
