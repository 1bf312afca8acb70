"""CSV and TSV, with quotes only where they are needed and every decimal place written."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedsynth.tables.cells import Texts, as_texts
from fedsynth.tables.numbers import decimals_of

# A spreadsheet runs what begins with one of these signs, but not a plain number or the signs alone.
FORMULA = re.compile(r"\s*(?![+-]\d*\.?\d+$|[+-]+$|=$)[=+@-]")


def _write(batches: Iterator[pa.Table], path: Path, separator: str) -> None:
    with path.open("wb") as file:
        for number, batch in enumerate(batches):
            if number == 0:
                file.write((separator.join(_field(name, separator) for name in batch.column_names) + "\n").encode())
            columns = [_fields(field, batch[field.name].combine_chunks(), separator) for field in batch.schema]
            lines = pc.binary_join_element_wise(*columns, separator)
            lines = pc.if_else(pc.equal(lines, ""), '""', lines)  # Readers skip an empty line.
            file.write(pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer())
            file.write(b"\n")


write_csv = partial(_write, separator=",")
write_tsv = partial(_write, separator="\t")


def _field(text: str, separator: str) -> str:
    text = f"'{text}" if FORMULA.match(text) else text
    # A semicolon too, at which many spreadsheets split a line.
    return '"' + text.replace('"', '""') + '"' if re.search(f'[{separator};\t"\r\n]', text) else text


def _fields(field: pa.Field, values: pa.Array, separator: str) -> Texts:
    """Labels come as a dictionary. Plain text is an id that was issued here."""
    if pa.types.is_dictionary(values.type):
        labels = pa.array([_field(label, separator) for label in values.dictionary.to_pylist()], pa.string())
        return labels.take(values.indices).fill_null("")
    return _fixed_point(values, places) if (places := decimals_of(field)) else as_texts(values)


def _fixed_point(values: pa.DoubleArray, places: int) -> Texts:
    fraction, whole = np.modf(np.abs(values.fill_null(0).to_numpy()))
    digits = [pa.array(part.astype(np.int64)).cast(pa.string()) for part in (whole, np.rint(fraction * 10.0**places))]
    sign = pc.if_else(pc.less(values, 0), "-", "")
    return pc.binary_join_element_wise(sign, digits[0], ".", pc.ascii_lpad(digits[1], places, "0"), "").fill_null("")
