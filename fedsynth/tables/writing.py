"""Synthetic tables to files."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from fedsynth.errors import Refusal


def write_table(batches: Iterable[pa.Table], path: Path) -> None:
    """Write batch by batch. The file appears only when it is whole."""
    if path.suffix.lower() != ".csv":
        raise Refusal(f"Cannot tell how to write {path.name}. End its name in .csv.")
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            for number, batch in enumerate(batches):
                pyarrow.csv.write_csv(batch, file, pyarrow.csv.WriteOptions(include_header=number == 0))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
