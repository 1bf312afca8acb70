"""CSV and TSV files, gzipped or not."""

import csv
import io
import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import clevercsv
import pyarrow as pa
import pyarrow.csv
from bs4 import UnicodeDammit

from fedsynth.study.sites import SiteSettings
from fedsynth.tables.sources.layout import TOP_ROWS, layout_of, records_only
from fedsynth.tables.sources.source import PADDING, Source, Unreadable, collected

BLOCK_BYTES = 1 << 22
SNIFFED_LINES = 25
USUAL_ENCODINGS = ["utf-8", "cp1252"]
NAME_THE_ENCODING = "If it is text, give its `encoding` under the site, such as cp1252 or cp1251."

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)
csv.field_size_limit(2 * BLOCK_BYTES)


def read_delimited(path: Path, settings: SiteSettings) -> Source:
    with io.BufferedReader(_opened(path)) as file:
        head = file.read(BLOCK_BYTES)
        # Up to a line's end and of even length, so that no character is cut in two.
        head += (rest := file.readline(BLOCK_BYTES))[: len(rest) // 2 * 2]
    # A byte-order mark decides, or else the first encoding that fits. Statistical guesses misread valid UTF-8.
    decoded = UnicodeDammit(head, [settings.encoding] if settings.encoding else [], user_encodings=USUAL_ENCODINGS)
    if head and decoded.contains_replacement_characters:
        raise Unreadable(f"cannot be decoded. {NAME_THE_ENCODING}")
    encoding = settings.encoding or decoded.original_encoding or "utf-8"
    lines = list(islice(io.StringIO(decoded.unicode_markup, newline=""), (settings.header_row or 0) + 10 * TOP_ROWS))
    dialect = clevercsv.Sniffer().sniff(_sample(lines, settings), delimiters=list(settings.separator or ",;\t|"))
    separator = settings.separator or (dialect and dialect.delimiter) or ","

    reader = csv.reader(lines, delimiter=separator)
    top = [(row, reader.line_num) for row in islice(reader, (settings.header_row or 0) + TOP_ROWS)]
    layout = layout_of([row for row, _ in top], settings)
    widths = Counter(len(row) for row, _ in top[layout.skipped :] if "".join(row).strip(PADDING))
    if not widths:
        raise Unreadable("has a header but no rows. Export the table again.")
    header = _fitted(layout.header, widths.most_common(1)[0][0], [row for row, _ in top[layout.skipped :]])
    skipped_lines = top[layout.skipped - 1][1] if layout.skipped else 0
    batches = _batches(path, encoding, separator, skipped_lines, len(header))
    guessed = (
        [] if settings.encoding or "utf" in encoding else [f"It is read as {encoding}; `encoding` chooses another."]
    )
    return replace(records_only(collected(header, batches), [*guessed, *layout.notes]), separator=separator)


def _opened(path: Path) -> pa.NativeFile:
    return pa.input_stream(path, compression="gzip" if path.suffix.lower() == ".gz" else None)


def _sample(lines: list[str], settings: SiteSettings) -> str:
    sniffed = lines[(settings.header_row or 1) - 1 :][:SNIFFED_LINES]
    return "".join(line[:2000].replace("\0", "").rstrip("\r\n") + "\n" for line in sniffed)


def _fitted(header: list[str], width: int, rows: list[list[str]]) -> list[str]:
    """A separator may end the header's line, or the others, without adding a column."""
    if any(header[width:]) or any(cell.strip() for row in rows if len(row) == width for cell in row[len(header) :]):
        raise Unreadable(
            f"has {len(header)} column names but {width} cells in most rows. Check the site's `separator`, "
            "`header_row` and `names`."
        )
    return [*header, *[""] * width][:width]


def _batches(path: Path, encoding: str, separator: str, skipped_lines: int, width: int) -> Iterator[list[pa.Array]]:
    ragged = []

    def skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(PADDING + separator):
            return "skip"
        ragged.append(row)
        return "error"

    names = list(map(str, range(width)))
    reading = pyarrow.csv.ReadOptions(
        column_names=names, skip_rows=skipped_lines, encoding=encoding, block_size=BLOCK_BYTES, use_threads=False
    )
    parsing = pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=skip_if_blank)
    as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    try:
        with _opened(path) as stream, pyarrow.csv.open_csv(stream, reading, parsing, as_text) as batches:
            for batch in batches:
                _require_closed_quotes(batch, separator)
                yield batch.columns
    except (pa.ArrowInvalid, UnicodeError) as error:
        if ragged:
            raise Unreadable(
                f"has {ragged[0].actual_columns} cells instead of {width} in the row `{ragged[0].text[:200]}`. "
                "Remove or complete that row, or put quotes around a cell that holds the separator."
            ) from None
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise Unreadable(f"is not {encoding} throughout. {NAME_THE_ENCODING}") from None
        raise Unreadable("has a row of several megabytes. Look for a quote that is never closed.") from None


def _require_closed_quotes(batch: pa.RecordBatch, separator: str) -> None:
    """Arrow lets an open quote in the last column swallow the rest of the file."""
    last = batch.columns[-1][-1].as_py() if batch.num_rows else ""
    if any(line.count(separator) == batch.num_columns - 1 > 0 for line in last.splitlines()[1:]) and last[-1] == "\n":
        raise Unreadable(f"has a quote that is never closed, before `{last.splitlines()[0][:200]}`. Close it.")
