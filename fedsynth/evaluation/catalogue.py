"""The list of measures of utility that are one number from one comparison."""

from collections.abc import Callable
from dataclasses import dataclass

from fedsynth.evaluation.comparison import Comparison
from fedsynth.evaluation.quality import quality_score
from fedsynth.evaluation.regressions import interval_overlap, pmse_ratio


@dataclass(frozen=True)
class Measure:
    """`compute` may raise NotComputable, with the reason."""

    compute: Callable[[Comparison], float]
    title: str
    meaning: str


MEASURES = {
    "cio": Measure(
        interval_overlap,
        "Confidence-interval overlap",
        "Of regression coefficients. 1 is best; two real samples give about 0.7.",
    ),
    "pmse_ratio": Measure(
        pmse_ratio, "pMSE ratio", "How well a model tells the tables apart. Two real samples give about 2."
    ),
    "sdmetrics_quality": Measure(quality_score, "SDMetrics quality score", "1 is best."),
}
