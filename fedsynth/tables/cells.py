"""A table as read: text cells, each distinct text stored once. The empty text means missing.

Work is done per distinct text and then spread over the rows, so each cell is still parsed alone.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fedsynth.arrays import Flags, Integers

Texts: TypeAlias = pa.StringArray
Cells: TypeAlias = pa.DictionaryArray
CELL_TYPE = pa.dictionary(pa.int32(), pa.string())

# Missing among numbers and dates, but labels like any other in a category column.
PLACEHOLDERS = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "missing", "unknown", "?", ".", "-")


def cells_of(table: pa.Table, name: str) -> Cells:
    column = table.column(name)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def as_cells(table: pa.Table) -> pa.Table:
    """Any Arrow table, such as a synthetic one, as text cells."""
    texts = (pc.cast(column, pa.string()).fill_null("") for column in table.columns)
    return pa.table([column.combine_chunks().dictionary_encode() for column in texts], table.column_names)


def per_row(cells: Cells, compute: Callable[[Texts], NDArray[Any]]) -> NDArray[Any]:
    return np.asarray(compute(cells.dictionary)[cells.indices.to_numpy()])


def rewritten(cells: Cells, rewrite: Callable[[Texts], Texts]) -> Cells:
    texts = rewrite(cells.dictionary)
    if texts.equals(cells.dictionary):
        return cells
    merged = texts.dictionary_encode()
    return pa.DictionaryArray.from_arrays(merged.indices.take(cells.indices), merged.dictionary)


def text_counts(cells: Cells) -> tuple[Texts, Integers]:
    """The texts that some row holds, and how many rows hold each."""
    counts = np.bincount(cells.indices.to_numpy(), minlength=len(cells.dictionary))
    return cells.dictionary.filter(counts > 0), counts[counts > 0]


def flags(mask: pa.BooleanArray) -> Flags:
    return np.asarray(mask.to_numpy(zero_copy_only=False))


def is_empty(texts: Texts) -> Flags:
    return flags(pc.equal(texts, ""))


def is_placeholder(texts: Texts) -> Flags:
    return flags(pc.is_in(pc.utf8_lower(texts), pa.array(PLACEHOLDERS)))


def to_bytes(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_table(table)
    return bytes(sink.getvalue())


def from_bytes(content: bytes) -> pa.Table:
    table = pa.ipc.open_stream(content).read_all()
    table.validate(full=True)
    return table
