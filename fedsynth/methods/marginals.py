"""Noisy tables of one and of two columns."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fedsynth.arrays import Flags, Floats, Integers, nearest_counts
from fedsynth.federation.federation import Federation
from fedsynth.methods.grouping import state_groups
from fedsynth.queries.tallies import ColumnCounts, GroupedCounts, RowCount, noisy_tables
from fedsynth.tables.coding import Coding
from fedsynth.tables.encoding import Encoding

MOST_PAIR_CELLS = 200_000
# An optional state is generated only if its noisy count is this many standard deviations above zero.
CLEARLY_PRESENT = 4.0


def column_shares(federation: Federation, encoding: Encoding, *, rho: float) -> list[Floats]:
    """Each column's shares, which are zero for the states that are not to be generated."""
    measured = federation.sum(ColumnCounts(encoding=encoding), rho=rho)
    rows, shares = federation.noisy_rows(), []
    for coding, (noisy, sigma) in zip(encoding.codings, noisy_tables(measured), strict=True):
        shares.append(nearest_shares(noisy, generated_states(coding, noisy, sigma), rows))
    return shares


def combined(tables: Sequence[tuple[Floats, float]]) -> tuple[Floats, float]:
    """Several noisy counts of one table, each with its sigma, as one."""
    precisions = [sigma**-2 for _, sigma in tables]
    return np.average([counts for counts, _ in tables], 0, precisions), sum(precisions) ** -0.5


def generated_states(coding: Coding, noisy: Floats, sigma: float) -> Flags:
    generated = np.ones(coding.size, bool)
    generated[coding.optional_states] = noisy[coding.optional_states] > CLEARLY_PRESENT * sigma
    generated[coding.barred_states] = False
    generated[0] |= not generated.any()
    return generated


def nearest_shares(noisy: Floats, generated: Flags, rows: float) -> Floats:
    """`generated` selects along the last axis."""
    kept, shares = noisy[..., generated], np.zeros(noisy.shape)
    shares[..., generated] = nearest_counts(kept.ravel(), rows).reshape(kept.shape) / rows
    return shares


@dataclass(frozen=True)
class PairTables:
    """For columns a < b, `tables[a, b]` holds the noisy shares of their groups. Each has the noise `sigma`."""

    groups: Sequence[Integers]
    tables: Mapping[tuple[int, int], Floats]
    sigma: float


def pair_tables(
    federation: Federation, encoding: Encoding, shares: Sequence[Floats], *, rho: float, most_groups: int
) -> PairTables:
    """All pairs at once, since to select some would need a trusted curator. An average cell stays above the noise."""
    pairs, rows = tuple(combinations(range(len(shares)), 2)), federation.noisy_rows()
    cells = min(rows / federation.sigma(RowCount(), rho=rho / len(pairs)), MOST_PAIR_CELLS / len(pairs))
    most = int(np.clip(math.sqrt(cells), 2, most_groups))
    groups = [
        tuple(state_groups(coding, part, most).tolist()) for coding, part in zip(encoding.codings, shares, strict=True)
    ]
    measured = federation.sum(GroupedCounts(encoding=encoding, groups=tuple(groups), tables=pairs), rho=rho)
    counted = zip(pairs, noisy_tables(measured), measured.query.shapes, strict=True)
    tables = {pair: counts.reshape(shape) / rows for pair, (counts, _), shape in counted}
    return PairTables([np.array(group) for group in measured.query.groups], tables, measured.sigma / rows)
