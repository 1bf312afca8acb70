"""What all stages share: the run, its record in MLflow, and the way a stage becomes a task."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Concatenate, ParamSpec, Protocol, TypeVar, cast
from uuid import UUID

from prefect import get_client, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.filters import TaskRunFilter, TaskRunFilterId
from prefect.runtime import task_run
from prefect.utilities.annotations import quote

from fedsynth.errors import Refusal
from fedsynth.federation.run import Run
from fedsynth.federation.statement import statement_of
from fedsynth.methods.catalogue import chosen_method
from fedsynth.progress import watcher
from fedsynth.tasks.tracking import TrackedRun, Tracker

P = ParamSpec("P")
T = TypeVar("T")

RECORDING_SECONDS = 10


class Staged(Protocol):
    """Any work whose stages are tasks."""

    task_runs: list[UUID]

    @property
    def tracker(self) -> TrackedRun: ...


J = TypeVar("J", bound=Staged)


class Job:
    def __init__(self, run: Run, parent: str | None) -> None:
        self.run = run
        self.task_runs: list[UUID] = []
        self.method = chosen_method(run.record.study)
        self.tracker = Tracker(run.record.id, run.record.study, parent)


@contextmanager
def tracked(run: Run, parent: str | None = None) -> Iterator[Job]:
    job = Job(run, parent)
    with tracked_job(job):
        try:
            yield job
        except BaseException:
            if len(run.journal):
                with suppress(Refusal):  # A site that is down must not hide why the run failed.
                    job.tracker.record_spend(statement_of(run.record.id, run.federation, notes=[]))
            raise


@contextmanager
def tracked_job(job: Staged) -> Iterator[None]:
    with job.tracker.until_the_end():
        try:
            yield
        finally:
            _wait_until_recorded(job.task_runs)


def _wait_until_recorded(task_runs: list[UUID]) -> None:
    """Task states reach Prefect as events, which a server that is stopped at once would lose."""
    ours, deadline = TaskRunFilter(id=TaskRunFilterId(any_=task_runs)), time.monotonic() + RECORDING_SECONDS
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            states = [recorded.state for recorded in client.read_task_runs(task_run_filter=ours)]
            if sum(bool(state and state.is_final()) for state in states) >= len(task_runs):
                return
            time.sleep(0.05)


def stage(work: Callable[Concatenate[J, P], T]) -> Callable[Concatenate[J, P], T]:
    """Run `work` as a timed Prefect task that neither inspects, caches nor stores what passes through it."""
    name = work.__name__

    @task(name=name, description=work.__doc__, cache_policy=NO_CACHE, persist_result=False)
    def as_task(job: J, call: Callable[[], T]) -> quote:
        job.task_runs.append(UUID(task_run.get_id()))
        return quote(call())

    @wraps(work)
    def timed(job: J, /, *args: P.args, **kwargs: P.kwargs) -> T:
        watcher().stage_started(name)
        began = time.perf_counter()
        result = as_task(job, lambda: work(job, *args, **kwargs)).unquote()
        seconds = time.perf_counter() - began
        job.tracker.record(f"seconds/{name}", seconds)
        job.tracker.flush()
        watcher().stage_finished(name, seconds)
        return cast(T, result)

    return timed
