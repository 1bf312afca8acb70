"""Files and databases to tables of text cells."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name

import pyarrow as pa

from fedsynth.errors import CheckFailed
from fedsynth.study.images import Images
from fedsynth.study.sites import SiteSettings
from fedsynth.tables.harmonising import harmonised
from fedsynth.tables.sources.images import is_images, read_images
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


def read_source(settings: SiteSettings, images: Images | None = None, person: str | None = None) -> Source:
    with _reading(settings.source):
        return _read(settings, images, person)


def read_images_of_any_size(path: Path, person: str | None) -> Source:
    with _reading(path.name):
        return read_images(path, None, person)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except Unreadable as reason:
        raise CheckFailed([f"{name} {reason}"]) from None
    except OSError as error:
        raise CheckFailed([f"{name} cannot be read: {error.strerror or error}."]) from None


def _read(settings: SiteSettings, images: Images | None, person: str | None) -> Source:
    path = settings.data
    if path and not path.exists():
        raise CheckFailed([f"There is no file {path}. Check the path."])
    if path and is_images(path):
        if not images:
            raise Unreadable("is no table. For images, a study declares `images: {size: [28, 28], labels: [...]}`.")
        return read_images(path, images, person, settings.white)
    if images:
        raise Unreadable("holds no images. Give an .npz file, or a folder with one folder for each label.")
    if path:
        known = (reader for reader, suffixes in READERS.items() if path.suffix.lower() in suffixes)
        reader, arguments = next(known, "delimited:read_delimited"), [path, settings]
    else:
        reader, arguments = "sql:read_sql", [settings.sql]
    source: Source = resolve_name(f"fedsynth.tables.sources.{reader}")(*arguments)
    return source
