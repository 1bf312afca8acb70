"""The runs of a sweep side by side. It draws on their pooled scores, which are noisy, and on nothing else."""

import csv
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass

from fedsynth.evaluation.noisy import membership_bound
from fedsynth.evaluation.risk import Estimate
from fedsynth.report.charts import Axis, Point, Scatter, exactly
from fedsynth.report.pages import rendered
from fedsynth.report.release_page import BOUND_AXIS, ERROR_AXIS
from fedsynth.report.statement import Statement
from fedsynth.study.sites import epsilon_in_words

ENDS = ("", "_low", "_high")
TABLE_SCORES, IMAGE_SCORES = (
    ("pair_error", "column_error", "tstr_auroc", "attribute_gain"),
    ("accuracy", "balanced_accuracy"),
)
SCORES = (*TABLE_SCORES, *IMAGE_SCORES)


@dataclass(frozen=True)
class Contender:
    statement: Statement
    scores: Mapping[str, Estimate]

    @property
    def membership_bound(self) -> float:
        return membership_bound(self.statement.epsilon, self.statement.delta)

    @property
    def error(self) -> Estimate | None:
        """In pairs of columns or, for images, of the CNN."""
        right = self.scores.get("accuracy")
        return Estimate(1 - right.value, 1 - right.high, 1 - right.low) if right else self.scores.get("pair_error")

    @property
    def epsilon(self) -> str:
        return epsilon_in_words(self.statement.epsilon)


def ranked(contenders: Sequence[Contender]) -> list[Contender]:
    """By the upper ends of the intervals, or a very noisy score would often win by luck."""
    worst = exactly(math.inf)
    return sorted(contenders, key=lambda run: ((run.error or worst).high, run.scores.get("column_error", worst).high))


def scores_of(contenders: Sequence[Contender]) -> tuple[str, ...]:
    return IMAGE_SCORES if any("accuracy" in run.scores for run in contenders) else TABLE_SCORES


def comparison_files(contenders: Sequence[Contender]) -> dict[str, str]:
    """The page, its plots and its table, by file name. The runs come in the order in which they were made."""
    plots = _plots([run for run in contenders if run.error])
    page = rendered(
        "comparison.html",
        runs=ranked(contenders),
        last=contenders[-1].statement,
        names=scores_of(contenders),
        plots=plots,
    )
    drawn = {f"{name}.svg": rendered("plot.html", plot=plot) for name, plot in plots.items()}
    return {"comparison.html": page, "ranking.csv": _ranking(contenders), **drawn}


def _plots(runs: Sequence[Contender]) -> dict[str, Scatter]:
    runs, plots = sorted(runs, key=lambda run: (run.statement.method, run.statement.epsilon or math.inf)), {}
    errors = [run.error for run in runs if run.error]
    axis = "Share of real images misclassified" if scores_of(runs) == IMAGE_SCORES else ERROR_AXIS
    if runs:
        finite = sorted({run.statement.epsilon for run in runs if run.statement.epsilon})
        off = 4 * max(finite, default=1)
        places = [exactly(run.statement.epsilon or off) for run in runs]
        points = [Point(r.statement.method, "", x, y) for r, x, y in zip(runs, places, errors, strict=True)]
        epsilons = Axis("Epsilon", sorted({place.value for place in places}), logarithmic=True, names={off: "off"})
        plots["utility-by-epsilon"] = Scatter(epsilons, Axis.around(axis, [p.y for p in points]), points)
    for name, title, risks in (
        ("membership-risk-by-utility", BOUND_AXIS, [exactly(run.membership_bound) for run in runs]),
        ("attribute-risk-by-utility", "Gain in guessing a secret", [run.scores.get("attribute_gain") for run in runs]),
    ):
        points = [
            Point(run.statement.method, f"ε {run.epsilon}", error, risk)
            for run, error, risk in zip(runs, errors, risks, strict=True)
            if risk
        ]
        if points:
            plots[name] = Scatter.of(axis, title, points)
    return plots


def _ranking(contenders: Sequence[Contender]) -> str:
    text, scores = io.StringIO(), scores_of(contenders)
    names = [f"{name}{end}" for name in scores for end in ENDS]
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["rank", "method", "epsilon", "membership_bound", *names])
    for rank, run in enumerate(ranked(contenders), 1):
        ends = [astuple(run.scores[name]) if name in run.scores else [None] * 3 for name in scores]
        figures = [run.membership_bound, *(end for score in ends for end in score)]
        place = rank if run.error or "column_error" in run.scores else ""
        table.writerow([place, run.statement.method, run.epsilon, *("" if x is None else f"{x:.4f}" for x in figures)])
    return text.getvalue()
