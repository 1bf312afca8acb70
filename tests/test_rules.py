"""Every synthetic row keeps the study's rules, together and with missing values."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import dealt, independent_model, write_study

import fedsynth
from fedsynth.errors import Refusal
from fedsynth.federation.embedded import EmbeddedSites
from fedsynth.models.model_folder import save_model
from fedsynth.study.loading import Overrides, load_study
from fedsynth.study.rules import AllowedPairs, MissingUnless
from fedsynth.tables.categories import CategoryCoding
from fedsynth.tables.cells import as_cells
from fedsynth.tables.encoding import Encoding

ROWS = 6000
DATE = {"type": "date", "min": "2020-01-01", "max": "2022-12-31"}
WARDS = {"A": ("north", "heart"), "B": ("north", "lung"), "C": ("south", "heart")}
COLUMNS = {
    "admitted": DATE,
    "discharged": DATE,
    "seen again": DATE,
    "low": {"type": "decimal", "min": 0, "max": 100, "decimals": 2},
    "high": {"type": "integer", "min": 0, "max": 60},
    "ward": {"values": list(WARDS)},
    "hospital": {"values": ["north", "south"], "required": True},
    "specialty": {"values": ["heart", "lung"]},
    "smoker": {"values": ["no", "yes"]},
    "brand": {"values": ["x", "y"]},
    "packs": {"type": "integer", "min": 1, "max": 5},
}
RULES = [
    {"column": "seen again", "at_least": "discharged"},
    {"column": "discharged", "at_least": "admitted"},
    {"column": "high", "at_least": "low"},
    {"columns": ["ward", "hospital"], "allowed": [[ward, place[0]] for ward, place in WARDS.items()]},
    {"columns": ["ward", "specialty"], "allowed": [[ward, place[1]] for ward, place in WARDS.items()]},
    {"column": "packs", "missing_unless": {"brand": ["x", "y"]}},
    {"column": "brand", "missing_unless": {"smoker": ["yes"]}},
]


def stays():
    rng = np.random.default_rng(0)
    admitted = np.datetime64("2020-01-01") + rng.integers(0, 1090, ROWS)
    discharged = admitted + rng.poisson(5, ROWS) * (rng.random(ROWS) < 0.8)
    ward, smoker, low = rng.choice(list(WARDS), ROWS), rng.random(ROWS) < 0.4, rng.uniform(0, 70, ROWS).round(2)
    table = pd.DataFrame(
        {
            "admitted": [f"{day}T15:30:00Z" for day in admitted],
            "discharged": discharged,
            "seen again": discharged + 14,
            "low": low,
            "high": np.ceil(low) + 2,
            "ward": ward,
            "hospital": [WARDS[name][0] for name in ward],
            "specialty": [WARDS[name][1] for name in ward],
            "smoker": np.where(smoker, "yes", "no"),
            "brand": np.where(smoker, rng.choice(["x", "y"], ROWS), None),
            "packs": np.where(smoker, 2, np.nan),
        }
    )
    return table.assign(**{name: table[name].mask(rng.random(ROWS) < 0.2) for name in ("admitted", "discharged")})


@pytest.fixture
def model(start_run):
    run = start_run(dealt(stays()), columns=COLUMNS, rules=RULES, privacy={"epsilon": 20})
    save_model(independent_model(run), Path("model"))
    return fedsynth.load("model")


def assert_rules_hold(made):
    for end, start in (("discharged", "admitted"), ("seen again", "discharged"), ("seen again", "admitted")):
        assert not (made[end] < made[start]).any()
    assert (
        not (made.high < made.low).any()
        and not (made.high > 60).any()
        and not (made["seen again"] > "2022-12-31").any()
    )
    for ward, hospital, specialty in made[["ward", "hospital", "specialty"]].dropna().drop_duplicates().values:
        assert WARDS[ward] == (hospital, specialty)
    assert made.brand[made.smoker != "yes"].isna().all() and made.packs[made.brand.isna()].isna().all()


def test_rules_hold_together_and_lengths_of_stay_are_right(model):
    made = model.sample(20_000, seed=0)
    assert_rules_hold(made)
    stay = (made.discharged - made.admitted).dt.days.dropna()
    assert stay.mean() == pytest.approx(4, abs=0.3) and (stay == 0).mean() == pytest.approx(0.2, abs=0.04)
    assert (made["seen again"] - made.discharged).dt.days.median() == 14
    assert made.discharged.isna().mean() == pytest.approx(0.2, abs=0.03)
    assert made.discharged[made.admitted.isna()].dt.year.mean() == pytest.approx(2021, abs=0.15)
    assert made.brand.notna().mean() == pytest.approx(0.4, abs=0.03)
    assert made.ward.value_counts(normalize=True).tolist() == pytest.approx([1 / 3] * 3, abs=0.04)

    codes = model.encoding.encode(as_cells(next(model.batches(20_000, seed=0))))
    gaps = model.encoding.codings[1]
    assert np.mean(codes[:, 1] == gaps.state_names().index("admitted + 0 days")) == (stay == 0).sum() / 20_000

    for where in ({"hospital": "south"}, {"packs": 2}, {"admitted": "2022-12-20"}, {"admitted": None}, {"low": 65.5}):
        assert_rules_hold(some := model.sample(500, where, seed=0))
        assert some[next(iter(where))].nunique(dropna=False) == 1
    assert set(model.sample(500, {"hospital": "south"}, seed=0).ward.dropna()) == {"C"}
    for where in ({"ward": "C", "hospital": "north"}, {"smoker": "no", "packs": 2}):
        with pytest.raises(Refusal, match="rules forbid"):
            model.sample(5, where)
    with pytest.raises(Refusal, match='gap from "admitted"'):
        model.sample(5, {"discharged": "2021-01-01"})


LABELS = ("p", "q", "r")
names, labels = st.sampled_from("abcd"), st.sampled_from(LABELS)
two_names = st.permutations("abcd").map(lambda order: tuple(order[:2]))
pairs = st.builds(AllowedPairs, columns=two_names, allowed=st.lists(st.tuples(labels, labels), min_size=2).map(tuple))
skips = st.builds(
    MissingUnless, column=st.sampled_from("cd"), missing_unless=st.dictionaries(names, st.tuples(labels), min_size=1)
)


@given(st.lists(pairs | skips, max_size=6), st.sets(names))
def test_any_rules_are_kept_or_found_impossible(rules, required):
    required -= {rule.column for rule in rules if isinstance(rule, MissingUnless)}
    codings = tuple(CategoryCoding(name=name, labels=LABELS, required=name in required) for name in "abcd")
    encoding = Encoding(columns=codings, rules=tuple(rules))
    every_row = pd.MultiIndex.from_product([range(3 if name in required else 4) for name in "abcd"]).to_frame().values

    def kept(row):
        return all(
            row[rule.column] is None or all(row[name] in listed for name, listed in rule.missing_unless.items())
            if isinstance(rule, MissingUnless)
            else None in (pair := tuple(row[name] for name in rule.columns)) or pair in rule.allowed
            for rule in rules
        ) and all(row[name] for name in required)

    possible = any(kept(dict(zip("abcd", np.array([*LABELS, None])[row], strict=True))) for row in every_row)
    assert (encoding.combinations.options({}) is not None) == possible
    if possible:
        assert all(map(kept, encoding.decode(every_row, np.random.default_rng(0), {}).to_pylist()))


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ([{"column": "admitted", "at_most": "discharged"}], "one of the keys"),
        ([{"column": "admitted", "at_least": "low"}], "as dates or as numbers"),
        ([*RULES, {"column": "admitted", "at_least": "seen again"}], "circle"),
        ([{"column": "hospital", "missing_unless": {"smoker": ["yes"]}}], "not `required`"),
        ([{"column": "packs", "missing_unless": {"smoker": ["Y"]}}], 'names "Y"'),
        ([{"columns": ["ward", "packs"], "allowed": [["A", "1"]]}], '"packs" declared as a category'),
        ([{"columns": ["ward"], "allowed": [["A", "north"]]}], "columns should be a pair"),
        ([{"column": "packs", "at_least": "big"}], "within its `max`"),
    ],
)
def test_a_rule_that_does_not_fit_is_refused_with_the_study(tmp_path, rules, message):
    study = write_study(
        tmp_path, {"a": stays()[:5]}, columns=COLUMNS | {"big": {"type": "integer", "min": 9}}, rules=rules
    )
    with pytest.raises(Refusal, match=message):
        load_study([study], Overrides())


def test_the_check_counts_broken_rules_and_stops_on_contradictions(tmp_path):
    def inspected(table, rules, **columns):
        study = write_study(tmp_path, {"a": table}, columns=COLUMNS | columns, rules=rules)
        return EmbeddedSites(load_study([study], Overrides())).inspect()

    table = stays()[:300].dropna(subset=["admitted", "discharged"]).reset_index(drop=True)
    table.loc[0, ["discharged", "smoker", "brand"]] = [pd.Timestamp("2019-01-01"), "no", "x"]
    passed = inspected(table, RULES)
    assert not passed.problems and sum(note.startswith("Site a: 1 of") for note in passed.notes) == 2

    backwards = inspected(table, [{"column": "discharged", "at_least": "seen again"}])
    assert 'rows break the rule that "discharged" is at least "seen again"' in backwards.problems[0]
    clash = [{"columns": ["ward", "hospital"], "allowed": [["A", place]]} for place in ("north", "south")]
    assert "No row can keep" in inspected(table, clash, ward=COLUMNS["ward"] | {"required": True}).problems[0]
