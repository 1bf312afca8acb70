"""Distances between the distributions of single columns, and between cross-tables."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.special import rel_entr

from fedsynth.arrays import Floats, Integers

MOST_DENSE_CELLS = 100_000
# What stands for an empty synthetic bin, whose divergence would be infinite. It is synthcity's choice.
EMPTY_BIN = 1e-11


def some_tables(columns: int, order: int, most: int) -> list[tuple[int, ...]]:
    """Every set of `order` columns, or a fixed random choice of `most` of them."""
    if math.comb(columns, order) <= most:
        return list(combinations(range(columns), order))
    rng, tables = np.random.default_rng(0), set[tuple[int, ...]]()
    while len(tables) < most:
        tables.add(tuple(sorted(rng.choice(columns, order, replace=False).tolist())))
    return sorted(tables)


def cell_shares(real: Integers, synthetic: Integers, sizes: Sequence[int], table: Sequence[int]) -> Floats:
    """The real and the synthetic shares of one cross-table's cells. A huge table lists only cells that are used."""
    shape = [sizes[column] for column in table]
    cells = [np.ravel_multi_index([codes[:, column] for column in table], shape) for codes in (real, synthetic)]
    count = math.prod(shape)
    if count > MOST_DENSE_CELLS:
        used, places = np.unique(np.concatenate(cells), return_inverse=True)
        count, cells = len(used), np.split(places, [len(real)])
    return np.array([np.bincount(rows, minlength=count) / len(rows) for rows in cells])


def total_variation(shares: Floats) -> float:
    return float(np.abs(shares[0] - shares[1]).sum() / 2)


def ratio_of_counts(shares: Floats) -> float:
    """The smaller share over the larger, averaged over the cells that either table uses."""
    used = shares[:, shares.any(0)]
    return float(np.mean(used.min(0) / used.max(0)))


def inverse_kl(shares: Floats) -> float:
    return float(1 / (1 + max(0, rel_entr(shares[0], np.maximum(shares[1], EMPTY_BIN)).sum())))


def jensen_shannon(shares: Floats) -> float:
    """The distance: the square root of the divergence in bits."""
    return math.sqrt(max(0, rel_entr(shares, shares.mean(0)).sum() / 2 / math.log(2)))


def kolmogorov_smirnov(real: Floats, synthetic: Floats) -> float:
    return float(_gaps_between_distributions(real, synthetic)[1].max()) if len(real) and len(synthetic) else math.nan


def wasserstein(real: Floats, synthetic: Floats) -> float:
    """In units of the real column's range."""
    if not (len(real) and len(synthetic) and np.ptp(real)):
        return math.nan
    points, gaps = _gaps_between_distributions(real, synthetic)
    return float(np.sum(gaps[:-1] * np.diff(points)) / np.ptp(real))


def _gaps_between_distributions(real: Floats, synthetic: Floats) -> tuple[Floats, Floats]:
    points = np.union1d(real, synthetic)
    below = [np.searchsorted(np.sort(values), points, side="right") / len(values) for values in (real, synthetic)]
    return points, np.abs(below[0] - below[1])
