"""Stata, SPSS and SAS files. What they declare as missing is missing."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyreadstat

from fedsynth.study.sites import SiteSettings
from fedsynth.tables.sources.source import Source, Unreadable, collected, text_of

BATCH_CELLS = 5_000_000
ERRORS = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError)
READERS = {
    ".dta": pyreadstat.read_dta,
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
}


def read_statistical(path: Path, settings: SiteSettings) -> Source:
    read = partial(READERS[path.suffix.lower()], path, encoding=settings.encoding, output_format="dict")
    try:
        about = read(metadataonly=True)[1]
        source = collected(about.column_names, _batches(read, about))
    except ERRORS as error:
        raise Unreadable(f"cannot be read: {error}. Export it again, or give its `encoding`.") from None
    label_sets = about.value_labels | _catalogue(path, settings.encoding)
    value_labels = {
        name: {text_of(code): label.strip() for code, label in label_sets[label_set].items()}
        for name, label_set in about.variable_to_label.items()
        if label_set in label_sets
    }
    return replace(source, value_labels=value_labels)


def _catalogue(path: Path, encoding: str | None) -> dict[str, Any]:
    """SAS keeps value labels in a file of their own."""
    beside = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]
    found = [file for file in beside if file.is_file() and path.suffix.lower() == ".sas7bdat"]
    try:
        return dict(pyreadstat.read_sas7bcat(found[0], encoding=encoding)[1].value_labels) if found else {}
    except ERRORS as error:
        raise Unreadable(
            f"has its labels in {found[0].name}, which cannot be read: {error}. Export or move it."
        ) from None


def _batches(read: Any, about: Any) -> Iterator[list[pa.Array]]:
    rows = BATCH_CELLS // max(len(about.column_names), 1)
    for offset in count(0, rows):
        columns = read(row_offset=offset, row_limit=rows)[0]
        batch = [_array(columns[name], about.readstat_variable_types[name]) for name in about.column_names]
        yield batch
        if not batch or len(batch[0]) < rows:
            return


def _array(values: Any, stored_as: str) -> pa.Array:
    array = pa.array(values, from_pandas=True)
    # Widened to 64 bits, a stored 0.1 would read 0.10000000149.
    return array.cast(pa.float32()) if stored_as == "float" and pa.types.is_floating(array.type) else array
