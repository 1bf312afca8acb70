"""A run's record in MLflow. Nothing exact reaches it, unless a site chose to share that."""

import logging
import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import astuple
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID

from fedsynth.errors import Refusal
from fedsynth.evaluation.noisy import PooledEvidence, membership_bound
from fedsynth.evaluation.risk import Estimate
from fedsynth.home import home
from fedsynth.report.comparison_page import ENDS
from fedsynth.report.statement import Statement
from fedsynth.study.sites import epsilon_in_words
from fedsynth.study.study import Study
from fedsynth.tasks.tracking_settings import TrackingSettings

FLUSH_MILLISECONDS = 5000
RUN_TAG = "fedsynth.run"


def open_experiment(settings: TrackingSettings) -> tuple[MlflowClient, str]:
    logging.getLogger("mlflow").setLevel(logging.ERROR)
    # By default MLflow retries a dead server for minutes, and prints links and bars over the progress display.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    try:
        # Two processes that create the database at once would both crash.
        with FileLock(home() / "mlflow.lock"):
            client = MlflowClient(settings.uri)
            if experiment := client.get_experiment_by_name(settings.experiment):
                if experiment.lifecycle_stage == "deleted":
                    client.restore_experiment(experiment.experiment_id)
                return client, experiment.experiment_id
            return client, client.create_experiment(settings.experiment, settings.artifact_root)
    except MlflowException as error:
        raise Refusal(
            f"Cannot use the MLflow store ({error.error_code}). Check `tracking_uri` in mlflow.yaml."
        ) from error


class TrackedRun:
    def __init__(self, tag: str, value: str, name: str, go_on: bool = True) -> None:
        """With `go_on`, the last run that has this tag is resumed, if there is one."""
        self.client, self.experiment = open_experiment(TrackingSettings.find())
        earlier = self.tagged(tag, value) if go_on else None
        record = earlier or self.client.create_run(self.experiment, tags={tag: value}, run_name=name)
        self.id: str = record.info.run_id
        self._pending: list[Metric] = []
        self._steps: Counter[str] = Counter()
        if earlier:
            self.client.update_run(self.id, "RUNNING")
            self._steps.update(
                {name: len(self.client.get_metric_history(self.id, name)) for name in earlier.data.metrics}
            )
            self.tag({"failure": "none since it was resumed"})

    def tagged(self, tag: str, value: str) -> Run | None:
        return next(iter(self.client.search_runs([self.experiment], f"tags.`{tag}` = '{value}'")), None)

    def record(self, name: str, value: float, step: int | None = None) -> None:
        """Add a point to a metric. Points are sent every few seconds, and by `flush`."""
        self._pending.append(Metric(name, value, int(time.time() * 1000), self._steps[name] if step is None else step))
        self._steps[name] += 1
        if self._pending[-1].timestamp - self._pending[0].timestamp > FLUSH_MILLISECONDS:
            self.flush()

    def record_estimate(self, name: str, estimate: Estimate, step: int | None = None) -> None:
        for suffix, value in zip(ENDS, astuple(estimate), strict=True):
            self.record(f"{name}{suffix}", value, step)

    def flush(self) -> None:
        pending, self._pending = self._pending, []
        self.client.log_batch(self.id, metrics=pending)

    def tag(self, tags: Mapping[str, str]) -> None:
        self.client.log_batch(self.id, tags=[RunTag(key, value[:5000]) for key, value in tags.items()])

    def tag_outside_guarantee(self, outputs: Iterable[str]) -> None:
        self.tag({"outside_guarantee": " ".join(outputs) or "nothing"})

    def set_parameters(self, parameters: Mapping[str, object]) -> None:
        self.client.log_batch(self.id, params=[Param(key, str(value)) for key, value in parameters.items()])

    def describe(self, study: Study) -> None:
        privacy, epsilon = study.privacy, epsilon_in_words(study.privacy.epsilon)
        parameters = {
            # The compare view's scatter plot opens on the first parameter and metric in the alphabet.
            "budget_epsilon": epsilon,
            "study": study.name,
            "method": study.method.name,
            "epsilon": epsilon,
            "delta": privacy.delta,
            "unit": privacy.unit_in_words,
            "sites": len(study.site_names),
            "colluding_sites": privacy.colluding_sites,
            "holdout": study.evaluation.holdout,
            **{f"method.{option}": value for option, value in (study.method.model_extra or {}).items()},
        }
        self.set_parameters(parameters)
        self.tag({"simulated": str(study.simulated).lower()})

    def attach(self, folder: Path) -> None:
        self.client.log_artifacts(self.id, str(folder))

    @contextmanager
    def until_the_end(self) -> Iterator[None]:
        status = "FAILED"
        try:
            yield
            status = "FINISHED"
        except Exception as error:
            self.tag({"failure": str(error) if isinstance(error, Refusal) else type(error).__name__})
            raise
        finally:
            self.flush()
            self.client.set_terminated(self.id, status)


class Tracker(TrackedRun):
    def __init__(self, run: str, study: Study, parent: str | None = None) -> None:
        epsilon = epsilon_in_words(study.privacy.epsilon)
        super().__init__(RUN_TAG, run, f"{study.name}: {study.method.name}, epsilon {epsilon}")
        self.describe(study)
        if parent:
            self.tag({MLFLOW_PARENT_RUN_ID: parent})

    def record_pooled(self, pooled: PooledEvidence) -> None:
        for name, score in pooled.scores.items():
            self.record_estimate(f"pooled/{name}", score)
        if error := pooled.scores.get("pair_error"):
            self.record("association_error", error.value)  # For the scatter plot, as `budget_epsilon` is.
        self.tag({f"not_computed.{name}": reason for name, reason in pooled.gaps.items()})

    def record_spend(self, statement: Statement) -> None:
        # MLflow cannot store infinity, so a run without a guarantee has no epsilon metric.
        for name, epsilon in (
            ("epsilon", statement.epsilon),
            ("cumulative_epsilon", statement.cumulative_epsilon),
        ):
            if epsilon is not None:
                self.record(name, epsilon)
        self.record("membership_bound", membership_bound(statement.epsilon, statement.delta))
        self.record("cumulative_delta", statement.cumulative_delta)
        for stage, spend in statement.spend_by_stage.items():
            self.record(f"spend/{stage}_rho", spend.rho)
            self.record(f"spend/{stage}_epsilon", spend.epsilon)
        for site, spent in statement.cumulative_by_site.items():
            if spent.epsilon is not None:
                self.record(f"site/{site}/cumulative_epsilon", spent.epsilon)
        self.tag_outside_guarantee(statement.outside_guarantee)
