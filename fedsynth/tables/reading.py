"""Files to tables of text cells."""

import csv
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fedsynth.errors import CheckFailed, quoted
from fedsynth.tables.cells import CELL_TYPE, cells_of, rewritten

SAMPLE_BYTES = 1 << 16


def read_table(path: Path, names: Sequence[str] | None = None) -> pa.Table:
    """Read a CSV file. `names` are the columns of a file that has no header."""
    if not path.is_file():
        raise CheckFailed([f"There is no file {path}. Check the path."])
    try:
        table = _read_csv(path, names)
    except (pa.ArrowInvalid, OSError) as error:
        raise CheckFailed([f"{path.name} cannot be read as CSV: {error}. Export it again."]) from None
    header = [name.strip() for name in table.column_names]
    if repeated := [name for name, count in Counter(header).items() if count > 1]:
        raise CheckFailed([f"{path.name} has the column {quoted(repeated)} twice. Rename one in the file."])
    if table.num_rows == 0:
        raise CheckFailed([f"{path.name} has a header but no rows. Export the table again."])
    columns = [rewritten(cells_of(table, name), pc.utf8_trim_whitespace) for name in table.column_names]
    return pa.table(columns, header)


def _read_csv(path: Path, names: Sequence[str] | None) -> pa.Table:
    with pa.input_stream(path) as stream:
        first_line = stream.read(SAMPLE_BYTES).decode(errors="replace").strip().partition("\n")[0]
    if not first_line:
        raise CheckFailed([f"{path.name} is empty. Export the table again."])
    try:
        delimiter = csv.Sniffer().sniff(first_line, ",;\t|").delimiter
    except csv.Error:
        delimiter = ","
    reading = pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 24)
    parsing = pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True)
    with pyarrow.csv.open_csv(path, reading, parsing) as preview:
        as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(preview.schema.names, CELL_TYPE))
    with pyarrow.csv.open_csv(path, reading, parsing, as_text) as batches:
        return batches.read_all()
