"""What is not declared is found from noisy sums. Budgets are generous, so that the outcomes are sure."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import dealt

from fedsynth.federation.discovery.bins import bin_cuts
from fedsynth.federation.discovery.histogram import Histogram
from fedsynth.federation.discovery.schema import discover_schema
from fedsynth.methods.independent import Independent
from fedsynth.methods.method import Context
from fedsynth.models.model import Model
from fedsynth.tables.cells import as_cells

ROWS = 12_000


def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "patient_id": np.arange(ROWS),
            "name": "Kim",
            "hours": np.where(rng.random(ROWS) < 0.4, 40, rng.integers(1, 99, ROWS)),
            "gain": np.where(rng.random(ROWS) < 0.8, 0, rng.lognormal(8, 1, ROWS).round()).astype(int),
            "weight": np.where(rng.random(ROWS) < 0.3, np.nan, rng.normal(70, 10, ROWS).round(1)),
            "seen": np.datetime64("2020-03-01") + rng.integers(0, 700, ROWS),
            "sex": rng.choice(["F", "M"], ROWS),
            "ward": [*rng.choice(["007", "042", "NA"], ROWS - 1), "one of a kind"],
            "remark": [f"text {k}" for k in range(ROWS)],
            "died": "",
        }
    )


def synthesised(run):
    schema = discover_schema(run.federation)
    generator = Independent().train(run.federation, schema.encoding, Context(run.rng("test"), print))
    return schema, Model(schema.encoding, generator, None).sample(ROWS, seed=0)


def test_types_precision_point_masses_and_labels_come_back(start_run):
    real = table()
    schema, made = synthesised(start_run(dealt(real), privacy={"epsilon": 20}, columns={"died": "date"}))

    assert list(made) == ["patient_id", "hours", "gain", "weight", "seen", "sex", "ward", "died"]
    assert made.patient_id.is_unique and made.patient_id.str.startswith("syn-").all()
    assert (made.hours == 40).mean() == pytest.approx((real.hours == 40).mean(), abs=0.02)
    assert (made.gain == 0).mean() == pytest.approx(0.8, abs=0.02)
    assert made.gain[made.gain > 0].median() == pytest.approx(real.gain[real.gain > 0].median(), rel=0.15)
    assert made.weight.isna().mean() == pytest.approx(0.3, abs=0.03)
    assert made.weight.mean() == pytest.approx(70, abs=1)
    assert made.weight.dropna().round(1).equals(made.weight.dropna()) and (made.weight % 1 > 0).any()
    assert made.seen.between("2020-02-01", "2022-03-01").mean() > 0.97
    assert (
        made.ward.isin(["007", "042", "NA"]).mean() > 0.99 and "one of a kind" not in schema.encoding.model_dump_json()
    )
    assert made.died.isna().mean() > 0.99
    assert all(f'"{name}"' in " ".join(schema.notes) for name in ("patient_id", "name", "remark"))
    assert schema.notes_on(as_cells(pa.table(made))) == schema.notes or (made == "(other)").any(axis=None)
    assert '"(other)" in: "sex"' in schema.notes_on(as_cells(pa.table(made.assign(sex="(other)"))))[-1]


@pytest.mark.parametrize(
    ("level", "wards", "outside"),
    [("none", set(), False), ("private", {"007", "042", "NA"}, False), ("exact", {"007", "042", "NA", "rare"}, True)],
)
def test_the_sharing_level_decides_which_labels_leave(start_run, level, wards, outside):
    tables = dealt(table()[["sex", "ward", "remark"]].replace("one of a kind", "rare"))
    run = start_run(
        tables,
        sites={name: {"share": {"metadata": level}} for name in tables},
        columns={"ward": "category"},
        privacy={"epsilon": 10},
        evaluation={"holdout": 0},
    )
    codings = {coding.name: coding for coding in discover_schema(run.federation).encoding.codings}

    assert set(codings["sex"].labels) >= {"F", "M"}
    assert set(codings["ward"].labels) & {"007", "042", "NA", "rare"} == wards
    assert not any(label.startswith("text") for coding in codings.values() for label in coding.labels)
    assert bool(run.federation.outside_guarantee) == outside


def test_exact_ranges_are_used_and_declared_outside_the_guarantee(start_run):
    tables = dealt(table()[["hours"]])
    run = start_run(
        tables, sites={name: {"share": {"metadata": "exact"}} for name in tables}, columns={"hours": "integer"}
    )
    (hours,) = discover_schema(run.federation).encoding.codings
    assert (hours.edges[0], hours.edges[-1]) == (1, 99)
    assert "exact minimum and maximum of: hours" in run.federation.outside_guarantee[0]


def test_a_range_that_cannot_be_found_is_named_with_its_remedy(start_run):
    few = dealt(pd.DataFrame({"sex": ["F", "M"] * 15, "income": np.geomspace(1, 10**9, 30).astype(int)}))
    study = {"columns": {"sex": {"values": ["F", "M"]}, "income": "integer"}, "privacy": {"epsilon": 0.1}}
    # Now and then noise passes for values, so one run of several must tell.
    notes = (note for _ in range(5) for note in discover_schema(start_run(few, **study).federation).notes)
    assert any('"income"' in note and "`min` and `max`" in note for note in notes)


def test_a_fully_declared_study_spends_nothing_on_discovery(start_run):
    columns = {"sex": {"values": ["F", "M"]}, "hours": {"type": "integer", "min": 1, "max": 20}}
    run = start_run(dealt(table()[list(columns)]), columns=columns)
    assert discover_schema(run.federation).encoding.sizes == [3, 21]
    assert run.federation.rho_by_stage() == {}


@given(st.integers(0, 10**6), st.sampled_from([0.01, 1, 30, 3000]), st.sampled_from([3, 100, 10**9]))
def test_any_noisy_counts_refine_into_usable_bins(seed, sigma, span):
    rng = np.random.default_rng(seed)
    values = rng.choice([rng.integers(0, span, 500), np.zeros(500), rng.pareto(1, 500) % span])

    def noisy(edges):
        return np.histogram(values, edges)[0] + rng.normal(0, sigma, len(edges) - 1)

    edges = np.unique(np.linspace(0, span, 9).round())
    histogram = Histogram.measured(edges, noisy(edges), sigma)
    for _ in range(3):
        merged = histogram.with_thin_cells_merged(sigma)
        histogram = merged.refined(finer := merged.finer_edges(sigma), noisy(finer), sigma)
    edges, weights = histogram.smoothed()
    cuts = bin_cuts(edges, weights, sigma)

    assert (edges[0], edges[-1]) == (0, span) and not (edges % 1).any()
    assert 2 <= len(cuts) <= 45
    assert (np.add.reduceat(weights, cuts[:-1]) > 0).all()


def test_noise_leaves_no_hole_among_even_values_but_a_real_gap_stays():
    def weights(counts):
        return Histogram.measured(np.arange(len(counts) + 1.0), np.array(counts, float), sigma=10).smoothed()[1]

    assert weights([25, 30, 2, -4, 28, 22]).all()
    assert (weights([500, 3, -5, 400, 4, 12, 0, 11, 2]) > 0).tolist() == [1, 0, 0, 1, 1, 1, 0, 1, 0]
