"""How well a linear model, which comes as data, predicts one column."""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from fedsynth.arrays import FloatsField, Integers
from fedsynth.queries.query import Rows
from fedsynth.queries.tallies import Tallies
from fedsynth.tables.encoding import Encoding

MOST_OUTCOMES = 16


class Predictions(Tallies):
    """One table: the group that `column` falls into, by the outcome that scores highest.

    `points` has a row for each state of each column. An outcome's score is the sum over a row's states.
    """

    kind: Literal["predictions"] = "predictions"
    encoding: Encoding
    column: Annotated[int, Field(ge=0)]
    groups: tuple[Annotated[int, Field(ge=0, lt=MOST_OUTCOMES)], ...]
    points: FloatsField

    @property
    def shape(self) -> tuple[int, int]:
        sizes, points = self.encoding.sizes, self.points
        fitting = points.ndim == 2 and len(points) == sum(sizes) and 0 < points.shape[1] <= MOST_OUTCOMES
        if not fitting or sizes[self.column : self.column + 1] != [len(self.groups)]:
            raise ValueError("groups and points must fit the encoding")
        return max(self.groups) + 1, points.shape[1]

    @property
    def sizes(self) -> list[int]:
        return [self.shape[0] * self.shape[1]]

    def cells(self, rows: Rows) -> Iterator[Integers]:
        codes = rows.codes(self.encoding)
        scores = np.zeros((len(codes), self.shape[1]))
        for states, points in zip(codes.T, np.split(self.points, np.cumsum(self.encoding.sizes)[:-1]), strict=True):
            scores += points[states]
        yield np.take(self.groups, codes[:, self.column]) * self.shape[1] + scores.argmax(1)
