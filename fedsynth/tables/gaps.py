"""A column that is at least some others is modelled as its gap from them, so lengths of stay come out right."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Literal

import numpy as np
import pyarrow as pa

from fedsynth.arrays import Floats, Integers
from fedsynth.errors import Refusal, quoted
from fedsynth.study.columns import QuantityColumn
from fedsynth.study.rules import gap_name, starts_of
from fedsynth.study.study import Terms
from fedsynth.tables.cells import Cells, Texts, as_texts, cells_from, cells_of, per_row
from fedsynth.tables.coding import Coding
from fedsynth.tables.numbers import NumberScale
from fedsynth.tables.quantities import QuantityCoding, Scale, cell_of, scale_of


def _step_from(values: Floats, scale: Scale) -> Floats:
    """The first step that is not below each value."""
    return np.asarray(np.ceil((values * scale.steps_per_unit).round(3)))


def gaps_in(table: pa.Table, end: str, starts: Sequence[str], scale: Scale) -> tuple[Floats, Floats]:
    """Each row's end, and how far it lies beyond the latest start, in steps. NaN where either is missing."""
    latest = np.fmax.reduce([per_row(cells_of(table, start), scale.parse) for start in starts])
    ends = per_row(cells_of(table, end), scale.steps)
    return ends, ends - _step_from(latest, scale)


def declared_scale(terms: Terms, name: str) -> Scale:
    column = terms.columns[name]
    assert isinstance(column, QuantityColumn), "a study's rules are checked against its columns"
    return scale_of(column)


def gap_columns(table: pa.Table, terms: Terms) -> dict[str, Cells]:
    """The gaps as text cells, whose range and bins are discovered like those of any number."""
    columns = {}
    for end, starts in starts_of(terms.rules).items():
        scale = declared_scale(terms, end)
        gaps, places = np.unique(gaps_in(table, end, starts, scale)[1], return_inverse=True)
        columns[gap_name(end)] = cells_from(places, as_texts(pa.array(gaps / scale.steps_per_unit + 0.0)))
    return columns


class GapCoding(Coding):
    """The states are the bins of `gaps`, then "has a value, but no start to count from", then "missing".

    A state depends on several cells of a row, so `encode_rows` and `placed` stand in for `encode` and `decode`.
    """

    type: Literal["gap"] = "gap"
    starts: tuple[str, ...]
    scale: Scale
    gaps: QuantityCoding
    bounds: tuple[float | None, float | None]

    @classmethod
    def of(cls, name: str, gaps: QuantityCoding, terms: Terms) -> "GapCoding":
        column, scale = terms.columns[name], declared_scale(terms, name)
        assert isinstance(column, QuantityColumn)
        low = None if column.min is None else math.ceil(scale.step_of(column.min))
        high = None if column.max is None else math.floor(scale.step_of(column.max))
        starts = starts_of(terms.rules)[name]
        return cls(name=name, required=column.required, starts=starts, scale=scale, gaps=gaps, bounds=(low, high))

    @property
    def size(self) -> int:
        return self.gaps.size + 1

    @property
    def ordered(self) -> int:
        return self.gaps.ordered

    @property
    def optional_states(self) -> list[int]:
        return [self.gaps.missing, self.missing]

    def state_names(self) -> list[str]:
        unit, starts = "" if isinstance(self.scale, NumberScale) else " days", " and ".join(self.starts)
        lengths = [f"{starts} + {length}{unit}" for length in self.gaps.state_names()[:-1]]
        return [*lengths, f"(without {starts})", "(missing)"]

    def encode_rows(self, table: pa.Table) -> Integers:
        ends, gaps = gaps_in(table, self.name, self.starts, self.scale)
        return np.where(np.isnan(ends), self.missing, cell_of(gaps, self.gaps.bin_edges))

    def encode(self, texts: Texts) -> Integers:
        raise TypeError("a gap is encoded from whole rows, by Encoding.encode")

    def decode(self, states: Integers, rng: np.random.Generator) -> pa.Array:
        raise TypeError("a gap is decoded with whole rows, by Encoding.decode")

    def condition(self, text: str) -> tuple[Floats, pa.Array]:
        if text:
            raise Refusal(f'"{self.name}" is modelled as its gap from {quoted(self.starts)}. Set that column instead.')
        return (np.arange(self.size) == self.missing).astype(float), self.scale.values(np.array([np.nan]))


def placed(
    codings: Mapping[str, QuantityCoding | GapCoding],
    states: Mapping[str, Integers],
    fixed: Mapping[str, pa.Array],
    rng: np.random.Generator,
) -> dict[str, pa.Array]:
    """Values for columns that rules put in order; `codings` lists each after its starts."""
    # A missing cell gets a value too, which nobody sees, so that the next column has somewhere to start.
    unseen: dict[str, Floats] = {}
    seen: dict[str, Floats] = {}
    for name, coding in codings.items():
        if isinstance(coding, GapCoding):
            start, guess = (np.fmax.reduce([values[n] for n in coding.starts]) for values in (seen, unseen))
            steps = _step_from(np.where(np.isnan(start), guess, start), coding.scale)
            steps = np.clip(steps + _filled_steps(coding.gaps, states[name], rng), *coding.bounds)
        elif name in fixed and fixed[name][0].is_valid:
            steps = np.repeat(coding.scale.steps(as_texts(fixed[name])), len(states[name]))
        else:
            steps = _filled_steps(coding, states[name], rng)
        unseen[name] = steps / coding.scale.steps_per_unit
        seen[name] = np.where(states[name] == coding.missing, np.nan, unseen[name])
    _keep_order_at_bounds(codings, seen, fixed)
    return {name: c.scale.values(np.rint(seen[name] * c.scale.steps_per_unit)) for name, c in codings.items()}


def _filled_steps(coding: QuantityCoding, states: Integers, rng: np.random.Generator) -> Floats:
    if coding.weights:
        weights = np.add.reduceat(coding.weights, coding.cuts[:-1])
        guesses = rng.choice(coding.ordered, len(states), p=weights / weights.sum())
        states = np.where(states < coding.ordered, states, guesses)
    return coding.steps_of(states, rng)


def _keep_order_at_bounds(
    codings: Mapping[str, QuantityCoding | GapCoding], values: dict[str, Floats], fixed: Collection[str]
) -> None:
    """An end that was cut off at its `max` pulls a later start back, or is missing if that start was asked for."""
    for name, coding in reversed(list(codings.items())):
        for start in coding.starts if isinstance(coding, GapCoding) else ():
            late, scale = values[start] > values[name], codings[start].scale
            if start in fixed:
                values[name][late] = np.nan
            else:
                values[start][late] = -_step_from(-values[name][late], scale) / scale.steps_per_unit
