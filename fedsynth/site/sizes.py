"""Exact counts of one site's table. They feed the holder's forecast, and never leave the terminal."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fedsynth.site.people import person_of_each_row, within_cap
from fedsynth.study.columns import MAX_LABELS, CategoryColumn, Column, UnknownColumn
from fedsynth.study.study import Terms
from fedsynth.tables.cells import SLICE, Cells, cells_of, is_empty, is_placeholder, listed_counts, text_counts
from fedsynth.tables.kinds import Kind, kinds_of


@dataclass(frozen=True)
class ColumnSize:
    """`labels` counts the commonest labels, if they have to be discovered."""

    filled: float
    distinct: int
    labels: dict[str, float] | None


@dataclass(frozen=True)
class Sizes:
    """Counts are scaled to the rows that a run would train on."""

    rows: int
    training_rows: float
    columns: dict[str, ColumnSize]

    @classmethod
    def of(cls, table: pa.Table, terms: Terms) -> "Sizes":
        kept = within_cap(person_of_each_row(table, terms.privacy.person), terms.privacy.max_rows_per_person)
        share = kept.mean() * (1 - terms.evaluation.holdout)
        columns = {name: _size(cells_of(table, name), column, share) for name, column in terms.modelled.items()}
        return cls(table.num_rows, table.num_rows * share, columns)


def _size(cells: Cells, column: Column, share: float) -> ColumnSize:
    texts, counts = (text_counts if len(cells.dictionary) <= SLICE else listed_counts)(cells)
    commonest = np.argsort(-counts, kind="stable")[:MAX_LABELS]
    sample, held = texts.take(commonest), counts[commonest]
    kinds = np.bincount(kinds_of(sample), held, len(Kind))
    if isinstance(column, UnknownColumn) and 2 * kinds[Kind.TEXT] > kinds.sum() - kinds[Kind.BLANK]:
        column = CategoryColumn()
    blank = is_empty(sample) if isinstance(column, CategoryColumn) else is_placeholder(sample)
    undeclared = isinstance(column, CategoryColumn) and not column.values
    labels = dict(zip(sample.filter(~blank).to_pylist(), held[~blank] * share, strict=True)) if undeclared else None
    missing = counts[is_empty(texts)].sum() + held[blank & ~is_empty(sample)].sum()
    return ColumnSize((counts.sum() - missing) * share, len(texts) - int(blank.sum()), labels)
