"""A table as read: text cells that point into a list of texts. The empty text means missing.

Work is done per text and then spread over the rows, so each cell is still parsed alone. Where nearly
all cells differ, looking for repeats would cost more than it saves, so the list may hold a text twice:
whatever counts or compares cells goes through `merged`.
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
# Bounds the memory that work on a column of millions of distinct texts takes.
SLICE = 500_000

# Missing among numbers and dates, but labels like any other in a category column.
PLACEHOLDERS = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "missing", "unknown", "?", ".", "-")


def cells_of(table: pa.Table, name: str) -> Cells:
    column = table.column(name)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def as_cells(table: pa.Table) -> pa.Table:
    """Any Arrow table, such as a synthetic one, as text cells. Images stay as they are."""
    columns = (column.combine_chunks() for column in table.columns)
    cells = [c if isinstance(c, pa.FixedShapeTensorArray) else as_texts(c).dictionary_encode() for c in columns]
    return pa.table(cells, table.column_names)


def as_texts(values: pa.Array) -> Texts:
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
    return pc.cast(values, pa.string()).fill_null("")


def cells_from(places: Integers, texts: Texts) -> Cells:
    """Most columns have few texts, and then take one byte a row."""
    narrow = places.astype(np.min_scalar_type(-len(texts) - 1), copy=False)
    return pa.DictionaryArray.from_arrays(narrow, texts, safe=False)


def blank_cells(rows: int) -> Cells:
    return cells_from(np.zeros(rows, np.int8), pa.array([""]))


def slices(texts: Texts) -> list[Texts]:
    return [texts.slice(start, SLICE) for start in range(0, max(len(texts), 1), SLICE)]


def per_row(cells: Cells, compute: Callable[[Texts], NDArray[Any]]) -> NDArray[Any]:
    return np.asarray(np.concatenate([compute(texts) for texts in slices(cells.dictionary)])[cells.indices.to_numpy()])


def rewritten(cells: Cells, rewrite: Callable[[Texts], Texts]) -> Cells:
    return pa.DictionaryArray.from_arrays(cells.indices, rewrite(cells.dictionary), safe=False)


def merged(cells: Cells) -> Cells:
    """With each text listed once."""
    once = cells.dictionary.dictionary_encode()
    if len(once.dictionary) == len(cells.dictionary):
        return cells
    return cells_from(once.indices.to_numpy()[cells.indices.to_numpy()], once.dictionary)


def has_only_digits_and_signs(texts: Texts) -> bool:
    """Looks at all the bytes at once, which is much quicker than any work on each text."""
    content = np.frombuffer(texts.buffers()[2] or b"", np.uint8)
    return bool(content.min(initial=255) >= ord("-") and content.max(initial=0) <= ord("9"))


def replaced(texts: Texts, where: Flags, rewrite: Callable[[Texts], Texts]) -> Texts:
    """Rewrite only some texts, which are usually few."""
    return pc.replace_with_mask(texts, where, rewrite(texts.filter(where))) if where.any() else texts


def of_rows(cells: Cells, rows: Flags) -> Cells:
    """Some rows, without the texts that only the others hold."""
    places = cells.indices.to_numpy()[rows]
    held = np.zeros(len(cells.dictionary), bool)
    held[places] = True
    return cells_from((np.cumsum(held, dtype=np.int32) - 1)[places], cells.dictionary.filter(held))


def text_counts(cells: Cells) -> tuple[Texts, Integers]:
    """The texts that some row holds, and how many rows hold each."""
    return listed_counts(merged(cells))


def listed_counts(cells: Cells) -> tuple[Texts, Integers]:
    """Quicker than `text_counts`, where it does no harm that a text may come twice."""
    counts = np.bincount(cells.indices.to_numpy(), minlength=len(cells.dictionary))
    return (cells.dictionary, counts) if counts.all() else (cells.dictionary.filter(counts > 0), counts[counts > 0])


def flags(mask: pa.BooleanArray) -> Flags:
    return np.asarray(mask.to_numpy(zero_copy_only=False))


def matches(texts: Texts, pattern: str) -> Flags:
    return flags(pc.match_substring_regex(texts, pattern))


def is_empty(texts: Texts) -> Flags:
    return flags(pc.equal(texts, ""))


def is_placeholder(texts: Texts) -> Flags:
    return flags(pc.is_in(pc.utf8_lower(texts), pa.array(PLACEHOLDERS)))
