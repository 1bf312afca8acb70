"""Distances between the cross-tables of two coded tables."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from fedsynth.arrays import Floats, Integers


def some_tables(columns: int, order: int, most: int) -> list[tuple[int, ...]]:
    """Every set of `order` columns, or a fixed random choice of `most` of them."""
    tables = list(combinations(range(columns), order))
    return [tables[index] for index in sorted(np.random.default_rng(0).permutation(len(tables))[:most])]


def _shares(codes: Integers, sizes: Sequence[int], table: Sequence[int]) -> Floats:
    shape = [sizes[column] for column in table]
    cells = np.ravel_multi_index([codes[:, column] for column in table], shape)
    return np.bincount(cells, minlength=math.prod(shape)) / len(codes)


def mean_tvd(real: Integers, synthetic: Integers, sizes: Sequence[int], order: int) -> float | None:
    """Mean total variation distance over tables of `order` columns; None if there is nothing to compare."""
    tables = some_tables(len(sizes), order, most=200)
    if not (tables and len(real) and len(synthetic)):
        return None
    gaps = (_shares(real, sizes, table) - _shares(synthetic, sizes, table) for table in tables)
    return float(np.mean([np.abs(gap).sum() / 2 for gap in gaps]))
