"""Each column gets a tree over the columns before it. All trees grow together, two sums to a round."""

from collections.abc import Sequence
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from fedsynth.arrays import Floats
from fedsynth.federation.federation import Federation
from fedsynth.methods.cart.growth import Growth, Limits
from fedsynth.methods.method import Context, Method
from fedsynth.models.chain import Chain
from fedsynth.progress import watcher
from fedsynth.queries.leaves import LeafCounts, LeafTable, leaf_tables
from fedsynth.queries.tallies import ColumnCounts
from fedsynth.tables.encoding import Encoding
from fedsynth.tables.trees import MOST_DEPTH

# No noise is added, but every sum names a cost. A small share of what is left never runs out.
SHARE_OF_A_SUM = 0.001
ENTRIES_OF_A_ROUND = 1_000_000
MANY_STATES = 32


class Cart(Method):
    private: ClassVar[bool] = False

    min_leaf: Annotated[int, Field(ge=1)] = 20
    max_depth: Annotated[int, Field(ge=1, le=MOST_DEPTH)] = 30
    max_predictors: Annotated[int, Field(ge=1)] = 16

    def train(self, federation: Federation, encoding: Encoding, context: Context) -> Chain:
        federation.sum(ColumnCounts(encoding=encoding), rho=federation.rho_left() / 2)  # For the report's plots.
        limits = Limits(self.min_leaf * federation.terms.privacy.rows_per_unit, self.max_depth, self.max_predictors)
        order, codings = _visiting_order(encoding, federation.terms.evaluation.target), encoding.codings
        trees = [Growth(codings, column, order[:place], limits) for place, column in enumerate(order)]

        while turns := _next_round(trees):
            own = _counted(federation, encoding, [tree.own_table(leaves) for tree, leaves in turns.items()])
            wanted = {tree: tree.predictor_table(counts) for tree, (_, counts) in zip(turns, own, strict=True)}
            tables = {tree: table for tree, table in wanted.items() if table}
            for tree, counted in zip(tables, _counted(federation, encoding, [*tables.values()]), strict=True):
                tree.split(*counted)

            leaves, finished = sum(tree.leaves for tree in trees), sum(not tree.waiting for tree in trees)
            context.record("leaves", leaves)
            watcher().detail(f"{leaves:,} leaves; {finished} of {len(trees)} trees finished")
        return Chain([tree.link() for tree in trees])


def _visiting_order(encoding: Encoding, target: str | None) -> list[int]:
    """The target comes first, so that every tree can use it. Columns with many states are costly predictors."""
    names, sizes = encoding.names, encoding.sizes
    return sorted(range(len(names)), key=lambda column: (max(sizes[column], MANY_STATES), names[column] != target))


def _next_round(trees: Sequence[Growth]) -> dict[Growth, int]:
    """How many waiting leaves of each tree fit into one round."""
    room, turns = ENTRIES_OF_A_ROUND, {}
    for tree in trees:
        if tree.waiting and room > 0:
            turns[tree] = min(tree.waiting, max(1, room // tree.entries_per_leaf))
            room -= turns[tree] * tree.entries_per_leaf
    return turns


def _counted(federation: Federation, encoding: Encoding, tables: list[LeafTable]) -> list[tuple[LeafTable, Floats]]:
    """Rounding undoes the sites' grid, so the counts are exactly those of the pooled rows."""
    if not tables:
        return []
    query = LeafCounts(encoding=encoding, tables=tuple(tables))
    measured = federation.sum(query, rho=SHARE_OF_A_SUM * federation.rho_left())
    return list(zip(measured.query.tables, map(np.rint, leaf_tables(measured)), strict=True))
