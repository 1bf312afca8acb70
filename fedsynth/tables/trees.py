"""A decision tree over states. Sites count rows by it, and models draw rows by it."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from fedsynth.arrays import Integers, IntegersField
from fedsynth.study.record import Record

LEAF = -1
MOST_DEPTH = 100


class Tree(Record):
    """Node 0 is the root, and node i looks at column `columns[i]`, unless it is a leaf.

    `children` lists, for one inner node after another, where each state of its column leads.
    """

    columns: IntegersField
    children: IntegersField

    @classmethod
    def root(cls) -> Self:
        return cls(columns=np.array([LEAF]), children=np.array([], int))

    @property
    def leaves(self) -> Integers:
        return np.flatnonzero(self.columns == LEAF)

    def check(self, sizes: Sequence[int]) -> None:
        """Raises ValueError unless every row of columns of these sizes reaches a leaf."""
        columns, children = self.columns, self.children
        if columns.ndim != 1 or not len(columns) or not ((columns >= LEAF) & (columns < len(sizes))).all():
            raise ValueError("a tree must look at columns of the encoding")
        widths = self._widths(sizes)
        if children.shape != (widths.sum(),):
            raise ValueError("a node needs one child for each state of its column")
        if not ((children > np.repeat(np.arange(len(columns)), widths)) & (children < len(columns))).all():
            raise ValueError("a child must be a later node of the tree")
        self._depth(widths)

    def split(self, leaves: Sequence[int], columns: Sequence[int], branches: Sequence[Integers]) -> Self:
        """State s of its column leads from `leaves[i]` to its new child number `branches[i][s]`.

        The leaves must rise, and come after every inner node.
        """
        firsts = len(self.columns) + np.cumsum([0, *(branch.max() + 1 for branch in branches)])
        grown = np.pad(self.columns, (0, firsts[-1] - firsts[0]), constant_values=LEAF)
        grown[list(leaves)] = columns
        added = [first + branch for first, branch in zip(firsts[:-1], branches, strict=True)]
        return type(self)(columns=grown, children=np.concatenate([self.children, *added]))

    def place_among(self, leaves: Integers, codes: Integers, sizes: Sequence[int]) -> Integers:
        """For each row, the place among `leaves` of the leaf that it reaches, or -1."""
        widths = self._widths(sizes)
        starts, nodes = widths.cumsum() - widths, np.zeros(len(codes), int)
        moving = np.arange(len(codes))
        # To the tree's full depth, so that the time does not tell how deep some row goes.
        for _ in range(self._depth(widths)):
            moving = moving[self.columns[nodes[moving]] != LEAF]
            at = nodes[moving]
            nodes[moving] = self.children[starts[at] + codes[moving, self.columns[at]]]
        places = np.full(len(self.columns), -1)
        places[leaves] = np.arange(len(leaves))
        return places[nodes]

    def _depth(self, widths: Integers) -> int:
        starts, level = widths.cumsum() - widths, np.zeros(1, int)
        for depth in range(MOST_DEPTH + 1):
            if not (spans := widths[level]).any():
                return depth
            level = np.unique(
                self.children[np.repeat(starts[level] - spans.cumsum() + spans, spans) + np.arange(spans.sum())]
            )
        raise ValueError(f"a tree may be {MOST_DEPTH} levels deep")

    def _widths(self, sizes: Sequence[int]) -> Integers:
        return np.where(self.columns == LEAF, 0, np.take(sizes, self.columns))
