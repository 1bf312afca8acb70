"""The score of SDMetrics' quality report, which itself takes seconds for each site."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from fedsynth.arrays import Integers
from fedsynth.evaluation.associations import cramers_v, pearson
from fedsynth.evaluation.comparison import MOST_PAIRED_COLUMNS, Comparison, Sample, mean_of
from fedsynth.evaluation.distances import cell_shares, kolmogorov_smirnov, total_variation

# The report leaves out pairs whose real link is no stronger than this.
WEAK_CORRELATION = 0.5
WEAK_ASSOCIATION = 0.3
BINS = 10


def quality_score(comparison: Comparison) -> float:
    """The mean of "Column Shapes" and "Column Pair Trends"."""
    paired = comparison.some_columns(MOST_PAIRED_COLUMNS)
    shapes = [_shape(comparison, column) for column in comparison.columns]
    parts = [[score for score in part if not math.isnan(score)] for part in (shapes, _trends(comparison, paired))]
    return mean_of([float(np.mean(part)) for part in parts if part], "no column has values in both tables")


def _shape(comparison: Comparison, column: int) -> float:
    real, synthetic = comparison.real.present(column), comparison.synthetic.present(column)
    if comparison.variables[column].ordered or not (len(real) and len(synthetic)):
        return 1 - kolmogorov_smirnov(real, synthetic)
    shares = cell_shares(comparison.real.codes, comparison.synthetic.codes, comparison.sizes, [column])[:, :-1]
    return 1 - total_variation(shares / shares.sum(1, keepdims=True))


def _trends(comparison: Comparison, paired: Sequence[int]) -> list[float]:
    samples = comparison.real, comparison.synthetic
    real, synthetic = (_discrete(comparison, sample, paired) for sample in samples)
    sizes, scores = [max(BINS + 2, comparison.sizes[column]) for column in paired], []
    for (i, first), (j, second) in combinations(enumerate(paired), 2):
        if comparison.variables[first].ordered and comparison.variables[second].ordered:
            if abs(correlation := pearson(samples[0].values[:, [first, second]])) > WEAK_CORRELATION:
                scores.append(1 - abs(correlation - pearson(samples[1].values[:, [first, second]])) / 2)
        elif cramers_v(real[:, i], real[:, j]) > WEAK_ASSOCIATION:
            scores.append(1 - total_variation(cell_shares(real, synthetic, sizes, [i, j])))
    return scores


def _discrete(comparison: Comparison, sample: Sample, columns: Sequence[int]) -> Integers:
    """As in the report, each table is cut over its own range, and a missing number joins the largest."""
    codes = np.asfortranarray(sample.codes[:, columns])
    for place, column in enumerate(columns):
        if comparison.variables[column].ordered:
            present = sample.present(column)
            low, high = (present.min(), present.max()) if len(present) else (0, 1)
            margin = 0.5 * (low == high)
            codes[:, place] = np.digitize(sample.values[:, column], np.linspace(low - margin, high + margin, BINS + 1))
    return codes
