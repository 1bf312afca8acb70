"""Excel workbooks. Text is stored as text, so no label becomes a formula or a link."""

import datetime
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import xlsxwriter

from fedsynth.tables.numbers import decimals_of

# Excel has no earlier dates, or miscounts them.
FIRST_DATE = datetime.date(1900, 3, 1)


def write_workbook(batches: Iterator[pa.Table], path: Path) -> None:
    first = next(batches)
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as workbook:
        workbook.use_zip64()
        sheet = workbook.add_worksheet("synthetic")
        sheet.freeze_panes(1, 0)
        formats = [workbook.add_format({"num_format": _number_format(field)}) for field in first.schema]
        for place, name in enumerate(first.column_names):
            sheet.set_column(place, place, max(12, len(name) + 2))
            sheet.write_string(0, place, name)
        rows = (zip(*batch.to_pydict().values(), strict=True) for batch in chain([first], batches))
        for number, row in enumerate(chain.from_iterable(rows), 1):
            for place, value in enumerate(row):
                if isinstance(value, str) or (isinstance(value, datetime.date) and value < FIRST_DATE):
                    sheet.write_string(number, place, str(value), formats[place])
                elif value is not None:
                    sheet.write(number, place, value, formats[place])


def _number_format(field: pa.Field) -> str:
    if pa.types.is_date(field.type):
        return "yyyy-mm-dd"
    if pa.types.is_integer(field.type) or pa.types.is_floating(field.type):
        return f"0.{'0' * decimals_of(field)}".rstrip(".")
    return "@"
