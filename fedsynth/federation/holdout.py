"""Pooled scores from noisy sums over the held-out people."""

import math

import numpy as np
import pyarrow as pa

from fedsynth.arrays import Floats
from fedsynth.evaluation.distances import some_tables
from fedsynth.federation.federation import Federation
from fedsynth.queries.query import Measurement, Rows
from fedsynth.queries.tallies import ColumnCounts, GroupedCounts
from fedsynth.study.record import Record
from fedsynth.tables.coding import Coding
from fedsynth.tables.encoding import Encoding

GROUPS = 4
MOST_TABLES = {1: 30, 2: 12}
WIDEST_USEFUL_INTERVAL = 0.3


class PooledScore(Record):
    """An estimate, and an interval that holds the exact score at least 19 times in 20."""

    value: float
    low: float
    high: float


def pooled_scores(federation: Federation, synthetic: pa.Table, encoding: Encoding) -> dict[str, PooledScore | None]:
    """One- and two-way total variation distance. None means too few people to evaluate."""
    if not federation.terms.evaluation.holdout or all(s.metrics == "none" for s in federation.sharing.values()):
        return {}
    made = Rows(synthetic)
    counts = np.split(ColumnCounts(encoding=encoding).total(made), np.cumsum(encoding.sizes)[:-1])
    groups = tuple(_groups(coding, column) for coding, column in zip(encoding.codings, counts, strict=True))
    orders = [order for order in MOST_TABLES if order <= len(groups)]
    rho, scores = federation.rho_left("holdout") / len(orders), {}
    for order in orders:
        tables = tuple(some_tables(len(groups), order, MOST_TABLES[order]))
        query = GroupedCounts(encoding=encoding, groups=groups, tables=tables)
        measured = federation.sum(query, rho=rho, part="holdout")
        scores[f"tvd{order}"] = _distance(measured, measured.query.total(made) / len(made))
    return scores


def _groups(coding: Coding, counts: Floats) -> tuple[int, ...]:
    """Merge states into a few groups, since each cell of a table brings its own noise."""
    order = np.arange(coding.size) if coding.ordered else np.argsort(-counts, kind="stable")
    middles = (np.cumsum(counts[order]) - counts[order] / 2) / counts.sum()
    groups = np.empty(coding.size, int)
    groups[order] = np.unique(np.minimum(middles * GROUPS, GROUPS - 1).astype(int), return_inverse=True)[1]
    return tuple(groups.tolist())


def _distance(measured: Measurement[GroupedCounts], synthetic_shares: Floats) -> PooledScore | None:
    """Noise raises each cell's absolute gap by between nothing and 0.8 sigma, on average."""
    tables, cells = len(measured.query.tables), len(measured.values)
    people = measured.values.sum() / tables
    if people < 10 * measured.sigma:
        return None
    gaps, sigma = np.abs(measured.values / people - synthetic_shares), measured.sigma / people
    raw, margin = gaps.sum(), 2 * sigma * math.sqrt(cells)
    low = max(0.0, raw - cells * sigma * math.sqrt(2 / math.pi) - margin)
    value = np.sqrt(np.maximum(gaps**2 - sigma**2, 0)).sum()
    value, low, high = (min(1.0, total / (2 * tables)) for total in (max(value, low), low, raw + margin))
    return PooledScore(value=value, low=low, high=high) if high - low <= WIDEST_USEFUL_INTERVAL else None
