"""How the cells of each compared column become numbers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from fedsynth.arrays import Floats
from fedsynth.study.columns import MAX_LABELS, Column, QuantityColumn
from fedsynth.tables.categories import CategoryCoding, loose_form
from fedsynth.tables.cells import Cells, Texts, text_counts
from fedsynth.tables.dates import DateScale, parse_dates
from fedsynth.tables.encoding import Encoding
from fedsynth.tables.numbers import parse_numbers
from fedsynth.tables.quantities import QuantityCoding, Scale, scale_of


@dataclass(frozen=True)
class Variable:
    """`read` gives a quantity or a label's number, and NaN for a missing cell. `show` turns that back into values."""

    name: str
    read: Callable[[Texts], Floats]
    show: Callable[[Floats], pa.Array]
    labels: int | None = None

    @property
    def ordered(self) -> bool:
        return self.labels is None


def encoded_variables(encoding: Encoding, declared: Mapping[str, Column]) -> list[Variable]:
    """A run's columns. Quantities keep their own values, so that a measure does not depend on the model's bins."""
    codings, variables = {coding.name: coding for coding in encoding.codings}, []
    for name, column in declared.items():
        coding = codings.get(name)
        if isinstance(coding, CategoryCoding):
            variables.append(_labelled(coding))
        elif isinstance(coding, QuantityCoding):
            variables.append(_on_scale(name, coding.scale, column))
        elif isinstance(column, QuantityColumn):  # The model holds it as the gap to another column.
            variables.append(_on_scale(name, scale_of(column), column))
    return variables


def number_variable(name: str) -> Variable:
    return Variable(name, parse_numbers, pa.array)


def date_variable(name: str) -> Variable:
    return Variable(name, parse_dates, DateScale().values)


def label_variable(name: str, columns: Sequence[Cells]) -> Variable:
    """The labels of all `columns`, spelled as in the first that has them."""
    spellings: dict[str, str] = {}
    for cells in columns:
        texts, counts = text_counts(cells)
        commonest = texts.take(np.argsort(-counts, kind="stable")[:MAX_LABELS])
        for loose, text in zip(loose_form(commonest).to_pylist(), commonest.to_pylist(), strict=True):
            spellings.setdefault(loose, text)
    labels = tuple(label for label in spellings.values() if label)[:MAX_LABELS]
    return _labelled(CategoryCoding(name=name, labels=labels, other=True))


def _labelled(coding: CategoryCoding) -> Variable:
    def read(texts: Texts) -> Floats:
        states = coding.encode(texts)
        return np.where(states == coding.missing, np.nan, states)

    def show(numbers: Floats) -> pa.Array:
        return pa.array(coding.values, pa.string()).take(pa.array(numbers, from_pandas=True).cast(pa.int32()))

    return Variable(coding.name, read, show, len(coding.values))


def _on_scale(name: str, scale: Scale, column: Column) -> Variable:
    bounds = (column.min, column.max) if isinstance(column, QuantityColumn) else (None, None)
    low, high = (None if bound is None else scale.step_of(bound) for bound in bounds)
    return Variable(name, partial(_clamped, scale, low, high), scale.values)


def _clamped(scale: Scale, low: float | None, high: float | None, texts: Texts) -> Floats:
    return np.asarray(np.clip(scale.steps(texts), low, high))
