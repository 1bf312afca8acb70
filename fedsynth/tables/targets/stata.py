"""Stata files. Labels become value labels, and a name that Stata forbids stays as the variable's label."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyreadstat

from fedsynth.tables.numbers import decimals_of

STATA_EPOCH_DAYS = 3653
LONGEST_NAME = 32
RESERVED = re.compile(r"byte|double|float|if|in|int|long|str\d+|strL|using|with|[^A-Za-z].*|")


def write_stata(batches: Iterator[pa.Table], path: Path) -> None:
    table = pa.concat_tables(batches)
    columns: dict[str, pd.Series] = {}
    value_labels, formats = {}, {}
    for field, column in zip(table.schema, table.columns, strict=True):
        name, values = _variable(field.name, taken=list(columns)), column.combine_chunks()
        if pa.types.is_dictionary(field.type):
            value_labels[name] = dict(enumerate(values.dictionary.to_pylist(), 1))
            columns[name] = values.indices.to_pandas() + 1.0
        elif pa.types.is_date(field.type):
            columns[name], formats[name] = values.cast(pa.int32()).to_pandas() + float(STATA_EPOCH_DAYS), "%td"
        elif pa.types.is_string(field.type):
            columns[name] = values.to_pandas()
        else:
            columns[name], formats[name] = values.to_pandas().astype(float), f"%16.{decimals_of(field)}f"
    pyreadstat.write_dta(
        pd.DataFrame(columns),
        path,
        column_labels=[name[:80] for name in table.column_names],
        variable_value_labels={name: labels for name, labels in value_labels.items() if labels},
        variable_format=formats,
    )


def _variable(name: str, taken: list[str]) -> str:
    plain = re.sub(r"\W", "_", name, flags=re.ASCII)
    plain = (f"v{plain}" if RESERVED.fullmatch(plain) else plain)[:LONGEST_NAME]
    numbered = (f"{plain[: LONGEST_NAME - 5]}_{number}" for number in range(2, len(taken) + 3))
    return plain if plain not in taken else next(name for name in numbered if name not in taken)
