"""The main job."""

from pathlib import Path

from prefect import flow

from fedsynth.federation.run import open_run
from fedsynth.study.loading import Overrides
from fedsynth.tasks import stages
from fedsynth.tasks.augmenting import augment, classifiers_rho
from fedsynth.tasks.job import tracked


@flow(name="fedsynth-run", persist_result=False)
def synthesise(
    sources: list[Path], out: Path, overrides: Overrides | None = None, resume: bool = False, parent: str | None = None
) -> stages.Outcome:
    """Turn a study, or one data file for each site, into a release in `out`. `parent` is a sweep's MLflow run."""
    with open_run(sources, out, overrides or Overrides(), resume) as run, tracked(run, parent) as job:
        curves = []
        if not run.record.approved:
            terms = stages.ingest(job)
            stages.validate(job, terms)
        if not run.folder.is_published:
            schema = stages.harmonise(job)
            for_classifiers = classifiers_rho(job)
            model = stages.train(job, schema, for_classifiers)
            synthetic = stages.generate(job, model)
            curves = augment(job, model, for_classifiers) if for_classifiers else []
            scores = stages.evaluate(job, schema, synthetic)
            stages.release(job, schema, synthetic, scores, curves)
        return stages.outcome(job, curves)
