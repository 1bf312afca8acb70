"""Histograms of the rows in the leaves of decision trees, which come as data."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fedsynth.arrays import Floats, Integers, IntegersField
from fedsynth.queries.query import Measurement, Query, Rows
from fedsynth.study.record import Record
from fedsynth.tables.encoding import Encoding
from fedsynth.tables.trees import Tree

MOST_CLASSES = 64

Place = Annotated[int, Field(ge=0)]


class Classes(Record):
    """In the i-th leaf, a row with state s in `column` is of class `of_states[i, s]`."""

    column: Place
    of_states: IntegersField


class LeafTable(Record):
    """A line for each of `leaves`, or each of its classes. A line holds a histogram of each of `columns`."""

    tree: Tree
    leaves: IntegersField
    columns: Annotated[tuple[Place, ...], Field(min_length=1)]
    classes: Classes | None = None

    def check(self, sizes: Sequence[int]) -> None:
        self.tree.check(sizes)
        if self.leaves.ndim != 1 or not len(self.leaves) or not np.isin(self.leaves, self.tree.leaves).all():
            raise ValueError("`leaves` must list leaves of the tree")
        if max(*self.columns, self.classes.column if self.classes else 0) >= len(sizes):
            raise ValueError("the columns must be those of the encoding")
        if self.classes:
            of_states, shape = self.classes.of_states, (len(self.leaves), sizes[self.classes.column])
            if of_states.shape != shape or not ((of_states >= 0) & (of_states < MOST_CLASSES)).all():
                raise ValueError(f"each state in each leaf needs one of {MOST_CLASSES} classes")

    @property
    def lines(self) -> Integers:
        """How many each leaf has."""
        return np.asarray(self.classes.of_states.max(1) + 1) if self.classes else np.ones(len(self.leaves), int)

    def shape(self, sizes: Sequence[int]) -> tuple[int, int]:
        return int(self.lines.sum()), sum(sizes[column] for column in self.columns)

    def counts(self, codes: Integers, sizes: Sequence[int]) -> Integers:
        places, lines = self.tree.place_among(self.leaves, codes, sizes), self.lines
        rows = np.flatnonzero(places >= 0)
        line = (lines.cumsum() - lines)[places[rows]]
        if self.classes:
            line += self.classes.of_states[places[rows], codes[rows, self.classes.column]]
        histograms = (np.bincount(line * sizes[c] + codes[rows, c], None, lines.sum() * sizes[c]) for c in self.columns)
        return np.hstack([histogram.reshape(lines.sum(), -1) for histogram in histograms])


class LeafCounts(Query):
    """Sensitivity: a row lies in at most one line of each table, and adds 1 to each histogram of that line."""

    kind: Literal["leaf counts"] = "leaf counts"
    encoding: Encoding
    tables: Annotated[tuple[LeafTable, ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _tables_fit_the_encoding(self) -> Self:
        sizes = self.encoding.sizes
        for table in self.tables:
            table.check(sizes)
        return self

    @property
    def shapes(self) -> list[tuple[int, int]]:
        sizes = self.encoding.sizes
        return [table.shape(sizes) for table in self.tables]

    @property
    def entries(self) -> int:
        return sum(map(math.prod, self.shapes))

    @property
    def sensitivity(self) -> float:
        return math.sqrt(sum(len(table.columns) for table in self.tables))

    def total(self, rows: Rows) -> Floats:
        codes, sizes = rows.codes(self.encoding), self.encoding.sizes
        return np.concatenate([table.counts(codes, sizes).ravel() for table in self.tables], dtype=float)


def leaf_tables(measured: Measurement[LeafCounts]) -> list[Floats]:
    """Each table's counts, as lines by states."""
    shapes = measured.query.shapes
    parts = np.split(measured.values, np.cumsum([math.prod(shape) for shape in shapes])[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
