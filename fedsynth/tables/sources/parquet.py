"""Parquet files."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from fedsynth.study.sites import SiteSettings
from fedsynth.tables.sources.source import Source, Unreadable, collected


def read_parquet(path: Path, settings: SiteSettings) -> Source:
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            # pandas stores its row numbers under this name.
            names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
            return collected(names, (batch.columns for batch in file.iter_batches(columns=names)))
    except pa.ArrowException as error:
        raise Unreadable(f"cannot be read as Parquet: {error} Export it again.") from None
