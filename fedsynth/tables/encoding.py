"""A whole table as states, which is all that a method sees of the schema."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
import pyarrow as pa
from pydantic import Field

from fedsynth.arrays import Integers
from fedsynth.study.record import Record
from fedsynth.tables.categories import CategoryCoding
from fedsynth.tables.cells import cells_of, per_row
from fedsynth.tables.coding import Coding
from fedsynth.tables.ids import FreshIds
from fedsynth.tables.quantities import QuantityCoding

OutputColumn = Annotated[CategoryCoding | QuantityCoding | FreshIds, Field(discriminator="type")]


class Encoding(Record):
    """`columns` is the synthetic table's layout. Codes have one column for each of `codings`."""

    columns: tuple[OutputColumn, ...]

    @property
    def codings(self) -> list[Coding]:
        return [column for column in self.columns if isinstance(column, Coding)]

    @property
    def names(self) -> list[str]:
        return [coding.name for coding in self.codings]

    @property
    def sizes(self) -> list[int]:
        return [coding.size for coding in self.codings]

    def encode(self, table: pa.Table) -> Integers:
        """Codes of text cells, stored column by column."""
        codes = np.empty((table.num_rows, len(self.codings)), np.int16, order="F")
        for place, coding in enumerate(self.codings):
            codes[:, place] = per_row(cells_of(table, coding.name), coding.encode)
        return codes

    def decode(
        self, codes: Integers, rng: np.random.Generator, fixed: Mapping[str, pa.Array], first_id: int = 0
    ) -> pa.Table:
        """Typed values for `codes`. A column in `fixed` takes its one value in every row."""
        states = dict(zip(self.names, codes.T, strict=True))
        values = {}
        for column in self.columns:
            if isinstance(column, FreshIds):
                values[column.name] = column.issue(first_id, len(codes))
            elif column.name in fixed:
                values[column.name] = fixed[column.name].take(np.zeros(len(codes), int))
            else:
                values[column.name] = column.decode(states[column.name], rng)
        return pa.table(values)
