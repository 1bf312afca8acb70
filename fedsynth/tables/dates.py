"""Date columns."""

from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedsynth.arrays import Floats
from fedsynth.study.record import Record
from fedsynth.tables.cells import Texts

ISO_DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}.*)?$"


def parse_dates(texts: Texts) -> Floats:
    """Days since 1970, and NaN where a text is no ISO date. A time of day is left off."""
    dates = pc.utf8_slice_codeunits(pc.if_else(pc.match_substring_regex(texts, ISO_DATE), texts, None), 0, 10)
    days = pc.strptime(dates, "%Y-%m-%d", "s", error_is_null=True).cast(pa.date32())
    # Arrow reads 30 February as a day in March.
    days = pc.if_else(pc.equal(days.cast(pa.string()), dates), days, None)
    return np.asarray(days.cast(pa.int32()).to_numpy(zero_copy_only=False), float)


class DateScale(Record):
    """Counts in days."""

    type: Literal["date"] = "date"

    @property
    def noun(self) -> str:
        return "date"

    @property
    def steps_per_unit(self) -> float:
        return 1.0

    def parse(self, texts: Texts) -> Floats:
        return parse_dates(texts)

    def steps(self, texts: Texts) -> Floats:
        return self.parse(texts)

    def step_of(self, bound: Any) -> float:
        return float(np.datetime64(bound, "D").astype(int))

    def values(self, steps: Floats) -> pa.Array:
        return pa.array(steps, from_pandas=True).cast(pa.int32()).cast(pa.date32())

    def survey_edges(self) -> Floats:
        """A grid that depends on no data and covers any column: five years a cell near the present."""
        years = np.concatenate([[1], np.arange(1000, 1900, 50), np.arange(1900, 2100, 5), [2100, 2200, 9999]])
        return np.asarray((years - 1970).astype("datetime64[Y]").astype("datetime64[D]").astype(float))
