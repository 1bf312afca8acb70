"""Parquet files."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet


def write_parquet(batches: Iterator[pa.Table], path: Path) -> None:
    first = next(batches)
    with pyarrow.parquet.ParquetWriter(path, first.schema) as file:
        for batch in chain([first], batches):
            file.write_table(batch)
