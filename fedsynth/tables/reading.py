"""Files and databases to tables of text cells."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name

import pyarrow as pa

from fedsynth.errors import CheckFailed
from fedsynth.study.images import Images
from fedsynth.study.sites import SiteSettings
from fedsynth.tables.harmonising import harmonised
from fedsynth.tables.sources.source import Source, Unreadable

# A file of any other name is delimited text.
READERS = {
    "workbooks:read_workbook": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "statistical:read_statistical": (".dta", ".sav", ".zsav", ".sas7bdat", ".xpt"),
    "parquet:read_parquet": (".parquet", ".pq"),
}


def is_images(path: Path) -> bool:
    return path.suffix.lower() == ".npz" or path.is_dir()


def read_table(path: Path) -> pa.Table:
    """A file that no study describes, with dot decimals and ISO dates."""
    settings = SiteSettings(data=path)
    return harmonised(read_source(settings), settings, {})


def read_source(settings: SiteSettings, images: Images | None = None, person: str | None = None) -> Source:
    with _reading(settings.source):
        return _read(settings, images, person)


def read_images_of_any_size(path: Path, person: str | None) -> Source:
    with _reading(path.name):
        return _read_images(path, None, person, None)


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
        return _read_images(path, images, person, settings.white)
    if images:
        raise Unreadable("holds no images. Give an .npz file, or a folder with one folder for each label.")
    if not path:
        return _read_with("sql:read_sql", settings.sql)
    known = (reader for reader, suffixes in READERS.items() if path.suffix.lower() in suffixes)
    return _read_with(next(known, "delimited:read_delimited"), path, settings)


def _read_images(path: Path, images: Images | None, person: str | None, white: float | None) -> Source:
    if path.is_dir():
        return _read_with("image_folders:read_image_folders", path, images, person, white)
    return _read_with("image_arrays:read_image_arrays", path, images, white)


def _read_with(reader: str, *arguments: object) -> Source:
    """Readers are imported on use."""
    source: Source = resolve_name(f"fedsynth.tables.sources.{reader}")(*arguments)
    return source
