"""Columns on a scale: numbers, dates and notations, cut into bins."""

from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, NonNegativeFloat, model_validator

from fedsynth.arrays import Floats, Integers
from fedsynth.errors import Refusal
from fedsynth.study.columns import MAX_DECIMALS, DateColumn, DecimalColumn, NotatedColumn, QuantityColumn
from fedsynth.tables.cells import Texts
from fedsynth.tables.coding import Coding
from fedsynth.tables.dates import DateScale
from fedsynth.tables.notated import NotatedScale
from fedsynth.tables.numbers import NumberScale

Scale = Annotated[NumberScale | DateScale | NotatedScale, Field(discriminator="type")]


def scale_of(column: QuantityColumn) -> Scale:
    if isinstance(column, DateColumn):
        return DateScale()
    if isinstance(column, NotatedColumn):
        return NotatedScale(notation=column.notation)
    if isinstance(column, DecimalColumn):
        return NumberScale(decimals=MAX_DECIMALS if column.decimals is None else column.decimals)
    return NumberScale()


def cell_of(steps: Floats, edges: Floats) -> Integers:
    """Values beyond the edges fall into the outer cells, and NaN into one more after them."""
    return np.where(np.isnan(steps), len(edges) - 1, np.searchsorted(edges[1:-1], steps, side="right"))


class QuantityCoding(Coding):
    """A fine histogram, whose cells are grouped into the bins that the model sees.

    Cell i holds the steps from `edges[i]` up to, but without, `edges[i + 1]`. Bin k holds the cells
    from `cuts[k]` up to `cuts[k + 1]`. A column in which no value was found has no cell.
    """

    type: Literal["quantity"] = "quantity"
    scale: Scale
    edges: Annotated[tuple[float, ...], Field(min_length=1, max_length=10_000)] = (0,)
    weights: tuple[NonNegativeFloat, ...] = ()
    cuts: Annotated[tuple[int, ...], Field(min_length=1)] = (0,)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        cells = len(self.edges) - 1
        if (len(self.weights), self.cuts[0], self.cuts[-1]) != (cells, 0, cells):
            raise ValueError("edges, weights and cuts do not fit together")
        rising = all(a < b for steps in (self.edges, self.cuts) for a, b in pairwise(steps))
        if not rising or any(sum(self.weights[a:b]) <= 0 for a, b in pairwise(self.cuts)):
            raise ValueError("edges and cuts must rise, and every bin needs some weight")
        return self

    @property
    def size(self) -> int:
        return len(self.cuts)

    @property
    def ordered(self) -> int:
        return self.size - 1

    @property
    def bin_edges(self) -> Floats:
        return np.asarray(np.array(self.edges)[list(self.cuts)])

    def state_names(self) -> list[str]:
        edges = self.bin_edges
        lows, highs = (self.scale.values(ends).cast(pa.string()).to_pylist() for ends in (edges[:-1], edges[1:] - 1))
        ranges = [low if low == high else f"{low} to {high}" for low, high in zip(lows, highs, strict=True)]
        return [*ranges, "(missing)"]

    def encode(self, texts: Texts) -> Integers:
        return cell_of(self.scale.steps(texts), self.bin_edges)

    def decode(self, states: Integers, rng: np.random.Generator) -> pa.Array:
        return self.scale.values(self.steps_of(states, rng))

    def steps_of(self, states: Integers, rng: np.random.Generator) -> Floats:
        steps = np.full(len(states), np.nan)
        for state, (start, stop) in enumerate(pairwise(self.cuts)):
            rows = np.flatnonzero(states == state)
            # Evenly spaced quantiles in random order follow the histogram more closely than free draws.
            quantiles = (rng.permutation(len(rows)) + rng.random(len(rows))) / max(len(rows), 1)
            below = np.cumsum([0, *self.weights[start:stop]])
            drawn = np.interp(quantiles * below[-1], below, self.edges[start : stop + 1])
            steps[rows] = np.minimum(np.floor(drawn), self.edges[stop] - 1)
        return steps

    def condition(self, text: str) -> tuple[Floats, pa.Array]:
        step, chances = self.scale.steps(pa.array([text])), np.zeros(self.size)
        state = cell_of(step, self.bin_edges)[0]
        if text == "":
            chances[self.missing] = 1
        elif self.edges[0] <= step[0] < self.edges[-1] and self._is_on_a_step(text):
            cell = cell_of(step, np.array(self.edges))[0]
            in_bin = sum(self.weights[self.cuts[state] : self.cuts[state + 1]])
            chances[state] = self.weights[cell] / in_bin / (self.edges[cell + 1] - self.edges[cell])
        else:
            low, high = self.scale.values(np.array([self.edges[0], self.edges[-1] - 1])).to_pylist()
            hint = f"Use a {self.scale.noun} from {low} to {high}, at that precision"
            raise Refusal(f'"{self.name}" cannot be "{text}". {hint if self.weights else "It is always missing"}.')
        return chances, self.scale.values(step)

    def _is_on_a_step(self, text: str) -> bool:
        return isinstance(self.scale, DateScale) or self.scale.step_of(text) % 1 == 0
