"""A file as people save it gives the table that a clean one gives, or a message that names the cause."""

import datetime
import gzip
import lzma
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from studies import read

from fedsynth.errors import CheckFailed
from fedsynth.site.people import person_of_each_row
from fedsynth.study.columns import MAX_COLUMNS
from fedsynth.tables.cells import cells_of, text_counts
from fedsynth.tables.reading import read_table
from fedsynth.tables.sources import delimited, statistical
from fedsynth.tables.sources.source import LONGEST_CELL

CLEAN = """\
ward,town,weight,cost,seen
007,Zürich,61.5,12500,2020-03-14
042,"Köln, Süd",1.234,1300.5,2020-04-03
310,NA,,900,
007,São Paulo,70.25,250000,1999-12-01
"""
TABLE = {
    "ward": ["007", "042", "310", "007"],
    "town": ["Zürich", "Köln, Süd", "NA", "São Paulo"],
    "weight": ["61.5", "1.234", "", "70.25"],
    "cost": ["12500", "1300.5", "900", "250000"],
    "seen": ["2020-03-14", "2020-04-03", "", "1999-12-01"],
}
GERMAN = """\
ward;town;weight;cost;seen
007;Zürich;61,5;12.500;14.03.2020
042;Köln, Süd;1,234;1.300,5;03.04.2020
310;NA;;900;
007;São Paulo;70,25;250\u00a0000;01.12.1999
"""
HEADER, BODY = CLEAN.split("\n", 1)


def with_dates(*dates):
    return CLEAN.replace("2020-03-14", dates[0]).replace("2020-04-03", dates[1]).replace("1999-12-01", dates[2])


SAVED = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "german": GERMAN,
    "german unicode text": GERMAN.replace(";", "\t").encode("utf-16"),
    "separator line": "sep=;\n" + GERMAN,
    "thousands": CLEAN.replace("12500", '"12,500"').replace("1300.5", '"1,300.5"').replace("250000", "250'000"),
    "titles": "Export of 3 May\nBy:,ward office\n\n" + CLEAN,
    "padded titles": "Export;;;;\n;;;;\n" + GERMAN,
    "units": f"{HEADER}\n,,kg,EUR,\n{BODY}",
    "empty rows": CLEAN.replace("310,", "\n  \n,,,,\n310,") + ",,,,\n\n",
    "repeated header": CLEAN.replace("310,", f"{HEADER}\n310,"),
    "totals": CLEAN + "Total,,133,264700.5,\n",
    "padding": CLEAN.replace("Zürich", " Zürich\u00a0 ").replace("ward,", "ward ,").replace("61.5", "  61.5"),
    "late quotes": CLEAN.replace(",NA", ', "NA"'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows only": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "month first": with_dates("3/14/2020", "4/3/2020", "12/1/1999"),
    "day first with times": with_dates("14/03/2020 08:15", "03/04/2020 23:59:59", "01/12/1999 1:05 PM"),
    "short years": with_dates("14/03/20", "03/04/20", "01/12/99"),
    "year first": with_dates("2020/03/14", "2020/4/3", "1999.12.01"),
    "month names": with_dates("14. März 2020", '"April 3rd, 2020"', "01DEC1999:10:00:00"),
}


def saved(content, name="site.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_table(way):
    assert read(saved(SAVED[way])) == TABLE


def test_gzip_named_encodings_and_files_without_a_header():
    assert read(saved(gzip.compress(SAVED["german unicode text"]), "SITE.TSV.GZ")) == TABLE
    assert read(saved("town\nжилищ\n".encode("cp1251")), encoding="cp1251") == {"town": ["жилищ"]}
    assert read(saved("x\nÃ©\n")) == {"x": ["Ã©"]}
    assert read(saved(BODY), names=list(TABLE)) == read(saved(CLEAN), names=list(TABLE)) == TABLE
    assert read(saved("a,b,c,d,e\n" + CLEAN), header_row=2) == TABLE
    assert read(saved(",x\n0,5\n1,6\n")) == {"column_1": ["0", "1"], "x": ["5", "6"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_blocks_join_up(monkeypatch, encoding):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 202)
    assert read(saved((CLEAN + BODY * 99).encode(encoding))) == {name: cells * 100 for name, cells in TABLE.items()}


@pytest.mark.parametrize(
    ("content", "message", "settings", "expected"),
    [
        ("x\n03/04/2020\n01/02/2020\n", "`dates: dmy`", {"dates": "mdy"}, ["2020-03-04", "2020-01-02"]),
        ("x\n13/04/2020\n04/13/2020\n", "more than one order", {"dates": "dmy"}, ["2020-04-13", "04/13/2020"]),
        ("x;y\n1.234;a\n12;b\n", "`decimal:", {"decimal": ","}, ["1234", "12"]),
        ('x,y\n"1,234",a\n12,b\n', "thousands or a fraction", {"decimal": ","}, ["1.234", "12"]),
        ("x;y\n1,5;2.5\n", '1,5 in "x" and 2.5 in "y"', {"decimal": ","}, ["1.5"]),
        ("61,a\n70,b\n", "seems to have no header", {"names": ["x", "y"]}, ["61", "70"]),
        ("yes,red\nno,blue\nyes,green\n", "seems to have no header", {"names": ["x", "y"]}, ["yes", "no", "yes"]),
        ("x,2019\n5,6\n", "`header_row`", {"header_row": 1}, ["5"]),
        ("x,,z\n5,6,7\n", "no name for column 2", {"header_row": 1}, ["5"]),
    ],
)
def test_doubt_stops_and_names_the_setting_that_decides(content, message, settings, expected):
    with pytest.raises(CheckFailed) as failure:
        read(saved(content))
    assert message in failure.value.for_holder
    assert read("site.csv", **settings)["x"] == expected


BROKEN = {
    "is empty": ("site.csv", " \n"),
    "no rows": ("site.csv", "a,b\n,\n"),
    '"a" twice': ("site.csv", "a,a \n1,2\n"),
    "3 cells instead of 2": ("site.csv", "a,b\n1,2\n3,4\n5,6,7\n"),
    "2 column names but 3 cells": ("site.csv", "a,b\nr1,1,2\nr2,3,4\n"),
    "never closed": ("site.csv", 'a,b\n1,x\n2,"y\n3,z\n'),
    'bytes in "b"': ("site.csv", "a,b\n1," + "x" * (LONGEST_CELL + 1) + "\n"),
    '"c2000"': ("site.csv", "".join(",".join([f"{c}{n}" for n in range(MAX_COLUMNS + 1)]) + "\n" for c in "cd")),
    "site.csv ": ("site.csv", bytes(range(256)) * 9),
    "site.csv.gz cannot be read": ("site.csv.gz", gzip.compress(CLEAN.encode())[:-20]),
    "as a workbook": ("site.xlsx", CLEAN),
    "as Parquet": ("site.parquet", CLEAN),
    "site.sav cannot be read": ("site.sav", CLEAN),
}


@pytest.mark.parametrize("message", BROKEN)
def test_a_broken_file_is_refused_with_its_cause(message):
    name, content = BROKEN[message]
    with pytest.raises(CheckFailed) as failure:
        read(saved(content, name))
    assert message in failure.value.for_holder


def test_declared_types_decide_what_is_respelled():
    content = "code;day;born;dose\n1,50;20200314;01/02/30;1,5\n14/03/2020;1066-10-14;13/02/05;2.25\n2,5;;;3,5\n"
    columns = {"code": "category", "day": "date", "born": {"type": "date", "max": "2010-12-31"}, "dose": "decimal"}
    assert read(saved(content), columns) == {
        "code": ["1,50", "14/03/2020", "2,5"],
        "day": ["2020-03-14", "1066-10-14", ""],
        "born": ["1930-02-01", "2005-02-13", ""],
        "dose": ["1.5", "2.25", "3.5"],
    }


def test_renaming_recoding_missing_codes_units_and_absent_columns():
    settings = {
        "rename": {"Gewicht": "weight"},
        "recode": {"sex": {"w": "female", "-9": "other"}},
        "missing": ["-9"],
        "convert": {"weight": {"scale": 0.5}, "temp": {"scale": 1.8, "offset": 32}},
        "absent": ["ward", "temp"],
    }
    content = "GEWICHT;Sex;temp\n121,5;W;37\n-9,0;-9;high\n"
    assert read(saved(content), {"sex": "category"}, **settings) == {
        "weight": ["60.75", ""],
        "sex": ["female", "other"],
        "temp": ["98.6", "high"],
        "ward": ["", ""],
    }


@given(st.dates(), st.decimals(-(10**9), 10**9, places=2), st.sampled_from(["dmy", "mdy"]))
def test_any_date_and_number_survives_its_local_spelling(tmp_path_factory, day, number, order):
    first, second = (day.day, day.month) if order == "dmy" else (day.month, day.day)
    spelled = f"{number:,f}".translate(str.maketrans(",.", ".,"))
    path = saved(f"day;number\n{first}/{second}/{day.year:04};{spelled}\n", tmp_path_factory.getbasetemp() / "any.csv")
    table = read(path, dates=order, decimal=",")
    assert (table["day"], Decimal(table["number"][0])) == ([day.isoformat()], number)


@given(
    st.lists(st.text("019,.-+e", max_size=6), min_size=1, max_size=3),
    st.sampled_from(".,"),
    st.sampled_from(["decimal", "unknown"]),
)
def test_what_a_cell_becomes_does_not_depend_on_its_neighbours(tmp_path_factory, cells, decimal, kind):
    def first_of(cells):
        path = saved("x;y\n" + "".join(f"{cell};a\n" for cell in cells), tmp_path_factory.getbasetemp() / "any.csv")
        return read(path, {"x": kind}, decimal=decimal, dates="dmy", separator=";", header_row=1)["x"][0]

    assert first_of(cells) == first_of([*cells, "1.234,5 mg"]) == first_of(cells[:1])


def typed_frame():
    numbers = {name: pd.to_numeric(pd.Series(TABLE[name])) for name in ("weight", "cost")}
    days = [datetime.date.fromisoformat(day) if day else None for day in TABLE["seen"]]
    return pd.DataFrame(TABLE | numbers | {"seen": days})


def test_sas_labels_come_from_the_catalogue_and_a_damaged_one_is_named():
    for packed in (Path(__file__).parent / "fixtures" / "sas").glob("*.xz"):
        saved(lzma.decompress(packed.read_bytes()), packed.stem)
    survey = Path("survey.sas7bdat")
    table = read(survey)
    assert table["workshop"] == ["R", "SAS"] * 4 and table["gender"] == ["Female"] * 3 + [""] + ["Male"] * 4
    saved(b"junk" * 400, "formats.sas7bcat")
    with pytest.raises(CheckFailed) as failure:
        read(survey)
    assert "labels in formats" in failure.value.for_holder


def test_parquet_stata_spss_and_sas_give_the_same_table(monkeypatch):
    monkeypatch.setattr(statistical, "BATCH_CELLS", 10)
    frame = typed_frame()
    frame.astype({"town": "category", "weight": "float32"}).set_axis([5, 3, 9, 1]).to_parquet("site.parquet")
    pyreadstat.write_dta(frame, "site.dta")
    pyreadstat.write_sav(frame, "site.sav")
    pyreadstat.write_xport(frame, "site.xpt")
    for suffix in ("parquet", "dta", "sav", "xpt"):
        assert read(f"site.{suffix}") == TABLE, suffix

    pyarrow.parquet.write_table(pa.table({"doses": [[1, 2]]}), "lists.parquet")
    with pytest.raises(CheckFailed) as failure:
        read("lists.parquet")
    assert '"doses"' in failure.value.for_holder


def test_a_workbook_is_read_below_its_title_with_numbers_typed_or_spelled():
    with xlsxwriter.Workbook("site.xlsx", {"default_date_format": "dd/mm/yyyy"}) as workbook:
        workbook.add_worksheet("blank")
        workbook.add_worksheet("cover").write_column("A1", ["Export", "of 3 May"])
        sheet = workbook.add_worksheet("patients")
        sheet.write("B2", "Export")
        sheet.write_row("B4", TABLE)
        for number, row in enumerate(typed_frame().itertuples(index=False), 4):
            sheet.write_row(number, 1, [None if pd.isna(value) else value for value in row])
        sheet.write_row("D5", ["61,5", "12.500"])
        sheet.write("E6", "1.300,5")
        workbook.add_worksheet("other").write_column("A1", ["x", 1])
    assert read("site.xlsx") == read("site.xlsx", sheet="patients", header_row=4) == TABLE
    assert read("site.xlsx", sheet="other") == {"x": ["1"]}
    with pytest.raises(CheckFailed) as failure:
        read("site.xlsx", sheet="Patients")
    assert '"patients"' in failure.value.for_holder


def test_value_labels_and_missing_codes_carry_through():
    labels = {"work": {1: "employed", 2: "retired", 9: "refused"}, "pain": {0: "none"}}
    frame = pd.DataFrame({"work": [1, 2, 9, 3], "pain": [0, 4, 7, 0]})
    pyreadstat.write_sav(frame, "site.sav", variable_value_labels=labels, missing_ranges={"work": [9]})

    assert read("site.sav")["work"] == ["employed", "retired", "", "3"]
    by_code = read("site.sav", {"work": {"values": ["1", "2"]}, "pain": "integer"})
    assert by_code == {"work": ["1", "2", "", "3"], "pain": ["0", "4", "7", "0"]}
    assert read("site.sav", recode={"work": {"1": "in", "retired": "out"}})["work"] == ["in", "out", "", "3"]


def test_a_column_of_nearly_all_different_cells_is_still_counted_right():
    table = read_table(Path(saved("id\n" + "".join(f"{number}\n" for number in [*range(3000), 7, " 7"]))))
    texts, counts = text_counts(cells_of(table, "id"))
    assert (len(texts), texts[counts.argmax()].as_py(), counts.max()) == (3000, "7", 3)
    assert len(set(person_of_each_row(table, "id"))) == 3000
