"""A sweep's own record in MLflow, under which its runs are nested."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote, urlencode

from mlflow.entities import Run
from mlflow.utils.mlflow_tags import MLFLOW_RUN_NOTE

from fedsynth.evaluation.risk import Estimate
from fedsynth.federation.run_folder import STATEMENT
from fedsynth.report.comparison_page import ENDS, SCORES, Contender, comparison_files
from fedsynth.report.statement import Statement
from fedsynth.tasks.stages import Outcome
from fedsynth.tasks.sweep_plan import Variant
from fedsynth.tasks.tracking import RUN_TAG, TrackedRun

SWEEP_TAG = "fedsynth.sweep"


@dataclass(frozen=True)
class SweepOutcome:
    """`runs` are those that this call made; `contenders` also has those of an interrupted one."""

    runs: list[Outcome]
    contenders: list[Contender]
    mlflow_run: str


class SweepTracker(TrackedRun):
    def __init__(self, variants: Sequence[Variant], out: Path, resume: bool) -> None:
        study, self._variants, self._out = variants[0].study, variants, out
        folder = hashlib.sha256(bytes(out.resolve())).hexdigest()[:16]
        super().__init__(SWEEP_TAG, folder, f"{study.name}: sweep", go_on=resume)
        self.tag({"simulated": str(study.simulated).lower()})

    def compare(self, runs: list[Outcome]) -> SweepOutcome:
        """Write the plots and the ranked table, into the sweep's folder and its record."""
        statements = [Statement.model_validate_json((run.out / STATEMENT).read_bytes()) for run in self._variants]
        records = [self.tagged(RUN_TAG, statement.run) for statement in statements]
        contenders = [Contender(*pair) for pair in zip(statements, map(_pooled_scores, records), strict=True)]
        with TemporaryDirectory() as scratch:
            for name, content in comparison_files(contenders).items():
                for folder in (Path(scratch), self._out):
                    (folder / name).write_text(content, encoding="utf-8")
            self.attach(Path(scratch))
        outside = dict.fromkeys(line for run in contenders for line in run.statement.outside_guarantee)
        self.tag_outside_guarantee(outside)
        chosen = {"runs": [record.info.run_id for record in records if record], "experiments": [self.experiment]}
        link = f"#/compare-runs?{urlencode({key: json.dumps(ids) for key, ids in chosen.items()}, quote_via=quote)}"
        self.tag({MLFLOW_RUN_NOTE: f"[Compare the runs]({link}). The plots and the ranked table are under Artifacts."})
        if (epsilon := contenders[-1].statement.cumulative_epsilon) is not None:
            self.record("cumulative_epsilon", epsilon)
        return SweepOutcome(runs, contenders, self.id)


def _pooled_scores(record: Run | None) -> dict[str, Estimate]:
    """A run whose record was deleted has none."""
    metrics = record.data.metrics if record else {}
    found = [name for name in SCORES if f"pooled/{name}" in metrics]
    return {name: Estimate(*(metrics[f"pooled/{name}{end}"] for end in ENDS)) for name in found}
