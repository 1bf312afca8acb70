"""How strongly two columns are linked."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from fedsynth.arrays import Floats, Integers
from fedsynth.evaluation.comparison import Comparison, NotComputable, Sample

WEAK_LINK = 0.1


def pearson(pair: Floats) -> float:
    """Of the rows that have both values. NaN if a column does not vary."""
    both = ~(np.isnan(pair[:, 0]) | np.isnan(pair[:, 1]))
    first, second = pair[:, 0][both], pair[:, 1][both]
    if not (len(first) and np.ptp(first) and np.ptp(second)):
        return math.nan
    return float(np.corrcoef(first, second)[0, 1])


def cramers_v(first: Integers, second: Integers) -> float:
    """NaN if a column does not vary."""
    rows, columns = np.bincount(first), np.bincount(second)
    cells, counts = np.unique(first.astype(np.int32) * len(columns) + second, return_counts=True)
    phi_squared = np.sum(counts**2 / (rows[cells // len(columns)] * columns[cells % len(columns)])) - 1
    freedom = min(np.count_nonzero(rows), np.count_nonzero(columns)) - 1
    return math.sqrt(max(0, phi_squared) / freedom) if freedom else math.nan


def associations(comparison: Comparison, sample: Sample, columns: Sequence[int]) -> Floats:
    """Pearson's r for two quantities, otherwise Cramér's V of the bins. The diagonal is NaN."""
    matrix = np.full((len(columns), len(columns)), np.nan)
    for (i, first), (j, second) in combinations(enumerate(columns), 2):
        if comparison.variables[first].ordered and comparison.variables[second].ordered:
            matrix[i, j] = matrix[j, i] = pearson(sample.values[:, [first, second]])
        else:
            matrix[i, j] = matrix[j, i] = cramers_v(sample.codes[:, first], sample.codes[:, second])
    return matrix


def shuffled(sample: Sample) -> Sample:
    """Each column in an order of its own, so that only chance links are left."""
    order = np.random.default_rng(0).random(sample.values.shape).argsort(0)
    return Sample(
        np.take_along_axis(sample.values, order, 0), np.take_along_axis(sample.codes, order, 0), sample.marked
    )


def share_kept(real: Floats, synthetic: Floats, by_chance: Floats) -> float:
    """The slope of the synthetic links on the real ones, beyond what chance gives both."""
    wanted, made = (np.nan_to_num(links - np.nan_to_num(by_chance)) for links in (real, synthetic))
    if not (strong := np.abs(wanted) >= WEAK_LINK).any():
        raise NotComputable("the real columns have no clear links")
    return float(np.clip(wanted[strong] @ made[strong] / (wanted[strong] @ wanted[strong]), 0, 1))
