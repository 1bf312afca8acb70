"""Serving a flow on a schedule, as a Prefect deployment."""

import asyncio
import hashlib
import re
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import UUID

import httpx
from prefect import Flow, get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort
from prefect.runner import Runner
from prefect.schedules import Schedule
from prefect.settings import get_current_settings
from prefect.types.entrypoint import EntrypointType

from fedsynth.errors import Refusal
from fedsynth.home import home, private_folder, write_private
from fedsynth.study.record import Record

CAP_REACHED = "CapReached"
POLL_SECONDS = 3


class Served(Record):
    """Where `fedsynth trigger` finds a schedule that is being served."""

    url: str
    password: str | None
    deployment: UUID

    @classmethod
    def at_current_server(cls, deployment: UUID) -> "Served":
        api = get_current_settings().api
        return cls(url=api.url, password=api.auth_string and api.auth_string.get_secret_value(), deployment=deployment)


def deployment_name(study: Path) -> str:
    return f"{re.sub(r'[^A-Za-z0-9_-]', '-', study.stem)}-{hashlib.sha256(bytes(study.resolve())).hexdigest()[:8]}"


def served_file(study: Path) -> Path:
    return private_folder(home() / "schedules") / f"{deployment_name(study)}.json"


async def serve_until_capped(
    flow: Flow[..., Any],
    study: Path,
    releases: Path,
    schedule: Schedule,
    on_start: Callable[[Served], None],
    on_run_end: Callable[[FlowRun], None],
) -> None:
    """Runs go one at a time. However serving ends, the schedule is paused in Prefect."""
    runner = Runner(name="fedsynth", query_seconds=POLL_SECONDS, limit=1, pause_on_shutdown=True)
    deployment = await flow.ato_deployment(
        deployment_name(study),
        schedule=schedule,
        parameters={"study": str(study.resolve()), "releases": str(releases.resolve())},
        entrypoint_type=EntrypointType.MODULE_PATH,
        paused=False,
    )
    served = Served.at_current_server(await runner.aadd_deployment(deployment))
    write_private(served_file(study), served.model_dump_json().encode())
    on_start(served)
    serving = asyncio.create_task(runner.start())
    watching = asyncio.create_task(_watch(served.deployment, on_run_end))
    try:
        done, _ = await asyncio.wait([serving, watching], return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        served_file(study).unlink()
        if runner.started:
            await runner.astop()
        await serving


async def _watch(deployment: UUID, on_run_end: Callable[[FlowRun], None]) -> None:
    """Report each run that ends, and return after one that a cap stopped."""
    ours, seen = DeploymentFilter(id={"any_": [deployment]}), set()
    since = FlowRunFilter(start_time={"after_": datetime.now(UTC)})
    async with get_client() as client:
        while True:
            for run in await client.read_flow_runs(
                deployment_filter=ours, flow_run_filter=since, sort=FlowRunSort.START_TIME_DESC
            ):
                if run.id not in seen and run.state and run.state.is_final():
                    seen.add(run.id)
                    on_run_end(run)
                    if run.state.name == CAP_REACHED:
                        return
            await asyncio.sleep(POLL_SECONDS)


def trigger(study: Path) -> FlowRun:
    try:
        served = Served.model_validate_json(served_file(study).read_bytes())
        key = get_current_settings().api.key
        with SyncPrefectClient(
            served.url, auth_string=served.password, api_key=key.get_secret_value() if key else None
        ) as client:
            return client.create_flow_run_from_deployment(served.deployment)
    except (FileNotFoundError, httpx.HTTPError, RuntimeError):
        raise Refusal(f"No schedule of {study} is being served. Start one with `fedsynth schedule`.") from None
