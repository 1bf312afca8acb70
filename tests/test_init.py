"""A draft takes only what many people share, proposes how the sites fit together, and passes the check."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML
from studies import patients
from typer.testing import CliRunner

from fedsynth.cli.app import app
from fedsynth.errors import Refusal
from fedsynth.federation.embedded import EmbeddedSites
from fedsynth.site.drafting.matching import recodes, renames
from fedsynth.site.drafting.tally import Tally
from fedsynth.site.drafting.text import in_one_line
from fedsynth.study.loading import Overrides, load_study
from fedsynth.tables.cells import as_cells

DRAFT = Path("study.yaml")


def drafted(*arguments):
    CliRunner().invoke(app, ["init", *arguments], catch_exceptions=False)
    return load_study([DRAFT], Overrides(), draft=True)


def columns_of(table, *options):
    table.to_csv("site.csv", index=False)
    columns = drafted("site.csv", *options).columns
    return {name: column.model_dump(mode="json", exclude_none=True) for name, column in columns.items()}


def test_three_unlike_exports_become_one_study():
    names = ["patient", "age", "sex", "smoker", "admitted", "diagnosis", "cholesterol", "systolic"]
    leeds, basel, oslo = (patients(900, seed, names) for seed in range(3))
    leeds.to_csv("leeds.csv", index=False)
    basel = basel.replace({"male": "M", "female": "W", "yes": "ja", "no": "nein", "heart attack": "Heart_Attack"})
    basel = basel.assign(
        cholesterol=(basel.cholesterol / 38.67).round(1), admitted=basel.admitted.dt.strftime("%d.%m.%Y")
    )
    german = {"patient": "PatientenNr", "age": "Alter", "sex": "Geschlecht", "cholesterol": "Chol", "systolic": "RR"}
    basel.rename(columns=german).to_csv("basel.csv", index=False, sep=";", decimal=",", encoding="utf-16")
    oslo = oslo.drop(columns="smoker").replace({"arrhythmia": "arrythmia"}).rename(columns=str.upper)
    oslo.to_excel("oslo.xlsx", index=False)

    study = drafted("leeds.csv", "basel.csv", "oslo.xlsx")
    assert study.sites["basel"].rename == {theirs: ours for ours, theirs in german.items() if theirs != "RR"}
    assert study.sites["basel"].recode == {
        "sex": {"M": "male", "W": "female"},
        "smoker": {"ja": "yes", "nein": "no"},
        "diagnosis": {"Heart_Attack": "heart attack"},
    }
    assert study.sites["oslo"].recode == {"diagnosis": {"arrythmia": "arrhythmia"}}
    assert (study.sites["oslo"].rename, study.sites["oslo"].absent) == ({}, ("smoker", "RR"))
    assert study.columns["diagnosis"].values == ("angina", "arrhythmia", "heart attack", "heart failure")
    assert 'Is "RR" the same as "systolic"?' in DRAFT.read_text() and "other units at basel" in DRAFT.read_text()
    assert EmbeddedSites(study).inspect().problems == []

    with pytest.raises(Refusal, match="is a draft"):
        load_study([DRAFT], Overrides())
    with pytest.raises(Refusal, match="never overwritten"):
        drafted("leeds.csv")


def test_nothing_that_few_people_hold_is_drafted():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "patient_id": [0] * 50 + list(range(1, 951)),
            "ward": ["Zqx-one-person"] * 50 + ["Zqx-rare"] * 19 + ["007"] * 20 + ["NA"] * 911,
            "age": [987654321, *rng.integers(23, 88, 999)],
            "seen": ["1066-10-14", *["2020-03-14"] * 500, *["2020-06-01"] * 499],
            "who": rng.choice(["Maria", "Anna", "John", "Peter", "James", "Laura", "David", "Sarah", "Emma"], 1000),
            "reach": [f"user{number % 40}@example.org" for number in range(1000)],
            "story": [f"fell on day {number}" for number in range(1000)],
        }
    )
    columns = columns_of(table)
    assert columns["ward"] == {"type": "category", "values": ["007", "NA"], "other": True, "required": True}
    assert (columns["age"]["min"], columns["age"]["max"]) == (0, 120)
    assert (columns["seen"]["min"], columns["seen"]["max"]) == ("2020-01-01", "2020-12-31")
    assert [columns[name]["type"] for name in ("patient_id", "who", "reach", "story")] == ["id", "drop", "drop", "drop"]
    assert "person: patient_id" in DRAFT.read_text() and "Zqx" not in DRAFT.read_text()


def test_types_come_from_the_cells_not_from_a_part_of_the_name():
    numbers = np.arange(200)
    table = pd.DataFrame(
        {
            "driving_hours": numbers % 12,
            "ratio": (numbers + 1) / 7,
            "weight": [*(60 + numbers[:150] / 10), *["not weighed"] * 50],
            "day": 20200301 + numbers % 2,
            "icd": np.resize(["250.01", "428", "V57", "E88", "V45", "V27"], 200),
            "token": [f"AB{number:05}" for number in numbers],
            "died": None,
        }
    )
    columns = columns_of(table)
    assert [column["type"] for column in columns.values()] == [
        "integer",
        "decimal",
        "decimal",
        "date",
        "category",
        "id",
        "drop",
    ]
    assert (columns["ratio"]["decimals"], columns["weight"]["decimals"], columns["day"]["min"]) == (2, 1, "2020-01-01")
    assert 'recode: {weight: {not weighed: ""}}' in DRAFT.read_text()


def test_a_study_is_filled_in_and_keeps_what_it_says():
    Path("site.data").write_text("63,03/04/2020,1\n" * 50)
    sites = "sites: {a: {data: site.data, names: [age, seen, sex], budget: {epsilon: off}}}\n"
    Path("start.yaml").write_text(sites + "columns: {sex: {values: [1, 2]}}\nprivacy: {epsilon: 2}\nrows: 7\n")
    start, study = load_study([Path("start.yaml")], Overrides()), drafted("start.yaml", "--dates", "mdy")
    assert (study.columns["sex"], study.privacy, study.rows) == (start.columns["sex"], start.privacy, 7)
    assert study.sites["a"] == start.sites["a"].model_copy(update={"dates": "mdy"})
    assert (study.columns["age"].type, study.columns["seen"].type) == ("integer", "date")


def test_sdv_metadata_gives_the_types():
    sdtypes = {"key": "id", "grade": "categorical", "dose": "numerical", "town": "city"}
    Path("sdv.json").write_text(json.dumps({"columns": {name: {"sdtype": kind} for name, kind in sdtypes.items()}}))
    table = pd.DataFrame({"key": range(60), "grade": [1, 2] * 30, "dose": 2.5, "town": "Leeds"})
    columns = columns_of(table, "--sdv", "sdv.json")
    assert [column["type"] for column in columns.values()] == ["id", "category", "decimal", "drop"]
    assert columns["grade"]["values"] == ["1", "2"]


def test_a_labelled_code_among_numbers_is_proposed_as_missing():
    frame = pd.DataFrame({"age": [*range(20, 80), 999], "work": [1, 2] * 30 + [1]})
    pyreadstat.write_sav(
        frame,
        "site.sav",
        variable_value_labels={"age": {79: "79 or older", 999: "refused"}, "work": {1: "in", 2: "out"}},
    )
    study = drafted("site.sav")
    assert (study.sites["site"].recode, study.columns["work"].values) == ({"age": {"999": ""}}, ("in", "out"))


def test_things_that_only_look_alike_are_not_matched():
    assert renames(["hdl_chol", "diag_1", "systolic", "age_at_death"], ["ldl_chol", "diag_2", "diastolic", "age"]) == {}
    ours, theirs = ["Stage I", "A+", "<5", "hypertension", "1.5"], ["Stage II", "A-", ">5", "hypotension", "15"]
    table = as_cells(pa.table({"a": ours * 20, "b": theirs * 20}))
    assert recodes({site: Tally.of(table[site].chunk(0)) for site in "ab"}) == {}


@given(st.text(min_size=1))
def test_any_text_stays_text_in_the_draft(text):
    line = in_one_line({text: [text]})
    assert YAML(typ="base", pure=True).load(line) == {text: [text]} and len(line.splitlines()) == 1
