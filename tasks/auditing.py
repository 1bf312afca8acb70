"""The stages of an audit, and its record in MLflow."""

from pathlib import Path
from uuid import UUID

from fedsynth.audit.game import Finding, Game
from fedsynth.study.study import Study
from fedsynth.tasks.job import stage
from fedsynth.tasks.tracking import TrackedRun

AUDIT_TAG = "fedsynth.audit"


class AuditJob:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.task_runs: list[UUID] = []
        name = f"{study.name}: audit of {study.method.name}, epsilon {study.privacy.epsilon:g}"
        self.tracker = TrackedRun(AUDIT_TAG, study.name, name, go_on=False)
        self.tracker.describe(study)


@stage
def rehearse(job: AuditJob, folder: Path) -> Game:
    """Run the method on simulated people, and choose the canary that its questions expose most."""
    return Game(job.study, folder)


@stage
def attack(job: AuditJob, game: Game, trials: int | None, confidence: float) -> Finding:
    """Put those questions to sites with and without the canary."""
    finding = game.play(trials, confidence)
    for name, value in finding:
        job.tracker.record(f"audit/{name}", value)
    job.tracker.tag({"audit": "refuted" if finding.refutes_the_claim else "not refuted"})
    return finding
