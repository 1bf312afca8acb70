"""A whole table as states, which is all that a method sees of the schema."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
import pyarrow as pa
from pydantic import Field

from fedsynth.arrays import Integers
from fedsynth.study.columns import MAX_COLUMNS
from fedsynth.study.record import Record
from fedsynth.study.rules import MissingUnless, Rule, gap_name, starts_of
from fedsynth.study.study import Terms
from fedsynth.tables.categories import CategoryCoding
from fedsynth.tables.cells import cells_of, per_row
from fedsynth.tables.coding import Coding
from fedsynth.tables.combinations import Combinations
from fedsynth.tables.gaps import GapCoding, placed
from fedsynth.tables.ids import FreshIds
from fedsynth.tables.numbers import DECIMALS, NumberScale
from fedsynth.tables.quantities import QuantityCoding

OutputColumn = Annotated[CategoryCoding | QuantityCoding | GapCoding | FreshIds, Field(discriminator="type")]


class Encoding(Record):
    """`columns` is the synthetic table's layout. Codes have one column for each of `codings`."""

    columns: Annotated[tuple[OutputColumn, ...], Field(max_length=MAX_COLUMNS)]
    rules: tuple[Rule, ...] = ()

    @property
    def codings(self) -> list[Coding]:
        return [column for column in self.columns if isinstance(column, Coding)]

    @property
    def names(self) -> list[str]:
        return [coding.name for coding in self.codings]

    @property
    def sizes(self) -> list[int]:
        return [coding.size for coding in self.codings]

    @property
    def combinations(self) -> Combinations:
        return Combinations(self.rules, {coding.name: coding for coding in self.codings})

    def check(self) -> None:
        """Raises ValueError unless columns and rules fit together, which decoding every bin and one row shows."""
        try:
            fitting = len({column.name for column in self.columns}) == len(self.columns)
            fitting &= all(coding.state_names() for coding in self.codings)
            if fitting and self.combinations.options({}) is not None:
                self.decode(np.zeros((1, len(self.codings)), np.int16), np.random.default_rng(0), {})
        except (LookupError, TypeError, AssertionError):
            fitting = False
        if not fitting:
            raise ValueError("the columns and the rules do not fit together")

    def with_rules(self, terms: Terms) -> "Encoding":
        """From the codings of `terms.measured` to those of the study's own columns."""
        ends = {gap_name(name): name for name in starts_of(terms.rules)}
        columns = tuple(
            GapCoding.of(ends[c.name], c, terms) if c.name in ends and isinstance(c, QuantityCoding) else c
            for c in self.columns
        )
        left_out = terms.columns.keys() - {column.name for column in columns}
        rules = (rule for rule in terms.rules if not (isinstance(rule, MissingUnless) and rule.column in left_out))
        return Encoding(columns=columns, rules=tuple(rules))

    def encode(self, table: pa.Table) -> Integers:
        """Codes of text cells, stored column by column."""
        codes = np.empty((table.num_rows, len(self.codings)), np.int16, order="F")
        for place, coding in enumerate(self.codings):
            if isinstance(coding, GapCoding):
                codes[:, place] = coding.encode_rows(table)
            else:
                codes[:, place] = per_row(cells_of(table, coding.name), coding.encode)
        return codes

    def decode(
        self, codes: Integers, rng: np.random.Generator, fixed: Mapping[str, pa.Array], first_id: int = 0
    ) -> pa.Table:
        """Typed values for `codes`, which keep every rule. A column in `fixed` takes its one value in every row."""
        states = dict(zip(self.names, codes.T.copy(), strict=True))
        combinations = self.combinations
        known = {c.name: np.arange(c.size) == states[c.name][0] for c in self.codings if c.name in fixed}
        options = combinations.options({name: state.astype(float) for name, state in known.items()})
        assert options is not None, "rules and conditions that contradict each other are refused before"
        combinations.mend(states, options, rng)

        values = placed(self._in_order(), states, fixed, rng)
        for column in self.columns:
            if isinstance(column, FreshIds):
                values[column.name] = column.issue(first_id, len(codes))
            elif column.name in fixed:
                values[column.name] = fixed[column.name].take(np.zeros(len(codes), int))
            elif column.name not in values:
                values[column.name] = column.decode(states[column.name], rng)
        fields = [pa.field(c.name, values[c.name].type, metadata=_precision(c)) for c in self.columns]
        return pa.table(values, schema=pa.schema(fields))

    def _in_order(self) -> dict[str, QuantityCoding | GapCoding]:
        scaled = {column.name: column for column in self.columns if isinstance(column, QuantityCoding | GapCoding)}
        return {name: scaled[name] for end, starts in starts_of(self.rules).items() for name in (*starts, end)}


def _precision(column: OutputColumn) -> dict[bytes, str] | None:
    scale = getattr(column, "scale", None)
    return {DECIMALS: str(scale.decimals)} if isinstance(scale, NumberScale) and scale.decimals else None
