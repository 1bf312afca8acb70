"""The private mode: one table evolves against noisy pair tables, without asking the sites again."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from fedsynth.arrays import Floats, Integers
from fedsynth.methods.marginals import PairTables


class NoisySearch:
    """A child differs from the table in one cell, so its fitness follows from two cells of each pair of that column."""

    def __init__(self, codes: Integers, shares: Sequence[Floats], pairs: PairTables) -> None:
        self.codes, self._shares, self._groups = codes, shares, pairs.groups
        # The groups of all columns are numbered through, so that one symmetric matrix holds every pair's table.
        starts = np.cumsum([0, *(groups.max() + 1 for groups in pairs.groups)])
        self._spans = [slice(*ends) for ends in pairwise(starts)]
        self._numbers = starts[:-1] + np.column_stack([g[s] for g, s in zip(pairs.groups, codes.T, strict=True)])
        self._excess = np.zeros((starts[-1], starts[-1]))
        for (a, b), noisy in pairs.tables.items():
            self._excess[self._spans[a], self._spans[b]] = -len(codes) * noisy
        self._excess += self._excess.T
        for column, span in enumerate(self._spans):
            others = np.delete(self._numbers, column, axis=1)
            self._excess[span] += self._counts(column, codes[:, column], others)

    @property
    def distance(self) -> float:
        """The mean over the pairs of the squared distance between the table's shares and the noisy ones."""
        return float((self._excess**2).sum()) / len(self.codes) ** 2 / math.perm(len(self._shares), 2)

    def breed(self, mutation: float, rng: np.random.Generator) -> None:
        """One generation: in each column, that share of the cells mutate, and the fittest children are merged."""
        for column, shares in enumerate(self._shares):
            rows = rng.choice(len(self.codes), math.ceil(mutation * len(self.codes)), replace=False)
            self._merge_fittest(column, rows, rng.choice(len(shares), len(rows), p=shares))

    def _merge_fittest(self, column: int, rows: Integers, new: Integers) -> None:
        span, groups = self._spans[column], self._groups[column]
        excess, old, others = self._excess[span], self.codes[rows, column], np.delete(self._numbers[rows], column, 1)

        def change(children: Integers) -> Integers:
            entered, left = (self._counts(column, states[children], others[children]) for states in (new, old))
            return entered - left

        # Half of what each child alone takes off the squared distance.
        gains = (excess[groups[old, None], others] - excess[groups[new, None], others] - 1).sum(1)
        fitter = np.argsort(-gains)[: np.count_nonzero(gains > 0)]
        # Children mend the same cells, and all together would overshoot. This share of them does most good.
        together = change(fitter)
        share = -(excess * together).sum() / max((together**2).sum(), 1)
        merged = fitter[: max(1, math.ceil(share * len(fitter)))]

        excess += change(merged)
        self._excess[:, span] = excess.T
        self.codes[rows[merged], column] = new[merged]
        self._numbers[rows[merged], column] = span.start + groups[new[merged]]

    def _counts(self, column: int, states: Integers, others: Integers) -> Integers:
        """Of rows with these states in the column: its groups by those of all other columns."""
        lines = self._excess[self._spans[column]]
        cells = self._groups[column][states, None] * lines.shape[1] + others
        return np.bincount(cells.ravel(), minlength=lines.size).reshape(lines.shape)
