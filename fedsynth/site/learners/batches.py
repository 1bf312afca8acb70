"""A site's rows, as batches for a network."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from fedsynth.arrays import Floats, Integers
from fedsynth.models.layout import Layout
from fedsynth.models.networks import Blocks
from fedsynth.queries.query import Rows


class Batches:
    def __init__(self, rows: Rows, layout: Layout) -> None:
        self.rng, self._layout, self._blocks = np.random.default_rng(), layout, Blocks(layout)
        self.states, self._offsets = layout.encode(rows.table, np.random.default_rng())
        self._conditions = np.array(sorted(layout.conditions), int)
        self._condition_states, self._public_shares = layout.condition_states, layout.condition_shares

    def __len__(self) -> int:
        return len(self.states)

    def rows(self, chosen: Integers, conditions: Integers | None = None) -> Tensor:
        """Rows followed by their conditions. By default, each states one of its own conditioned columns."""
        if conditions is None and len(self._conditions):
            # Not from `self.rng`: public draws would show how far that has run, and so how many rows a batch had.
            own = self.states[chosen, np.random.default_rng().choice(self._conditions, len(chosen))]
            conditions = np.searchsorted(self._condition_states, own)
        shown = self._blocks.conditions(chosen if conditions is None else conditions)
        return torch.cat([self._blocks.rows(self.states[chosen], self._offsets[chosen]), shown], 1)

    def public_conditions(self, count: int) -> Integers:
        return self.rng.choice(len(self._public_shares), count, p=self._public_shares)

    def rare_conditions(self, count: int) -> Integers:
        """CTGAN's training by sampling: a column at random, then a state by the logarithm of its count here."""
        return self.rng.choice(len(self._rare_shares), count, p=self._rare_shares)

    def meeting(self, conditions: Integers) -> Tensor:
        """For each condition a row that meets it, or any row where this site has none."""
        chosen = self.rng.integers(len(self), size=len(conditions))
        if len(self._conditions):
            by_state, counts = self._rows_by_condition
            places = np.cumsum(counts)[conditions] - 1 - self.rng.integers(np.maximum(counts[conditions], 1))
            chosen = np.where(counts[conditions] > 0, by_state[places], chosen)
        return self.rows(chosen, conditions)

    @cached_property
    def _rows_by_condition(self) -> tuple[Integers, Integers]:
        columns = self.states[:, self._conditions].T
        counts = np.bincount(columns.ravel(), minlength=len(self._layout.shares))[self._condition_states]
        return np.concatenate([np.argsort(column, kind="stable").astype(np.int32) for column in columns]), counts

    @cached_property
    def _rare_shares(self) -> Floats:
        if not len(self._conditions):
            return np.ones(1)
        owners = self._layout.owners[self._condition_states]
        weights = (np.log1p(self._rows_by_condition[1]) + 1e-9) * (self._public_shares > 0)
        weights /= np.bincount(owners, weights)[owners]
        return np.asarray(weights / weights.sum())
