"""A trained model: an encoding and a generator, and drawing from them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from fedsynth.arrays import Floats, Integers, Pixels
from fedsynth.errors import Refusal, quoted
from fedsynth.models.generator import Arrays, Evidence, Generator, Impossible, Painter
from fedsynth.study.images import Images
from fedsynth.study.record import Record
from fedsynth.tables.encoding import Encoding
from fedsynth.tables.pixels import with_pixels
from fedsynth.tables.targets.images import image_arrays

if TYPE_CHECKING:
    import pandas as pd

BATCH_ROWS, BATCH_BYTES = 100_000, 10**8


class Provenance(Record):
    """How a model was made. An epsilon of None means without privacy."""

    method: str
    epsilon: float | None
    delta: float
    unit: str
    outside_guarantee: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Model:
    encoding: Encoding
    generator: Generator | Painter
    provenance: Provenance
    images: Images | None = None

    def __repr__(self) -> str:
        return f"<fedsynth model of {self.images or f'{len(self.encoding.columns)} columns'}: {self.provenance}>"

    def sample(
        self, rows: int, where: Mapping[str, Any] | None = None, seed: int | None = None
    ) -> "pd.DataFrame | Arrays":
        """Draw rows, or images as the arrays `x` and `y`, for free. `where` fixes columns; None means missing."""
        if self.images:
            return image_arrays(self.batches(rows, where, seed))
        import pandas as pd

        table = pa.concat_tables(self.batches(rows, where, seed))
        return table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get, date_as_object=False)

    def batches(self, rows: int, where: Mapping[str, Any] | None = None, seed: int | None = None) -> Iterator[pa.Table]:
        """The rows of `sample` as Arrow tables of bounded size."""
        if rows < 1:
            raise Refusal(f"Cannot draw {rows} rows. Ask for one or more.")
        names, chances, fixed = self.encoding.names, {}, {}
        for name, value in (where or {}).items():
            if name not in names:
                raise Refusal(f'The model cannot condition on "{name}". Use one of {quoted(names, most=30)}.')
            coding = self.encoding.codings[names.index(name)]
            chances[name], fixed[name] = coding.condition("" if value is None else str(value))
        evidence = self._within_rules(chances)
        rng = np.random.default_rng(seed)
        at_once = min(BATCH_ROWS, BATCH_BYTES // self.images.values) if self.images else BATCH_ROWS
        for first in range(0, rows, at_once):
            try:
                codes, pixels = self._drawn(min(at_once, rows - first), rng, evidence)
            except Impossible:
                raise Refusal(
                    f"The model never gives {quoted(fixed)} those values. Choose others, or drop a condition."
                ) from None
            table = self.encoding.decode(codes, rng, fixed, first_id=first)
            yield table if pixels is None else with_pixels(table, pixels)

    def _drawn(self, count: int, rng: np.random.Generator, evidence: Evidence) -> tuple[Integers, Pixels | None]:
        if not isinstance(self.generator, Painter):
            return self.generator.sample(count, rng, evidence), None
        chances = self.generator.shares * (evidence[0][:-1] if evidence else 1)
        if not chances.any():
            raise Impossible
        labels = rng.choice(len(chances), count, p=chances / chances.sum())
        return labels[:, None], self.generator.paint(labels, rng)

    def _within_rules(self, chances: Mapping[str, Floats]) -> Evidence:
        """The conditions, and what the rules make of them in other columns."""
        combinations = self.encoding.combinations
        before, after = combinations.options({}), combinations.options(chances)
        if before is None or after is None:
            reason = "the study's rules forbid them" if all(map(np.any, chances.values())) else "they are too rare"
            raise Refusal(f"The model never gives {quoted(chances)} those values: {reason}.")
        return {
            place: np.where(after[name], chances.get(name, 1.0), 0.0)
            for place, name in enumerate(self.encoding.names)
            if name in chances or (after[name] != before[name]).any()
        }
