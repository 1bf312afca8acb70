"""How well whole candidate tables, which come as data, match a site's rows."""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fedsynth.arrays import Floats, Integers, Words
from fedsynth.queries.query import Query, Rows
from fedsynth.tables.encoding import Encoding

CODE = np.dtype("<i2")
MOST_CANDIDATES, MOST_TABLES = 1000, 5000
# Odd and large, so that two cells of a table all but never share a number.
SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)

Columns = Annotated[tuple[Annotated[int, Field(ge=0)], ...], Field(min_length=1)]


def cell_numbers(codes: Integers, columns: Columns) -> Words:
    """The same for rows that agree in these columns, which lie along the last axis."""
    numbers = np.zeros(codes.shape[:-1], np.uint64)
    for column in columns:
        numbers = numbers * SCRAMBLER + codes[..., column].astype(np.uint64)
    return numbers


def occurrences(wanted: Words, among: Words) -> Integers:
    ordered = np.sort(among, axis=None)
    return np.searchsorted(ordered, wanted, side="right") - np.searchsorted(ordered, wanted)


class CandidateScores(Query):
    """For each candidate, a row's overlap: the share of the candidate in the row's cell, as a mean over `tables`.

    With `copies`, a second entry for each candidate is 1 if it holds the whole row.

    Sensitivity: a row adds between 0 and 1 to each entry.
    """

    kind: Literal["candidate scores"] = "candidate scores"
    encoding: Encoding
    population: Annotated[int, Field(ge=1, le=MOST_CANDIDATES)]
    codes: Annotated[bytes, Field(min_length=1)]
    tables: Annotated[tuple[Columns, ...], Field(min_length=1, max_length=MOST_TABLES)]
    copies: bool = False

    @model_validator(mode="after")
    def _fits_the_encoding(self) -> Self:
        columns = len(self.encoding.sizes)
        if max(map(max, self.tables)) >= columns or len(self.codes) % (CODE.itemsize * self.population * columns):
            raise ValueError("the candidates and the tables must fit the encoding")
        if not ((self.candidates >= 0) & (self.candidates < self.encoding.sizes)).all():
            raise ValueError("the candidates must hold states of the encoding")
        return self

    @property
    def candidates(self) -> Integers:
        """Candidates by rows by columns."""
        return np.frombuffer(self.codes, CODE).reshape(self.population, -1, len(self.encoding.sizes))

    @property
    def entries(self) -> int:
        return self.population * (1 + self.copies)

    @property
    def sensitivity(self) -> float:
        return math.sqrt(self.entries)

    def total(self, rows: Rows) -> Floats:
        real, made = rows.codes(self.encoding), self.candidates
        overlaps = sum(occurrences(cell_numbers(made, t), cell_numbers(real, t)).mean(1) for t in self.tables)
        copied = []
        if self.copies:
            whole = tuple(range(real.shape[1]))
            rows_made = np.sort(cell_numbers(made, whole))
            distinct = np.c_[np.ones(len(made), bool), rows_made[:, 1:] != rows_made[:, :-1]]
            copied = (occurrences(rows_made, cell_numbers(real, whole)) * distinct).sum(1)
        return np.asarray(np.r_[np.divide(overlaps, len(self.tables)), copied])
