"""Sums in which every row falls into exactly one cell of each of several tables."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fedsynth.arrays import Floats, Integers
from fedsynth.queries.query import Measurement, Query, Rows
from fedsynth.tables.encoding import Encoding


class Tallies(Query):
    """Sensitivity: a row adds each table's weight to one of its cells."""

    weights: tuple[Annotated[float, Field(ge=1e-6, le=1e6)], ...] | None = None

    @property
    @abstractmethod
    def sizes(self) -> list[int]: ...

    @abstractmethod
    def cells(self, rows: Rows) -> Iterator[Integers]:
        """For each table, the cell of every row."""

    @model_validator(mode="after")
    def _one_weight_a_table(self) -> Self:
        if not self.sizes or len(self.table_weights) != len(self.sizes):
            raise ValueError("there must be a table, and one weight for each")
        return self

    @property
    def table_weights(self) -> tuple[float, ...]:
        return self.weights or (1.0,) * len(self.sizes)

    @property
    def entries(self) -> int:
        return sum(self.sizes)

    @property
    def sensitivity(self) -> float:
        return math.hypot(*self.table_weights)

    def total(self, rows: Rows) -> Floats:
        tables = zip(self.cells(rows), self.sizes, self.table_weights, strict=True)
        return np.concatenate([weight * np.bincount(cells, minlength=size) for cells, size, weight in tables])


def noisy_tables(measured: Measurement[Tallies]) -> list[tuple[Floats, float]]:
    """Each table's noisy counts, with their standard deviation."""
    tables = np.split(measured.values, np.cumsum(measured.query.sizes)[:-1])
    weights = measured.query.table_weights
    return [(table / weight, measured.sigma / weight) for table, weight in zip(tables, weights, strict=True)]


class RowCount(Tallies):
    kind: Literal["row count"] = "row count"

    @property
    def sizes(self) -> list[int]:
        return [1]

    def cells(self, rows: Rows) -> Iterator[Integers]:
        yield np.zeros(len(rows), np.int8)


class ColumnCounts(Tallies):
    """How many rows hold each state of each column."""

    kind: Literal["column counts"] = "column counts"
    encoding: Encoding

    @property
    def sizes(self) -> list[int]:
        return self.encoding.sizes

    def cells(self, rows: Rows) -> Iterator[Integers]:
        return iter(rows.codes(self.encoding).T)


class GroupedCounts(Tallies):
    """Cross-tables of a few columns each, after `groups` has merged each column's states."""

    kind: Literal["grouped counts"] = "grouped counts"
    encoding: Encoding
    groups: tuple[tuple[Annotated[int, Field(ge=0, lt=1000)], ...], ...]
    tables: tuple[Annotated[tuple[Annotated[int, Field(ge=0)], ...], Field(min_length=1, max_length=3)], ...]

    @property
    def shapes(self) -> list[list[int]]:
        fitting = [len(group) for group in self.groups] == self.encoding.sizes
        if not fitting or any(max(table) >= len(self.groups) for table in self.tables):
            raise ValueError("groups and tables must fit the encoding")
        widths = [max(group) + 1 for group in self.groups]
        return [[widths[column] for column in table] for table in self.tables]

    @property
    def sizes(self) -> list[int]:
        return [math.prod(shape) for shape in self.shapes]

    def cells(self, rows: Rows) -> Iterator[Integers]:
        codes = rows.codes(self.encoding)
        for table, shape in zip(self.tables, self.shapes, strict=True):
            yield np.ravel_multi_index([np.take(self.groups[column], codes[:, column]) for column in table], shape)
