"""One column's tree while it grows, breadth first."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fedsynth.arrays import Floats, Integers
from fedsynth.methods.cart.splits import best_splits
from fedsynth.methods.grouping import state_groups
from fedsynth.models.chain import Link
from fedsynth.queries.leaves import Classes, LeafTable
from fedsynth.tables.coding import Coding
from fedsynth.tables.trees import Tree

# A split is judged on a few classes of the column's states, chosen anew in each leaf.
MOST_CLASSES = 8


@dataclass(frozen=True)
class Limits:
    fewest_rows: int
    depth: int
    predictors: int


class Growth:
    def __init__(self, codings: Sequence[Coding], column: int, predictors: Sequence[int], limits: Limits) -> None:
        self._codings, self._column, self._predictors, self._limits = codings, column, tuple(predictors), limits
        self._coding, self._tree = codings[column], Tree.root()
        self._depths = [0]
        self._counts: list[Floats] = []  # of the column's states, in each node looked at so far

    @property
    def waiting(self) -> int:
        """The leaves not yet looked at."""
        return len(self._depths) - len(self._counts)

    @property
    def leaves(self) -> int:
        return len(self._tree.leaves)

    @property
    def entries_per_leaf(self) -> int:
        """At most, in either of its tables."""
        predicting = MOST_CLASSES * sum(self._codings[column].size for column in self._predictors)
        return max(predicting, self._coding.size)

    def own_table(self, leaves: int) -> LeafTable:
        """The column's own states, in the next of the waiting leaves."""
        return LeafTable(tree=self._tree, leaves=len(self._counts) + np.arange(leaves), columns=(self._column,))

    def predictor_table(self, own_counts: Floats) -> LeafTable | None:
        """Take in those counts. Returns what is needed to split the leaves, unless none can be."""
        first, fewest = len(self._counts), self._limits.fewest_rows
        self._counts += list(own_counts)
        leaves = [
            leaf
            for leaf, counts in enumerate(own_counts, first)
            if counts.sum() >= 2 * fewest and np.count_nonzero(counts) > 1 and self._depths[leaf] < self._limits.depth
        ]
        if not (leaves and self._predictors):
            return None
        classes = Classes(column=self._column, of_states=np.array([self._classes_in(leaf) for leaf in leaves]))
        return LeafTable(tree=self._tree, leaves=np.array(leaves), columns=self._predictors, classes=classes)

    def _classes_in(self, leaf: int) -> Integers:
        """Fewer in a small leaf, where more would hide a shift among chance differences."""
        classes = math.ceil(math.sqrt(self._counts[leaf].sum() / self._limits.fewest_rows))
        return state_groups(self._coding, self._counts[leaf], min(classes, MOST_CLASSES))

    def split(self, table: LeafTable, counts: Floats) -> None:
        """Cut each leaf by its best predictor, if that does better than chance."""
        has_class = np.arange(table.lines.max()) < table.lines[:, None]
        by_leaf = np.zeros((*has_class.shape, counts.shape[1]))
        by_leaf[has_class] = counts
        codings = [self._codings[column] for column in table.columns]
        parts = np.split(by_leaf, np.cumsum([coding.size for coding in codings])[:-1], axis=2)
        found = [best_splits(p, c.ordered, self._limits.fewest_rows) for p, c in zip(parts, codings, strict=True)]
        merits = np.array([splits.merits for splits in found])
        chosen = [(place, best) for place, best in enumerate(merits.argmax(0)) if merits[best, place] > 0]
        self._tree = self._tree.split(
            [table.leaves[place] for place, _ in chosen],
            [table.columns[best] for _, best in chosen],
            [found[best].right[place].astype(int) for place, best in chosen],
        )
        self._depths += [self._depths[table.leaves[place]] + 1 for place, _ in chosen for _side in range(2)]
        # Only the root, which tries every earlier column, has more to choose from.
        strongest = np.argsort(-merits[:, 0], kind="stable")[: self._limits.predictors]
        self._predictors = tuple(table.columns[place] for place in sorted(strongest))

    def link(self) -> Link:
        """A leaf that holds only barred states follows the root."""
        allowed = np.ones(self._coding.size)
        allowed[self._coding.barred_states] = 0
        counts = np.array(self._counts) * allowed
        counts[~counts.any(1)] = counts[0] if counts[0].any() else allowed
        counts = counts[self._tree.leaves]
        return Link(self._column, self._tree, counts / counts.sum(1, keepdims=True))
