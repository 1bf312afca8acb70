"""Integer and decimal columns."""

from typing import Annotated, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from fedsynth.arrays import Floats, Integers
from fedsynth.study.columns import LARGEST_NUMBER, MAX_DECIMALS
from fedsynth.study.record import Record
from fedsynth.tables.cells import Texts

NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?$"
# The key under which a field of a synthetic table states its precision.
DECIMALS = b"decimals"


def decimals_of(field: pa.Field) -> int:
    return int((field.metadata or {}).get(DECIMALS, 0))


def parse_numbers(texts: Texts) -> Floats:
    """NaN where a text is no number."""
    numbers = pc.if_else(pc.match_substring_regex(texts, NUMBER), texts, None)
    values = pc.cast(numbers, pa.float64()).to_numpy(zero_copy_only=False)
    return np.asarray(np.clip(values, -LARGEST_NUMBER, LARGEST_NUMBER))


def decimal_places(values: Floats) -> Integers:
    """The places that each value needs, so that 1.50 has one. At most MAX_DECIMALS."""
    places = np.full(len(values), MAX_DECIMALS)
    for count in reversed(range(MAX_DECIMALS)):
        places[np.abs(values.round(count) - values) <= 1e-14 * np.abs(values)] = count
    return places


class NumberScale(Record):
    """Counts in steps of the last decimal place."""

    type: Literal["number"] = "number"
    decimals: Annotated[int, Field(ge=0, le=MAX_DECIMALS)] = 0

    @property
    def noun(self) -> str:
        return "number"

    @property
    def steps_per_unit(self) -> float:
        return 10.0**self.decimals

    def parse(self, texts: Texts) -> Floats:
        return parse_numbers(texts)

    def steps(self, texts: Texts) -> Floats:
        return np.asarray(np.rint(self.parse(texts) * self.steps_per_unit))

    def step_of(self, bound: Any) -> float:
        # Rounding takes off the error of the product, so that a bound on a step stays on it.
        return round(float(bound) * self.steps_per_unit, 3)

    def values(self, steps: Floats) -> pa.Array:
        values = pa.array(steps / self.steps_per_unit + 0.0, from_pandas=True)
        return values if self.decimals else values.cast(pa.int64())

    def survey_edges(self) -> Floats:
        """A grid that depends on no data and covers any column: zero, and powers of two on both sides."""
        powers = 2.0 ** np.arange(np.log2(LARGEST_NUMBER * self.steps_per_unit) + 0.5)
        return np.unique(np.concatenate([1 - powers, powers]))
