"""Each column's own shares, and the groups of its states that the fit tells apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fedsynth.arrays import Flags, Floats, Integers, nearest_counts
from fedsynth.methods.marginals import combined, generated_states
from fedsynth.methods.moments.plan import Plan
from fedsynth.models.mixture import Mixture
from fedsynth.queries.query import Measurement
from fedsynth.queries.tallies import ColumnCounts, noisy_tables
from fedsynth.tables.coding import Coding
from fedsynth.tables.encoding import Encoding

# Bounds the time of a fit on tables with very many labels.
MOST_GROUPS = 700


def column_counts(encoding: Encoding) -> ColumnCounts:
    """These weights give the least total absolute error."""
    return ColumnCounts(encoding=encoding, weights=tuple(size ** (1 / 3) for size in encoding.sizes))


@dataclass(frozen=True)
class Margin:
    """`members[s, g]` says whether state s is in group g; a state that is never generated is in none.

    The first `ordered` groups lie on a scale. `measured` and `variances` are the groups' noisy shares.
    """

    state_shares: Floats
    members: Flags
    ordered: int
    measured: Floats
    variances: Floats

    @property
    def shares(self) -> Floats:
        return self.state_shares @ self.members

    @property
    def representatives(self) -> Integers:
        """One state of each group."""
        return np.asarray(self.members.argmax(0))

    def spread(self, chances: Floats) -> Floats:
        """Chances of groups as chances of states."""
        return np.asarray(chances / self.shares @ self.members.T * self.state_shares)


@dataclass(frozen=True)
class Margins:
    encoding: Encoding
    rows: float
    columns: Sequence[Margin]

    @classmethod
    def of(cls, counts: Sequence[Measurement[ColumnCounts]], rows: float, plan: Plan) -> "Margins":
        encoding = counts[0].query.encoding
        by_column = zip(encoding.codings, *map(noisy_tables, counts), strict=True)
        states = [_state_shares(coding, *combined(tables), rows) for coding, *tables in by_column]
        commonest = np.sort(np.concatenate([shares for shares, _, _ in states]))[::-1]
        rarest = max(plan.rarest_share, commonest[MOST_GROUPS:].max(initial=0))
        columns = [_grouped(coding, *found, rarest) for coding, found in zip(encoding.codings, states, strict=True)]
        return cls(encoding, rows, columns)

    def independent(self) -> Mixture:
        return Mixture(np.ones(1), [column.state_shares[None] for column in self.columns])

    def of_groups(self, features: Sequence[Floats]) -> Floats:
        """Features of states as one matrix over all groups, with the constant last."""
        ends = np.cumsum(
            [(len(column.shares), table.shape[1]) for column, table in zip(self.columns, features, strict=True)], 0
        )
        matrix = np.zeros(ends[-1] + (0, 1))
        for column, table, (row, feature) in zip(self.columns, features, ends, strict=True):
            matrix[row - len(column.shares) : row, feature - table.shape[1] : feature] = table[column.representatives]
        matrix[:, -1] = 1 / len(self.columns)
        return matrix


def _state_shares(coding: Coding, noisy: Floats, sigma: float, rows: float) -> tuple[Floats, Floats, Floats]:
    """Shares that are positive for every state generated; the noisy shares; and their variances."""
    generated = generated_states(coding, noisy, sigma)
    barred = noisy[~generated].sum()
    if barred > 3 * sigma * (~generated).sum() ** 0.5:
        rows = max(rows - barred, sigma)
    measured, variances = noisy / rows, np.full(coding.size, (sigma / rows) ** 2)
    if (bins := coding.ordered) > 3:
        # Bins are cut to about equal weight, so shrink toward that (James and Stein).
        mean = measured[:bins].mean()
        kept = max(0.15, 1 - (bins - 3) * variances[0] / (((measured[:bins] - mean) ** 2).sum() + 1e-30))
        measured[:bins] = mean + kept * (measured[:bins] - mean)
        variances[:bins] *= kept
    shares = np.zeros(coding.size)
    floor = 0.3 * sigma / rows * min(1, 10 / generated.sum())
    shares[generated] = nearest_counts(measured[generated], 1) + floor
    return shares / shares.sum(), measured, variances


def _grouped(coding: Coding, shares: Floats, measured: Floats, variances: Floats, rarest: float) -> Margin:
    on_scale = np.arange(coding.size) < coding.ordered
    alone = (shares > 0) & (on_scale | (shares > rarest))
    rare = (shares > 0) & ~alone
    members = np.arange(coding.size)[:, None] == np.flatnonzero(alone)
    if rare.any():
        members = np.c_[members, rare]
    return Margin(shares, members, int((alone & on_scale).sum()), measured @ members, variances @ members)
