"""What every sum has: its computation and its sensitivity."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Generic, TypeVar

import pyarrow as pa

from fedsynth.arrays import Floats, Integers, Words
from fedsynth.errors import Refusal, printable, quoted
from fedsynth.study.record import Record
from fedsynth.tables.cells import Cells, cells_of
from fedsynth.tables.encoding import Encoding


@dataclass(frozen=True)
class Match:
    """In a vertical study: each row's pseudonym, in rising order, and the seed that the sites share."""

    site: str
    pseudonyms: Words
    seed: int


class Rows:
    """The real rows that a query may read: the modelled columns of one part of a site's snapshot."""

    def __init__(self, table: pa.Table, match: Match | None = None) -> None:
        self.table, self.match = table, match
        self._encoded: tuple[Encoding, Integers] | None = None

    def __len__(self) -> int:
        return int(self.table.num_rows)

    def cells(self, column: str) -> Cells:
        self._require([column])
        return cells_of(self.table, column)

    def codes(self, encoding: Encoding) -> Integers:
        if self._encoded is None or self._encoded[0] != encoding:
            self._require(encoding.names)
            self._encoded = encoding, encoding.encode(self.table)
        return self._encoded[1]

    def _require(self, columns: list[str]) -> None:
        if unknown := sorted(set(columns) - set(self.table.column_names)):
            raise Refusal(f"The run models no column {printable(quoted(unknown))}.")


class Query(Record):
    """A sum over rows of a vector that each row determines alone.

    Whether `total` fails must not depend on the rows, so a query checks all its parameters when it is built.
    """

    kind: str

    @property
    @abstractmethod
    def entries(self) -> int: ...

    @property
    @abstractmethod
    def sensitivity(self) -> float:
        """A bound on the L2 norm of one row's vector, whatever the row holds."""

    @abstractmethod
    def total(self, rows: Rows) -> Floats: ...


Q_co = TypeVar("Q_co", bound=Query, covariant=True)


@dataclass(frozen=True)
class Measurement(Generic[Q_co]):
    """A query's total over all sites, with independent noise of standard deviation `sigma` on each entry."""

    query: Q_co
    values: Floats
    sigma: float
