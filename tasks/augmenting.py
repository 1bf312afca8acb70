"""The stage that trains a classifier in several ways, each with an MLflow run under the job's own."""

from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID

from fedsynth.evaluation.learning import Curve
from fedsynth.models.model import Model
from fedsynth.tasks.job import Job, stage
from fedsynth.tasks.tracking import TrackedRun

# Of what discovery leaves. The people held out pay as much again, to score them.
FOR_CLASSIFIERS = 0.5
WAY_TAG = "fedsynth.way"


def classifiers_rho(job: Job) -> float:
    federation = job.run.federation
    return FOR_CLASSIFIERS * federation.rho_left() if federation.terms.augmentation else 0.0


@stage
def augment(job: Job, model: Model, rho: float) -> list[Curve]:
    """Train a federated classifier on real data alone, with top-ups, and after pre-training."""
    from fedsynth.methods.augmentation import Experiment  # Most runs need no torch.

    federation, curves = job.run.federation, []
    federation.stage = "augment"
    experiment = Experiment(federation, model, job.run.rng("augment"), rho=rho)
    for place, way in enumerate(experiment.ways):
        nested = TrackedRun(WAY_TAG, f"{job.run.record.id}-{place}", f"{way.name} {way.top_up or ''}".strip())
        nested.tag({MLFLOW_PARENT_RUN_ID: job.tracker.id})
        nested.tag_outside_guarantee(federation.outside_guarantee)
        nested.set_parameters({"way": way.name, "top_up": way.top_up})
        with nested.until_the_end():
            curves.append(curve := experiment.curve(way, nested.record))
            for score, points in curve.scores.items():
                for number, found in points.items():
                    nested.record_estimate(score, found, step=number)
    return curves
