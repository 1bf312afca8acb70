"""Where the table lies in a sheet or a text file: below titles, and among rows that are no records.

Column names are public, so a first record must never be taken for them: doubt stops the check.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedsynth.arrays import Flags
from fedsynth.errors import quoted
from fedsynth.study.sites import SiteSettings
from fedsynth.tables.cells import PLACEHOLDERS, cells_of, flags, of_rows
from fedsynth.tables.sources.source import PADDING, Source, Unreadable

TOP_ROWS = 100
VALUE = re.compile(r"[+-]?[.,]?\d[\d.,:/ T+-]*([eE][+-]?\d+)?|\S+@\S+\.\w+")
TOTAL = re.compile(r"(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt|insgesamt):?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """The records begin after `skipped` rows."""

    header: list[str]
    skipped: int
    notes: tuple[str, ...] = ()


def layout_of(top: Sequence[Sequence[str]], settings: SiteSettings) -> Layout:
    rows = [[cell.strip(PADDING) for cell in row] for row in top]
    if not any(map(any, rows)):
        raise Unreadable("is empty. Export the table again.")
    if settings.names:
        return Layout(list(settings.names), settings.header_row or 0)
    if settings.header_row:
        if not any(map(any, rows[settings.header_row - 1 : settings.header_row])):
            raise Unreadable(f"has nothing in row {settings.header_row}. Correct `header_row`.")
        return Layout(rows[settings.header_row - 1], settings.header_row)

    used = {place for row in rows for place, cell in enumerate(row) if cell}
    at = next((number for number, row in enumerate(rows) if not _is_title(row, used)), 0)
    header, below = rows[at], [row for row in rows[at + 1 :] if row != rows[at]]
    _require_names(header, below, at + 1)
    notes = [f"Row {at + 1} is taken for the column names; what is above is left out."] * any(map(any, rows[:at]))
    if _begins_with_units(below):
        return Layout(header, at + 2, (*notes, f"Row {at + 2} is taken for units, and left out."))
    return Layout(header, at + 1, tuple(notes))


def _is_title(row: Sequence[str], used: set[int]) -> bool:
    filled = {place for place, cell in enumerate(row) if cell}
    # pandas and R leave only the first column, their index, without a name.
    return not filled or (2 * len(filled) <= len(used) and filled != used - {min(used)})


def _require_names(header: list[str], below: list[list[str]], number: int) -> None:
    remedy = "Under the site, give `header_row`, the row that has the names, or `names` if there is none."
    cells = {(place, cell) for row in below for place, cell in enumerate(row) if cell}
    if values := [name for place, name in enumerate(header) if VALUE.fullmatch(name) or (place, name) in cells]:
        raise Unreadable(f"seems to have no header: row {number} holds values, such as {quoted(values, 3)}. {remedy}")
    used = sorted({place for place, _ in cells})
    if unnamed := [place for place in used[1:] if header[place : place + 1] == [""]]:
        raise Unreadable(f"has no name for column {unnamed[0] + 1} in row {number}. {remedy}")


def _begins_with_units(rows: list[list[str]]) -> bool:
    """The first row has no value, but a word above a column of numbers."""
    if len(rows) < 3 or any(map(VALUE.fullmatch, rows[0])):
        return False
    if "-" in rows[0] and set(rows[0]) <= {"", "-"}:
        return True
    above_numbers = [
        first
        for first, *rest in zip(*(row for row in rows if len(row) == len(rows[0])), strict=True)
        if any(rest) and all(VALUE.fullmatch(cell) for cell in rest if cell)
    ]
    return any(cell.lower() not in PLACEHOLDERS for cell in above_numbers)


def records_only(source: Source, notes: list[str]) -> Source:
    """Without empty rows, repeats of the header and a last row of totals. Adds to the reader's `notes`."""
    table, names = source.table, source.table.column_names
    repeats = _rows_equal_to(table, names)
    kept = ~repeats & ~(_rows_equal_to(table, [""] * len(names)) & (len(names) > 1))
    if repeats.any():
        notes.append(f"{repeats.sum():,} rows repeat the column names, and are left out.")
    if not kept.any():
        raise Unreadable("has a header but no rows. Export the table again.")
    last = np.flatnonzero(kept)[-1]
    name, text = next(((name, text) for name in names if (text := table[name][last].as_py())), (names[0], ""))
    if TOTAL.fullmatch(text) and _rows_equal_to(table.select([name]), [text]).sum() == 1 < kept.sum():
        kept[last] = False
        notes.append("The last row is taken for totals, and left out.")
    if not kept.all():
        table = pa.table({name: of_rows(cells_of(table, name), kept) for name in names})
    return replace(source, table=table, notes=tuple(notes))


def _rows_equal_to(table: pa.Table, texts: Sequence[str]) -> Flags:
    equal = np.ones(table.num_rows, bool)
    for name, text in zip(table.column_names, texts, strict=True):
        cells = cells_of(table, name)
        equal &= flags(pc.equal(cells.dictionary, text))[cells.indices.to_numpy()]
        if not equal.any():
            break
    return equal
