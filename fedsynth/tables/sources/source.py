"""What every reader returns, and how it gets there from batches of values."""

import datetime
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedsynth.arrays import Pixels
from fedsynth.errors import quoted
from fedsynth.study.columns import MAX_COLUMNS
from fedsynth.tables.cells import (
    Cells,
    Texts,
    as_cells,
    as_texts,
    cells_from,
    flags,
    has_only_digits_and_signs,
    matches,
    merged,
    replaced,
)

LONGEST_CELL = 1_000_000
# If nearly all of these first cells of a batch differ, its repeats are not looked for.
PROBED_CELLS, NEARLY_ALL = 2000, 0.99
PADDING = " \t\r\n\0\u00a0\u200b\u202f\u3000\ufeff"

Values: TypeAlias = pa.Array | tuple[Any, ...]


class Unreadable(Exception):
    """Ends a sentence that begins with the file's name. It may quote cells."""


@dataclass(frozen=True)
class Source:
    """A table as its file spells it. In a `typed` column the file stores fractions as numbers, not as text."""

    table: pa.Table
    typed: frozenset[str]
    separator: str | None = None
    value_labels: dict[str, dict[str, str]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    pixels: Pixels | None = None  # an image for each row


def text_of(value: Any) -> str:
    """A Python value as the cell that a clean CSV file would have."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float():
            return "" if value != value else repr(value).removesuffix(".0")
        case Decimal():
            return format(value, "f")
        case datetime.datetime():
            return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value)


def columns_of(rows: Iterable[Sequence[Any]]) -> list[Values]:
    return list(zip(*rows, strict=True))


def tidied(texts: Texts) -> Texts:
    """Without padding, and with accents composed, as macOS does not store them."""

    def composed(accented: Texts) -> Texts:
        return pa.array([unicodedata.normalize("NFC", text) for text in accented.to_pylist()], pa.string())

    if has_only_digits_and_signs(texts):
        return texts
    if pc.any(pc.starts_with(texts, ' "')).as_py():  # CSV readers keep quotes that follow a space.
        texts = replaced(texts, matches(texts, '^ ".*" *$'), lambda late: pc.utf8_trim(late, ' "'))
    texts = pc.utf8_trim(texts, PADDING)
    return replaced(texts, ~flags(pc.string_is_ascii(texts)), composed)


def collected(header: Sequence[str], batches: Iterable[Sequence[Values]]) -> Source:
    """Text cells from batches of columns. Unnamed columns are left out if empty, and else numbered."""
    given = tidied(pa.array([" ".join(name.splitlines()) for name in header], pa.string())).to_pylist()
    names = [name or f"column_{number}" for number, name in enumerate(given, 1)]
    if len(names) > MAX_COLUMNS:
        raise Unreadable(
            f'has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}. Export it without "{names[MAX_COLUMNS]}" '
            "and those after it, or without others."
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise Unreadable(f"has the column {quoted(repeated)} twice. Rename one in the file.")
    pieces: dict[str, list[Cells]] = {name: [] for name in names}
    typed = set()
    for batch in batches:
        for name, values in zip(names, batch, strict=True):
            pieces[name].append(_piece(name, values))
            if name not in typed and _has_typed_fractions(values):
                typed.add(name)
    if not any(map(len, next(iter(pieces.values()), []))):
        raise Unreadable("has a header but no rows. Export the table again.")
    columns = {name: _joined(pieces.pop(name)) for name in names}
    unused = {name for name, was in zip(names, given, strict=True) if not was and _is_blank(columns[name])}
    return Source(pa.table({name: cells for name, cells in columns.items() if name not in unused}), frozenset(typed))


def with_images(columns: Mapping[str, Sequence[Any]], pixels: Pixels, notes: Sequence[str]) -> Source:
    texts = {name: tidied(pa.array([text_of(value) for value in values])) for name, values in columns.items()}
    return Source(as_cells(pa.table(texts)), frozenset(), notes=tuple(notes), pixels=pixels)


def _has_typed_fractions(values: Values) -> bool:
    if isinstance(values, tuple):
        return any(isinstance(value, Decimal) or (isinstance(value, float) and value % 1) for value in values)
    return bool(pa.types.is_floating(values.type) or pa.types.is_decimal(values.type))


def _is_blank(cells: Cells) -> bool:
    return bool(cells.dictionary.equals(pa.array([""])))


def _piece(name: str, values: Values) -> Cells:
    if isinstance(values, tuple):
        values = pa.array(map(text_of, values), pa.string())
    try:
        texts = values if values.type == pa.string() and not values.null_count else as_texts(values)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise Unreadable(f'holds lists or binary data in "{name}". Export it without that column.') from None
    if len(texts[:PROBED_CELLS].unique()) > NEARLY_ALL * PROBED_CELLS:
        places = np.arange(len(texts), dtype=np.int32)
    else:
        cells = texts.dictionary_encode()
        places, texts = cells.indices.to_numpy(), cells.dictionary
    if (pc.max(pc.binary_length(texts)).as_py() or 0) > LONGEST_CELL:
        raise Unreadable(f'has a cell of over {LONGEST_CELL:,} bytes in "{name}". Export it without that column.')
    return cells_from(places, tidied(texts))


def _joined(pieces: list[Cells]) -> Cells:
    starts = np.cumsum([0, *(len(piece.dictionary) for piece in pieces)], dtype=np.int32)
    places = np.concatenate([start + piece.indices.to_numpy() for start, piece in zip(starts, pieces, strict=False)])
    cells = cells_from(places, pa.concat_arrays([piece.dictionary for piece in pieces]))
    return cells if len(cells.dictionary) > max(NEARLY_ALL * len(cells), PROBED_CELLS) else merged(cells)
