"""A sweep's own record in MLflow, under which its runs are nested."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from fedsynth.evaluation.risk import Estimate
from fedsynth.federation.run_folder import STATEMENT
from fedsynth.report.comparison_page import SCORES, Contender, comparison_files
from fedsynth.report.statement import Statement
from fedsynth.tasks.stages import Outcome
from fedsynth.tasks.sweep_plan import Variant
from fedsynth.tasks.tracking import TrackedRun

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
        contenders = [self._contender(variant) for variant in self._variants]
        with TemporaryDirectory() as scratch:
            for name, content in comparison_files(contenders).items():
                for folder in (Path(scratch), self._out):
                    (folder / name).write_text(content, encoding="utf-8")
            self.attach(Path(scratch))
        outside = dict.fromkeys(line for run in contenders for line in run.statement.outside_guarantee)
        self.tag({"outside_guarantee": " ".join(outside) or "nothing"})
        if (epsilon := contenders[-1].statement.cumulative_epsilon) is not None:
            self.record("cumulative_epsilon", epsilon)
        return SweepOutcome(runs, contenders, self.id)

    def _contender(self, variant: Variant) -> Contender:
        statement = Statement.model_validate_json((variant.out / STATEMENT).read_bytes())
        metrics = self.metrics_of(statement.run)
        scores = {
            name: Estimate(*(metrics[f"pooled/{name}{end}"] for end in ("", "_low", "_high")))
            for name in SCORES
            if f"pooled/{name}" in metrics
        }
        return Contender(statement, scores)
