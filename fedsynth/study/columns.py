"""What a study may declare about a column. Whatever is left out is discovered privately."""

import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from fedsynth.study.notations import NOTATIONS
from fedsynth.study.record import Record

MAX_COLUMNS = 2000
MAX_LABELS = 5000
LONGEST_LABEL = 1000
# What this many people share may go into a draft.
MANY_ROWS = 20
MAX_DECIMALS = 12
LARGEST_NUMBER = 2**53

Whole = Annotated[int, Field(ge=-LARGEST_NUMBER, le=LARGEST_NUMBER)]
Real = Annotated[float, Field(ge=-LARGEST_NUMBER, le=LARGEST_NUMBER)]


def _listed(name: str) -> str:
    if name not in NOTATIONS:
        raise ValueError(f"must be one of {', '.join(NOTATIONS)}")
    return name


NotationName = Annotated[str, AfterValidator(_listed)]


class Modelled(Record):
    required: bool = False


class Bounded(Modelled):
    min: Any = None
    max: Any = None

    @model_validator(mode="after")
    def _bounds_in_order(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min}) is above max ({self.max}): swap them")
        return self


class IntegerColumn(Bounded):
    type: Literal["integer"] = "integer"
    min: Whole | None = None
    max: Whole | None = None


class DecimalColumn(Bounded):
    type: Literal["decimal"] = "decimal"
    min: Real | None = None
    max: Real | None = None
    decimals: Annotated[int, Field(ge=0, le=MAX_DECIMALS)] | None = None


class DateColumn(Bounded):
    type: Literal["date"] = "date"
    min: datetime.date | None = None
    max: datetime.date | None = None


class NotatedColumn(Modelled):
    """A study names the notation as the column's `type`."""

    type: Literal["notated"] = "notated"
    notation: NotationName
    min: str
    max: str

    @model_validator(mode="after")
    def _bounds_in_order(self) -> Self:
        notation = NOTATIONS[self.notation]
        low, high = notation.step(self.min), notation.step(self.max)
        if low is None or high is None or low > high:
            raise ValueError("give a `min` and a `max` in order, such as {} and {}".format(*notation.bounds))
        return self


class CategoryColumn(Modelled):
    """With `other`, labels outside `values` are kept as one; without it they are missing."""

    type: Literal["category"] = "category"
    values: Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_LABELS)] | None = None
    other: bool = False

    @field_validator("values")
    @classmethod
    def _each_label_once(cls, values: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if values and ("" in values or len(set(values)) < len(values)):
            raise ValueError("list each label once, and no empty one")
        if values and max(map(len, values)) > LONGEST_LABEL:
            raise ValueError(f"a label may have {LONGEST_LABEL:,} characters")
        return values


class UnknownColumn(Modelled):
    type: Literal["unknown"] = "unknown"


class IdColumn(Record):
    """Never queried. The synthetic table gets fresh ids."""

    type: Literal["id"] = "id"


class DroppedColumn(Record):
    """Never queried, and left out of the synthetic table."""

    type: Literal["drop"] = "drop"


def _with_type(entry: Any) -> Any:
    """`age:` alone asks for discovery, and `age: integer` is short for `age: {type: integer}`."""
    entry = {"type": entry or "unknown"} if isinstance(entry, str) else entry
    if not isinstance(entry, dict):
        return entry
    if notation := NOTATIONS.get(str(entry.get("type"))):
        low, high = notation.bounds
        return {"min": low, "max": high, **entry, "type": "notated", "notation": entry["type"]}
    return {"type": "category" if "values" in entry else "unknown", **entry}


QuantityColumn = IntegerColumn | DecimalColumn | DateColumn | NotatedColumn
Column = Annotated[
    QuantityColumn | CategoryColumn | UnknownColumn | IdColumn | DroppedColumn,
    Field(discriminator="type"),
    BeforeValidator(_with_type),
]
