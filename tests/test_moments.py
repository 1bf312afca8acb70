"""The default method on the masked, noised path. Noise cannot be seeded, so bounds are many times its size."""

import numpy as np
import pandas as pd
import pytest
from studies import approved_run, dealt, write_study

from fedsynth.federation.discovery.schema import discover_schema
from fedsynth.methods.method import Context
from fedsynth.methods.moments.plan import FIRST_COUNT_SHARE, Plan
from fedsynth.methods.moments.recipe import Moments


def study_of(table, epsilon):
    labels = {name: sorted(map(str, table[name].dropna().unique())) for name in table}
    columns = {name: {"type": "category", "values": values} for name, values in labels.items()}
    return {"columns": columns, "privacy": {"epsilon": epsilon}, "evaluation": {"holdout": 0}}


def trained(run, seed=0):
    encoding, rng = discover_schema(run.federation).encoding, np.random.default_rng(seed)
    mixture = Moments().train(run.federation, encoding, Context(rng, lambda name, value: None))
    assert run.federation.rho_left() < 1e-6 * run.federation.allowance.rho
    return encoding.decode(mixture.sample(5000, rng, {}), rng, {}).to_pandas()


@pytest.fixture
def synthesise(start_run):
    return lambda table, epsilon: trained(start_run(dealt(table), **study_of(table, epsilon)))


def test_a_code_keeps_its_label_and_a_three_way_link_survives(synthesise):
    rng = np.random.default_rng(0)
    code, a, b = rng.integers(0, 8, 6000), *rng.integers(0, 2, (2, 6000))
    made = synthesise(pd.DataFrame({"code": code, "label": (3 * code) % 8, "a": a, "b": b, "c": a ^ b}), 8).astype(int)
    assert (made.label == (3 * made.code) % 8).mean() > 0.97
    assert (made.c == made.a ^ made.b).mean() > 0.9
    assert abs(made.a.corr(made.code)) < 0.06


def test_a_battery_of_strongly_linked_questions_keeps_its_correlations(synthesise):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(2 * rng.normal(size=(8000, 1)) + rng.normal(size=(8000, 16)) > np.linspace(-1, 2, 16))
    table = table.astype(int).add_prefix("q")
    errors = synthesise(table, 2).astype(int).corr() - table.corr()
    assert errors.abs().to_numpy().mean() < 0.03


def test_rare_labels_and_missing_cells_keep_their_shares(synthesise):
    rng = np.random.default_rng(0)
    code = np.minimum(rng.zipf(1.3, 3000), 80)
    table = pd.DataFrame({"code": code, "common": code < 3, "ward": np.where(code == 2, None, "east")})
    made = synthesise(table, 3)
    assert made.code.nunique() > 40
    assert made.ward.isna().mean() == pytest.approx((code == 2).mean(), abs=0.02)
    assert (made.code[made.ward.isna()] == "2").mean() > 0.8


@pytest.mark.parametrize("epsilon", [0.01, 1, 8])
@pytest.mark.parametrize(
    "columns",
    [
        {"a": ["x", "y"] * 300},
        {"a": ["x", "y"] * 300, "b": ["x", "y"] * 300},
        {"a": ["x"] * 600, "b": ["x"] * 600, "c": ["x"] * 600},
        {"a": ["x", "y", "z"], "b": ["x", None, "y"], "c": ["x", "x", "y"]},
    ],
    ids=["one column", "two columns", "constant", "three rows"],
)
def test_a_degenerate_table_gives_rows_and_spends_the_budget(synthesise, columns, epsilon):
    assert synthesise(pd.DataFrame(columns), epsilon).shape == (5000, len(columns))


def test_a_resumed_run_fits_the_journalled_queries_and_not_its_own(tmp_path):
    code = np.random.default_rng(0).integers(0, 5, 3000)
    table = pd.DataFrame({"a": code, "b": (code + 1) % 5, "c": code % 2, "d": code // 2})
    study = write_study(tmp_path / "study", dealt(table), **study_of(table, 8))
    with pytest.raises(KeyboardInterrupt), approved_run(study, tmp_path / "out") as run:
        trained(run)
        asked = len(run.journal)
        raise KeyboardInterrupt
    with approved_run(study, tmp_path / "out", resume=True) as run:
        made = trained(run, seed=1).astype(int)
        assert len(run.journal) == asked
    assert (made.b == (made.a + 1) % 5).mean() > 0.95


def test_less_noise_moves_the_budget_from_counts_to_triples():
    plans = [Plan([10] * 15, signal) for signal in np.logspace(-3, 9, 25)]
    counts, triples = np.array([(plan.count_share, plan.triple_share) for plan in plans]).T
    assert (np.diff(counts) <= 0).all() and counts[-1] > FIRST_COUNT_SHARE and counts[0] < 1
    assert (np.diff(triples) >= 0).all() and triples[0] == 0 and triples[-1] < 1
