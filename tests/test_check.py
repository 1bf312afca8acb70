"""The local check: what it stops on, what it counts, and what it forecasts."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from faker import Faker
from studies import PATIENT_COLUMNS, dealt, independent_model, patients, write_study
from typer.testing import CliRunner

from fedsynth.cli.app import app
from fedsynth.federation.embedded import EmbeddedSites
from fedsynth.site.folder import SiteFolder
from fedsynth.study.loading import Overrides, load_study


def inspected(tables, **study):
    return EmbeddedSites(load_study([write_study(Path("study"), tables, **study)], Overrides())).inspect()


def test_every_problem_of_every_site_is_reported_at_once():
    tables = dealt(patients(250), sites=5)
    tables["site1"] = tables["site1"][:0]
    tables["site2"] = tables["site2"].rename(columns={"age": "Alter"}).assign(sex="M")
    tables["site3"] = tables["site3"].assign(cholesterol=5.2, icu_days="few")
    tables["site4"] = tables["site4"].rename(columns=str.upper)
    problems = inspected(tables, columns=PATIENT_COLUMNS, sites={"site5": {"budget": {"epsilon": 0.5}}}).problems
    expected = [
        "site1.csv has a header but no rows",
        "`rename: {Alter: age}`",
        '"sex" are not among the declared `values`, such as "M"',
        '"cholesterol" are below `min`',
        '"icu_days" are not readable as a number, such as "few"',
        "Site site5: This run would bring its total to epsilon 1",
    ]
    assert [part in problem for part, problem in zip(expected, problems, strict=True)] == [True] * 6


def test_no_cell_is_changed_without_a_count():
    table = pd.DataFrame({"n": "5", "day": "2020-01-01", "kind": "NA", "loose": "a", "free": "1"}, range(40))
    table.loc[:5, "n"] = ["NA", "None", "2.5", "99", "99", "a lot"]
    table.loc[:2, ["day", "kind", "loose", "free"]] = [
        ["1066-10-14", "z", "z", "?"],
        ["", "", "", "<1"],
        ["x", "na", "A", "2"],
    ]
    columns = {
        "n": {"type": "integer", "min": 0, "max": 9},
        "day": {"type": "date", "min": "2000-01-01", "required": True},
        "kind": {"values": ["NA", "None"]},
        "loose": {"values": ["a"], "other": True},
    }
    assert sorted(
        note.removeprefix("Site a: Cells that are ") for note in inspected({"a": table}, columns=columns).notes
    ) == [
        'above `max`: 2 in "n". They are lowered to it.',
        'below `min`: 1 in "day". They are raised to it.',
        'finer than the declared precision: 1 in "n". They are rounded.',
        'missing although the column is `required`: 1 in "day". They are not generated.',
        'not among the declared `values`: 1 in "kind". They count as missing.',
        'not readable as a date: 1 in "day". They count as missing.',
        'not readable as a number: 1 in "n". They count as missing.',
        'rare labels outside the declared `values`: 1 in "loose". They become "(other)".',
        'text among numbers or dates: 1 in "free". They count as missing, unless they are enough to make a category.',
    ]


def test_names_that_could_come_out_stop_a_run_and_labels_do_not():
    fake, rows = Faker(["en_US", "de_DE"]), range(3000)
    fake.seed_instance(0)
    table = pd.DataFrame(
        {
            "a": [fake.first_name() for _ in rows],
            "b": [fake.name() for _ in rows],
            "c": [fake.unique.email() for _ in rows],
            "d": [fake.sentence() for _ in rows],
            "race": np.resize(["White", "Black", "Asian", "Other"], 3000),
            "state": [fake["en_US"].state() for _ in rows],
            "job": [fake["en_US"].job() for _ in rows],
            "Vorname": "Maria",
        }
    )
    inspection = inspected({"site": table})
    assert [problem[:34] for problem in inspection.problems] == ['Site site: "a" seems to hold names']
    notes = " ".join(inspected({"site": table}, columns={"a": "drop"}).notes)
    assert notes.count("seems to hold") == 3
    assert all(
        f'"{name}" seems to hold {what}' in notes for name, what in zip("bcd", ["names", "e-mail", "free"], strict=True)
    )


def test_a_category_with_a_code_in_every_row_is_refused_by_name():
    (problem,) = inspected({"a": pd.DataFrame({"code": np.arange(6000)})}, columns={"code": "category"}).problems
    assert '"code" has 6,000 different labels' in problem


def test_a_small_wide_table_is_forecast_as_noise_and_a_large_one_as_usable():
    flags = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (150, 60))).add_prefix("flag")
    small = inspected(dealt(flags), columns={name: {"values": ["0", "1"]} for name in flags}).forecast
    assert len(small.graded["mostly noise"]) == 60 and "60 of 60 columns" in small.warnings[0]

    table = patients(20_000).assign(sparse=[1, 2] * 10 + [None] * 19_980)
    large = inspected(dealt(table), columns=PATIENT_COLUMNS).forecast
    assert large.graded == {"usable": list(PATIENT_COLUMNS), "rough": [], "mostly noise": ["sparse"]}
    assert not large.warnings


def test_a_delta_of_one_over_the_rows_is_doubted():
    for rows, doubted in ((1200, True), (900, False)):
        notes = inspected({"site1": patients(rows)[["sex"]]}, privacy={"delta": 1e-3}).notes
        assert any("Lower `privacy.delta`" in note for note in notes) == doubted


def test_the_command_shows_the_plan_of_a_draft_and_spends_nothing(home):
    sites = {"site1": {"budget": {"epsilon": 3}}}
    study = write_study(Path(), dealt(patients(9000)), sites, columns=PATIENT_COLUMNS, reviewed=False)
    shown = CliRunner().invoke(app, ["check", str(study), "--epsilon", "2", "--method", "independent"]).output
    for part in ("3,000", "cap: epsilon 3", "Epsilon 2, delta 1e-06, for one row", "usable (5)", "is a draft"):
        assert part in shown
    assert {(site.ledger.balance().committed.epsilon, site.ledger.balance().cap) for site in SiteFolder.existing()} == {
        (0, None)
    }
    assert not list(home.rglob("*.arrow"))


def test_a_column_that_one_site_did_not_collect_bends_nothing(start_run):
    tables = dealt(patients(9000))
    tables["site3"] = tables["site3"].assign(sex="male").drop(columns="age")
    run = start_run(tables, sites={"site3": {"absent": ["age"]}}, columns=PATIENT_COLUMNS, privacy={"epsilon": 20})
    made, real = independent_model(run).sample(20_000, seed=0), pd.concat(tables.values())
    assert made.age.isna().mean() == pytest.approx(1 / 3, abs=0.03)
    assert made.age.mean() == pytest.approx(real.age.mean(), abs=1)
    assert (made.sex == "male").mean() == pytest.approx((real.sex == "male").mean(), abs=0.03)


def test_a_vertical_sites_copy_of_anothers_column_is_not_looked_at():
    people = patients(60).assign(key=range(60), seen="2020-04-03")
    tables = {"site1": people[["key", "age", "seen"]].assign(seen="03/04/2020"), "site2": people[["key", "seen"]]}
    inspection = inspected(
        tables,
        sites={name: {"budget": {"epsilon": "off"}} for name in tables},
        columns={"age": "integer", "seen": "date"},
        vertical={"site1": ["age"], "site2": ["seen"]},
        privacy={"epsilon": "off", "person": "key"},
    )
    assert not inspection.problems
    assert [site.columns["seen"].filled for site in inspection.forecast.sites.values()] == pytest.approx([0, 54])
