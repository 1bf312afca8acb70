"""Files and databases to tables of text cells."""

from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name

import pyarrow as pa

from fedsynth.errors import CheckFailed
from fedsynth.study.sites import SiteSettings
from fedsynth.tables.harmonising import harmonised
from fedsynth.tables.sources.source import Source, Unreadable

# Imported on use. A file of any other name is delimited text.
READERS = {
    "workbooks:read_workbook": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "statistical:read_statistical": (".dta", ".sav", ".zsav", ".sas7bdat", ".xpt"),
    "parquet:read_parquet": (".parquet", ".pq"),
}


def read_table(path: Path, names: Sequence[str] | None = None) -> pa.Table:
    """A file that no study describes, with dot decimals and ISO dates. `names` stand in for a header."""
    settings = SiteSettings(data=path, names=tuple(names) if names else None)
    return harmonised(read_source(settings), settings, {})


def read_source(settings: SiteSettings) -> Source:
    try:
        return _read(settings)
    except Unreadable as reason:
        raise CheckFailed([f"{settings.source} {reason}"]) from None
    except OSError as error:
        raise CheckFailed([f"{settings.source} cannot be read: {error.strerror or error}."]) from None


def _read(settings: SiteSettings) -> Source:
    path = settings.data
    if path and not path.is_file():
        raise CheckFailed([f"There is no file {path}. Check the path."])
    if path:
        known = (reader for reader, suffixes in READERS.items() if path.suffix.lower() in suffixes)
        reader, arguments = next(known, "delimited:read_delimited"), [path, settings]
    else:
        reader, arguments = "sql:read_sql", [settings.sql]
    source: Source = resolve_name(f"fedsynth.tables.sources.{reader}")(*arguments)
    return source
