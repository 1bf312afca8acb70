"""Columns in a notation, such as times of day."""

from typing import Any, Literal

import numpy as np
import pyarrow as pa

from fedsynth.arrays import Floats
from fedsynth.study.columns import NotationName
from fedsynth.study.notations import NOTATIONS
from fedsynth.study.record import Record
from fedsynth.tables.cells import Texts


class NotatedScale(Record):
    type: Literal["notated"] = "notated"
    notation: NotationName

    @property
    def noun(self) -> str:
        return self.notation

    @property
    def steps_per_unit(self) -> float:
        return 1.0

    def parse(self, texts: Texts) -> Floats:
        return np.array([NOTATIONS[self.notation].step(text) for text in texts.to_pylist()], float)

    def steps(self, texts: Texts) -> Floats:
        return self.parse(texts)

    def step_of(self, bound: Any) -> float:
        return float(self.parse(pa.array([bound]))[0])

    def values(self, steps: Floats) -> pa.Array:
        distinct, places = np.unique(steps, return_inverse=True)
        texts = [None if np.isnan(step) else NOTATIONS[self.notation].text(int(step)) for step in distinct]
        return pa.array(texts, pa.string()).take(places)

    def survey_edges(self) -> Floats:
        """Such a column always has bounds, so there is nothing to survey."""
        return np.zeros(0)
