import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import dealt, write_study

import fedsynth
from fedsynth.cli.init import init
from fedsynth.cli.sample import sample
from fedsynth.flows.synthesis import synthesise
from fedsynth.study.loading import Overrides, load_study
from fedsynth.study.notations import NOTATIONS


@pytest.mark.parametrize("notation", NOTATIONS.values(), ids=list(NOTATIONS))
@given(st.floats(0, 1), st.text())
def test_a_notation_reads_what_it_writes_and_fails_on_nothing(notation, place, anything):
    low, high = map(notation.step, notation.bounds)
    assert notation.step(notation.text(step := round(low + place * (high - low)))) == step
    assert notation.step(anything) in (None, *range(low, high + 1))


def test_times_as_people_write_them():
    spellings = [
        "14:05",
        "14:05:59",
        "2:05 PM",
        "2:05p.m.",
        "14h05",
        "14:05:00Z",
        "2020-01-31T14:05+01:00",
        "2020-01-31 14:05:00",
    ]
    assert {NOTATIONS["time"].step(text) for text in spellings} == {845}
    assert [NOTATIONS["time"].step(text) for text in ("12:10 am", "24:00", "25:00", "13:00 pm", "2 pm", "7")] == [
        10,
        1439,
        None,
        None,
        840,
        None,
    ]


def test_a_time_column_goes_through_a_whole_run(tmp_path, servers):
    rng = np.random.default_rng(0)
    night = rng.random(6000) < 0.3
    hours = np.where(night, 2, 14) + rng.integers(3, size=6000)
    table = pd.DataFrame({"came": [f"{hour}:{rng.integers(60):02}" for hour in hours], "night": night.astype(int)})
    study = write_study(tmp_path, dealt(table), columns={"came": "time", "night": {"values": ["0", "1"]}})
    outcome = synthesise([study], tmp_path / "out")
    made = pd.read_csv(tmp_path / "out" / "synthetic.csv")
    assert made.came.str.fullmatch(r"\d\d:\d\d").all() and ((made.came < "09:00") == made.night).mean() > 0.9
    assert json.loads((outcome.site_results["site1"] / "evaluation.json").read_text())["scores"]["ks"] < 0.1
    assert fedsynth.load(tmp_path / "out").sample(50, {"came": made.came[0]}).came.unique().tolist() == [made.came[0]]
    for suffix in ("xlsx", "dta", "parquet"):
        sample(tmp_path / "out", 5, tmp_path / f"more.{suffix}")

    init([study], tmp_path / "draft.yaml")
    assert load_study([tmp_path / "draft.yaml"], Overrides(), draft=True).columns["came"].notation == "time"
    with pytest.raises(fedsynth.Refusal, match="such as 00:00 and 23:59"):
        load_study([write_study(tmp_path, dealt(table), columns={"came": {"type": "time", "min": "x"}})], Overrides())
