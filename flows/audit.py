"""An attack on a study's privacy, with simulated people."""

from pathlib import Path
from tempfile import TemporaryDirectory

from prefect import flow

from fedsynth.audit.game import Finding, auditable
from fedsynth.study.loading import Overrides, load_study
from fedsynth.tasks import auditing
from fedsynth.tasks.job import tracked_job


@flow(name="fedsynth-audit", persist_result=False)
def audit(
    study: Path, overrides: Overrides | None = None, trials: int | None = None, confidence: float = 0.99
) -> Finding:
    """Bound the study's epsilon from below. No data file is opened, and no ledger but the audit's own."""
    job = auditing.AuditJob(auditable(load_study([study], overrides or Overrides(), draft=True)))
    with tracked_job(job), TemporaryDirectory(prefix="fedsynth-audit-") as folder:
        game = auditing.rehearse(job, Path(folder))
        return auditing.attack(job, game, trials, confidence)
