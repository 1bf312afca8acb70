"""Real and synthetic rows, put into one form that every measure reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from fedsynth.arrays import Flags, Floats, Integers
from fedsynth.evaluation.variables import Variable
from fedsynth.study.study import Evaluation
from fedsynth.tables.cells import cells_of, per_row

MOST_ROWS = 200_000
MOST_CELLS = 4_000_000
MOST_PAIRED_COLUMNS = 20
FEW_VALUES = 20
POINT_MASS = 0.05


class NotComputable(Exception):
    """Says why a measure has no value."""


@dataclass(frozen=True)
class Sample:
    """Rows in random order: their values, their bins, and one marked row for each person."""

    values: Floats
    codes: Integers
    marked: Flags

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Flags) -> "Sample":
        return Sample(self.values[rows], self.codes[rows], self.marked[rows])

    def __add__(self, other: "Sample") -> "Sample":
        return Sample(*(np.concatenate([getattr(self, name), getattr(other, name)]) for name in vars(self)))

    def present(self, column: int) -> Floats:
        values = self.values[:, column]
        return np.asarray(values[~np.isnan(values)])


@dataclass(frozen=True)
class Roles:
    """Columns by their place. Without `sensitive`, the secret is the target, or else the last column."""

    target: int | None
    keys: list[int]
    secrets: list[int]

    @classmethod
    def of(cls, names: Sequence[str], settings: Evaluation) -> Self:
        """Discovery may have left a named column out."""
        targets, keys, sensitive = (
            [names.index(name) for name in chosen if name in names]
            for chosen in ([settings.target], settings.keys, settings.sensitive)
        )
        unknown = [place for place in [*range(len(names)), *targets] if place not in keys]
        return cls(targets[0] if targets else None, keys, sensitive or unknown[-1:])

    def some_columns(self, columns: int, most: int) -> list[int]:
        """The columns with a role first, then a fixed random choice of the others."""
        first = [] if self.target is None else [self.target]
        others = np.random.default_rng(0).permutation(columns).tolist()
        return sorted(list(dict.fromkeys([*first, *self.secrets, *self.keys, *others]))[:most])


@dataclass(frozen=True)
class Comparison:
    """`real` is what the generator learned from. In each column's `sizes` bins, the last is "missing"."""

    variables: list[Variable]
    sizes: list[int]
    roles: Roles
    real: Sample
    held_out: Sample
    synthetic: Sample

    @classmethod
    def of(
        cls,
        variables: list[Variable],
        settings: Evaluation,
        tables: tuple[pa.Table, pa.Table, pa.Table],
        marked: Sequence[Flags] = (),
    ) -> Self:
        """Of the real, held-out and synthetic tables. `marked` is for the first two, if people have several rows."""
        rng, most = np.random.default_rng(0), min(MOST_ROWS, MOST_CELLS // len(variables))
        chosen = [rng.choice(table.num_rows, min(table.num_rows, most), replace=False) for table in tables]
        values = [_values(variables, table, rows) for table, rows in zip(tables, chosen, strict=True)]
        codes = [np.empty(table.shape, np.int16, order="F") for table in values]
        sizes = []
        for place, variable in enumerate(variables):
            # Bins come from the held-out rows as much as from the others, or they would tell the two apart.
            edges = _edges(variable, np.concatenate([table[:, place] for table in values[:2]]))
            sizes.append(len(edges) + 2)
            for table, coded in zip(values, codes, strict=True):
                column = table[:, place]
                coded[:, place] = np.where(np.isnan(column), len(edges) + 1, np.searchsorted(edges, column))
        marks = [marked[k][rows] if k < len(marked) else np.ones(len(rows), bool) for k, rows in enumerate(chosen)]
        roles = Roles.of([variable.name for variable in variables], settings)
        return cls(variables, sizes, roles, *map(Sample, values, codes, marks))

    @property
    def columns(self) -> range:
        return range(len(self.variables))

    def some_columns(self, most: int) -> list[int]:
        return self.roles.some_columns(len(self.variables), most)

    def equal_samples(self, most: int) -> tuple[Sample, Sample]:
        """As many real as synthetic rows, for the measures that depend on a table's size."""
        rows = min(len(self.real), len(self.synthetic), most)
        return self.real[:rows], self.synthetic[:rows]


def mean_of(values: Sequence[float], otherwise: str) -> float:
    """NaN stands for a part that has no value, and stays out of the mean."""
    if not (known := [value for value in values if not np.isnan(value)]):
        raise NotComputable(otherwise)
    return float(np.mean(known))


def _values(variables: Sequence[Variable], table: pa.Table, rows: Integers) -> Floats:
    values = np.empty((len(rows), len(variables)), order="F")
    for place, variable in enumerate(variables if len(rows) else []):
        values[:, place] = per_row(cells_of(table, variable.name).take(rows), variable.read)
    return values + 0.0  # Turns -0.0 into 0.0, which hashes differently.


def _edges(variable: Variable, real: Floats) -> Floats:
    """Deciles, with a bin of its own for a value that many rows hold. A bin includes its upper edge."""
    if variable.labels is not None:
        return np.arange(0.5, variable.labels - 1, dtype=float)
    present = real[~np.isnan(real)]
    distinct, counts = np.unique(present, return_counts=True)
    if len(distinct) <= FEW_VALUES:
        return np.asarray((distinct[1:] + distinct[:-1]) / 2)
    masses = distinct[counts >= POINT_MASS * len(real)]
    deciles = np.quantile(present[~np.isin(present, masses)], np.linspace(0.1, 0.9, 9), method="lower")
    return np.unique(np.concatenate([deciles, masses, np.nextafter(masses, -np.inf)]))
