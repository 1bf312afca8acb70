"""How a network sees a row: a one-hot block for each column, then an offset for each column of modes, or pixel."""

from typing import Annotated, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from fedsynth.arrays import Floats, Integers, Singles
from fedsynth.models.modes import Modes
from fedsynth.study.images import Images
from fedsynth.study.record import Record
from fedsynth.tables.cells import cells_of, per_row
from fedsynth.tables.encoding import Encoding
from fedsynth.tables.pixels import pixels_of
from fedsynth.tables.quantities import QuantityCoding, cell_of

MOST_STATES = 20_000
MOST_WEIGHTS = 100_000_000
ROWS_AT_ONCE = 200_000


class Layout(Record):
    """`shares` are public, and zero for a state that is never generated. A condition is one state of `conditions`."""

    encoding: Encoding
    shares: Annotated[tuple[Annotated[float, Field(ge=0, le=1)], ...], Field(max_length=MOST_STATES)]
    modes: dict[int, Modes] = Field(default_factory=dict)
    conditions: tuple[int, ...] = ()
    images: Images | None = None

    @model_validator(mode="after")
    def _fits_the_encoding(self) -> Self:
        columns = dict(enumerate(self.encoding.codings))
        fitting = (
            all(isinstance(columns.get(place), QuantityCoding) for place in self.modes)
            and set(self.conditions) <= columns.keys() - self.modes.keys()
            and len(set(self.conditions)) == len(self.conditions)
            and not (self.images and self.modes)
            and len(self.shares) == sum(self.sizes) > 0
            and np.allclose(np.add.reduceat(self.shares, self.starts), 1)
        )
        if not fitting:
            raise ValueError("shares, modes and conditions must fit the encoding")
        return self

    @property
    def sizes(self) -> list[int]:
        sizes = self.encoding.sizes
        return [len(self.modes[place].means) + 1 if place in self.modes else size for place, size in enumerate(sizes)]

    @property
    def starts(self) -> Integers:
        return np.cumsum([0, *self.sizes[:-1]])

    @property
    def owners(self) -> Integers:
        """The column of each state."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @property
    def width(self) -> int:
        return len(self.shares) + (self.images.values if self.images else len(self.modes))

    @property
    def condition_states(self) -> Integers:
        return np.flatnonzero(np.isin(self.owners, self.conditions))

    @property
    def condition_shares(self) -> Floats:
        """How often each condition is drawn when sampling. Without conditions there is one, which says nothing."""
        shares = np.array(self.shares)[self.condition_states]
        return np.asarray(shares / shares.sum()) if self.conditions else np.ones(1)

    @property
    def classes(self) -> int:
        """Of the one condition, as a classifier's target. Raises ValueError if the layout has none."""
        if len(self.conditions) != 1 or self.modes or len(self.condition_states) < 2:
            raise ValueError("a classifier predicts one column of labels, from bins")
        return len(self.condition_states) - 1

    def quantiles(self, column: int) -> Floats:
        """Where each of the column's ordered states lies among its values. Labels have none."""
        modes = self.modes.get(column)
        values = np.array(modes.means) if modes else np.arange(self.encoding.codings[column].ordered)
        order, shares = values.argsort(), np.array(self.shares[self.starts[column] :][: len(values)])
        return np.asarray((shares[order].cumsum()[order.argsort()] - shares / 2) / max(shares.sum(), 1e-9))

    def encode(self, table: pa.Table, rng: np.random.Generator) -> tuple[Integers, Singles]:
        """Each row's state in every block, counted through all blocks, and its offsets."""
        states, offsets = self.encoding.encode(table), np.zeros((table.num_rows, len(self.modes)), np.float32)
        for number, (place, modes) in enumerate(self.modes.items()):
            coding = self._quantity(place)
            steps = per_row(cells_of(table, coding.name), coding.scale.steps).clip(
                coding.edges[0], coding.edges[-1] - 1
            )
            for first in range(0, len(steps), ROWS_AT_ONCE):
                some = slice(first, first + ROWS_AT_ONCE)
                states[some, place], offsets[some, number] = modes.encode(steps[some], rng)
        if self.images:
            offsets = pixels_of(table, self.images).reshape(-1, self.images.values) / np.float32(127.5) - 1
        return states + self.starts.astype(np.int16), offsets

    def column_chances(self, output: Floats) -> list[Floats]:
        """From a network's output, with chances in its blocks, to the chances of each column's own states."""
        chances = np.split(output[:, : len(self.shares)], self.starts[1:], axis=1)
        for number, (place, modes) in enumerate(self.modes.items()):
            coding, rows = self._quantity(place), np.arange(len(output))
            bins = cell_of(modes.steps_at(output[:, len(self.shares) + number]), coding.bin_edges)
            of_modes, chances[place] = chances[place], np.zeros((len(output), coding.size), output.dtype)
            for states, chance in zip([*bins.T, coding.missing], of_modes.T, strict=True):
                chances[place][rows, states] += chance
        return chances

    def _quantity(self, place: int) -> QuantityCoding:
        coding = self.encoding.codings[place]
        assert isinstance(coding, QuantityCoding)
        return coding


Widths = Annotated[tuple[Annotated[int, Field(ge=1, le=1024)], ...], Field(min_length=1, max_length=4)]


class Architecture(Record):
    """A network from a latent vector and a condition to a row: a GAN's generator, or a VAE's decoder."""

    layout: Layout
    latent: Annotated[int, Field(ge=1, le=1024)]
    hidden: Widths
    residual: bool = False  # CTGAN's blocks, with batch normalisation
    copies_condition: bool = False  # instead of having to learn to
    roughness: Annotated[float, Field(gt=0, le=1000)] | None = None  # if set, neighbouring bins get similar logits

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        inputs = self.latent + len(self.layout.condition_states) + sum(self.hidden)
        if (inputs if self.residual else max(self.hidden)) * self.layout.width > MOST_WEIGHTS:
            raise ValueError(f"a layer may have {MOST_WEIGHTS:,} weights")
        return self
