"""Every format holds the schema's types and precision, and text stays text."""

import datetime
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import read

from fedsynth.errors import Refusal
from fedsynth.tables.categories import CategoryCoding
from fedsynth.tables.cells import as_cells
from fedsynth.tables.dates import DateScale
from fedsynth.tables.encoding import Encoding
from fedsynth.tables.ids import FreshIds
from fedsynth.tables.numbers import NumberScale
from fedsynth.tables.quantities import QuantityCoding
from fedsynth.tables.reading import read_table
from fedsynth.tables.sdv_metadata import sdv_metadata, sdv_types
from fedsynth.tables.writing import require_writable, write_table

LABELS = ("=1+1", "@x", "-2+3", "-", "-1", "<=50K", "007", 'a, "b"', "NA")


def one_of(name, scale, step):
    return QuantityCoding(name=name, scale=scale, edges=(step, step + 1), weights=(1,), cuts=(0, 1))


ENCODING = Encoding(
    columns=(
        FreshIds(name="id"),
        CategoryCoding(name="=label", labels=LABELS),
        one_of("dose", NumberScale(decimals=2), -50),
        one_of("visits", NumberScale(), 3_000_000_000),
        one_of("seen on", DateScale(), 18335),
    )
)
CODES = np.array([[label, *[label == len(LABELS)] * 3] for label in range(len(LABELS) + 1)], np.int16)
SEEN = datetime.date(2020, 3, 14)


def written(name):
    rng = np.random.default_rng(0)
    write_table([ENCODING.decode(CODES[start : start + 5], rng, {}, start) for start in (0, 5)], Path(name))
    return Path(name)


def test_csv_has_every_decimal_place_few_quotes_and_no_formula():
    header, *lines = written("out.csv").read_text().splitlines()
    assert header == "id,'=label,dose,visits,seen on"
    assert (lines[0], lines[-1]) == ("syn-1,'=1+1,-0.50,3000000000,2020-03-14", "syn-10,,,,")
    labels = [line.partition(",")[2].rsplit(",", 3)[0] for line in lines[1:-1]]
    assert labels == ["'@x", "'-2+3", "-", "-1", "<=50K", "007", '"a, ""b"""', "NA"]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "xlsx", "dta"])
def test_what_is_written_reads_back_as_the_same_states(suffix):
    table = read_table(written(f"out.{suffix}")).rename_columns([column.name for column in ENCODING.columns])
    assert ENCODING.encode(table).tolist() == CODES.tolist()


def test_excel_cells_are_typed_and_no_formula():
    header, first, *_ = openpyxl.load_workbook(written("out.xlsx")).active.rows
    assert [(cell.value, cell.data_type) for cell in (header[1], first[1])] == [("=label", "s"), ("=1+1", "s")]
    assert (first[2].value, first[2].number_format, first[4].value.date()) == (-0.5, "0.00", SEEN)


def test_parquet_and_stata_are_typed():
    row = {"id": "syn-1", "=label": "=1+1", "dose": -0.5, "visits": 3_000_000_000, "seen on": SEEN}
    table = pyarrow.parquet.read_table(written("out.parquet"))
    assert table.to_pylist()[0] == row and table["visits"].type == pa.int64()
    frame, about = pyreadstat.read_dta(written("out.dta"), apply_value_formats=True)
    assert dict(zip(about.column_labels, frame.iloc[0], strict=True)) == row


@given(st.integers(-(10**14), 10**14), st.integers(1, 12))
def test_a_decimal_is_written_to_its_last_place(tmp_path_factory, step, decimals):
    encoding, path = (
        Encoding(columns=(one_of("x", NumberScale(decimals=decimals), step),)),
        tmp_path_factory.getbasetemp(),
    )
    table = encoding.decode(np.array([[0], [1]]), np.random.default_rng(0), {})
    write_table([table], path / "any.csv")
    text, missing = read(path / "any.csv")["x"]
    assert (int(text.replace(".", "")), len(text.partition(".")[2]), missing) == (step, decimals, "")
    assert encoding.encode(as_cells(table)).tolist() == [[0], [1]]


@pytest.mark.parametrize(("name", "message"), [("x.xlsx", "1,048,575 rows at most"), ("x.pdf", ".parquet")])
def test_what_cannot_be_written_is_refused_before_a_row_is_drawn(name, message):
    with pytest.raises(Refusal, match=message):
        require_writable(Path(name), 2_000_000)


def test_sdv_takes_the_exported_metadata_and_it_imports_again(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))  # SDV keeps a log there.
    from sdv.metadata import Metadata

    metadata = Metadata.load_from_dict(json.loads(sdv_metadata(ENCODING)))
    metadata.validate_table(pd.read_csv(written("out.csv")).rename(columns={"'=label": "=label"}))
    metadata.add_column("mail", sdtype="email")
    metadata.save_to_json("sdv.json")
    assert list(sdv_types(Path("sdv.json")).values()) == ["id", "category", "number", "number", "date", "drop"]
