"""Synthetic tables to files."""

from collections.abc import Iterable
from pathlib import Path
from pkgutil import resolve_name

import pyarrow as pa

from fedsynth.errors import Refusal
from fedsynth.study.images import Images
from fedsynth.study.study import MAX_ROWS

# Imported on use.
WRITERS = {
    ".csv": "delimited:write_csv",
    ".tsv": "delimited:write_tsv",
    ".parquet": "parquet:write_parquet",
    ".xlsx": "workbook:write_workbook",
    ".dta": "stata:write_stata",
    ".npz": "images:write_images",
}
# A sheet has no more rows, and a Stata file is put together in memory.
MOST_ROWS = {".xlsx": 1_048_575, ".dta": 10_000_000}
MOST_PIXEL_BYTES = 2 * 10**9


def most_rows(images: Images | None) -> int:
    return MOST_PIXEL_BYTES // images.values if images else MAX_ROWS


def require_writable(path: Path, rows: int, images: Images | None = None) -> None:
    suffix, fitting = path.suffix.lower(), [suffix for suffix in WRITERS if (suffix == ".npz") == bool(images)]
    if suffix not in fitting:
        raise Refusal(f"Cannot tell how to write {path.name}. End its name in one of {', '.join(fitting)}.")
    if images and rows > (most := most_rows(images)):
        raise Refusal(f"An .npz file is put together in memory, and takes {most:,} such images at most.")
    if rows > MOST_ROWS.get(suffix, rows):
        raise Refusal(f"A {suffix} file takes {MOST_ROWS[suffix]:,} rows at most. Write .csv or .parquet.")


def write_table(batches: Iterable[pa.Table], path: Path) -> None:
    """Write batch by batch, in the format that the name says. The file appears only when it is whole."""
    write = resolve_name(f"fedsynth.tables.targets.{WRITERS[path.suffix.lower()]}")
    partial = path.with_name(f".{path.name}.partial")
    try:
        write(iter(batches), partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
