"""The sums from which undeclared types, precisions, ranges and labels are discovered."""

from collections.abc import Iterator
from functools import partial
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import model_validator

from fedsynth.arrays import FloatsField, Integers
from fedsynth.queries.query import Rows
from fedsynth.queries.tallies import Tallies
from fedsynth.study.columns import MAX_DECIMALS
from fedsynth.study.record import Record
from fedsynth.tables.cells import Texts, is_empty, per_row
from fedsynth.tables.kinds import Kind, kinds_of
from fedsynth.tables.numbers import decimal_places, parse_numbers
from fedsynth.tables.quantities import Scale, cell_of


class CellKinds(Tallies):
    kind: Literal["cell kinds"] = "cell kinds"
    columns: tuple[str, ...]

    @property
    def sizes(self) -> list[int]:
        return [len(Kind)] * len(self.columns)

    def cells(self, rows: Rows) -> Iterator[Integers]:
        return (per_row(rows.cells(column), kinds_of) for column in self.columns)


class DecimalPlaces(Tallies):
    """How many cells need 0, 1, 2, ... places. What is no number counts as needing none."""

    kind: Literal["decimal places"] = "decimal places"
    columns: tuple[str, ...]

    @property
    def sizes(self) -> list[int]:
        return [MAX_DECIMALS + 1] * len(self.columns)

    def cells(self, rows: Rows) -> Iterator[Integers]:
        for column in self.columns:
            yield per_row(rows.cells(column), lambda texts: decimal_places(np.nan_to_num(parse_numbers(texts))))


class Grid(Record):
    column: str
    scale: Scale
    edges: FloatsField

    @model_validator(mode="after")
    def _rising(self) -> Self:
        if self.edges.ndim != 1 or len(self.edges) < 2 or (np.diff(self.edges) <= 0).any():
            raise ValueError("edges must rise")
        return self

    def cell_of(self, texts: Texts) -> Integers:
        return cell_of(self.scale.steps(texts), self.edges)


class Histograms(Tallies):
    """The cells of each grid, and one more for missing."""

    kind: Literal["histograms"] = "histograms"
    grids: tuple[Grid, ...]

    @property
    def sizes(self) -> list[int]:
        return [len(grid.edges) for grid in self.grids]

    def cells(self, rows: Rows) -> Iterator[Integers]:
        return (per_row(rows.cells(grid.column), grid.cell_of) for grid in self.grids)


class VocabularyCounts(Tallies):
    """The cells that hold each of some public words, then any other text, then nothing."""

    kind: Literal["vocabulary counts"] = "vocabulary counts"
    columns: tuple[str, ...]
    words: tuple[str, ...]

    @property
    def sizes(self) -> list[int]:
        return [len(self.words) + 2] * len(self.columns)

    def cells(self, rows: Rows) -> Iterator[Integers]:
        return (per_row(rows.cells(column), partial(_word_of, self.words)) for column in self.columns)


def _word_of(words: tuple[str, ...], texts: Texts) -> Integers:
    found = pc.index_in(texts, pa.array(words, pa.string())).fill_null(len(words)).to_numpy()
    return np.where(is_empty(texts), len(words) + 1, found)
