"""Id columns: never read, always issued afresh."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedsynth.study.record import Record


class FreshIds(Record):
    type: Literal["id"] = "id"
    name: str

    def issue(self, first: int, count: int) -> pa.Array:
        """The prefix keeps a synthetic id from being taken for a real person's."""
        numbers = pa.array(np.arange(first + 1, first + count + 1)).cast(pa.string())
        return pc.binary_join_element_wise("syn-", numbers, "")
