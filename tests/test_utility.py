"""Each measure of utility, against an independent implementation or a worked example."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from compared import COLUMNS, comparison
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import jensenshannon
from scipy.stats.contingency import association
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score
from studies import patients

from fedsynth.evaluation import distances
from fedsynth.evaluation.evidence import evidence_of
from fedsynth.evaluation.quiet import quietly
from fedsynth.evaluation.regressions import interval_overlap, pmse_ratio
from fedsynth.report.holder_page import holder_page

NUMBERS = ["age", "systolic", "cholesterol", "icu_days"]
LABELS = [name for name in COLUMNS if name not in NUMBERS]
REAL, HELD_OUT = patients(1500, 0, COLUMNS), patients(1500, 1, COLUMNS)
# Older, with one link broken and one label gone.
MADE = patients(1500, 2, COLUMNS).assign(
    age=lambda rows: rows.age + 4,
    smoker=lambda rows: rows.smoker.to_numpy()[::-1],
    ward=lambda rows: rows.ward.replace("geriatrics", "cardiology"),
)


@pytest.fixture(scope="module")
def scores():
    return evidence_of(comparison(REAL, MADE, HELD_OUT, target="readmitted")).scores


def shares(*columns):
    both = pd.concat([table[list(columns)].value_counts(normalize=True) for table in (REAL, MADE)], axis=1)
    return both.fillna(0).to_numpy().T


@pytest.mark.parametrize("order", [1, 2, 3])
def test_distances_and_ratios_of_counts_match_pandas(order):
    found = evidence_of(comparison(REAL[LABELS], MADE[LABELS])).scores
    tables = [shares(*columns) for columns in combinations(LABELS, order)]
    assert found[f"tvd{order}"] == pytest.approx(np.mean([abs(p - q).sum() / 2 for p, q in tables]))
    assert found[f"roc{order}"] == pytest.approx(
        np.mean([(np.minimum(p, q) / np.maximum(p, q)).mean() for p, q in tables])
    )


def test_single_columns_match_scipy(scores):
    pairs = [(REAL[name].dropna(), MADE[name].dropna()) for name in NUMBERS]
    assert scores["ks"] == pytest.approx(np.mean([stats.ks_2samp(*pair).statistic for pair in pairs]))
    assert scores["avg_wd"] == pytest.approx(np.mean([stats.wasserstein_distance(r, m) / np.ptp(r) for r, m in pairs]))
    assert scores["avg_jsd"] == pytest.approx(np.mean([jensenshannon(*shares(name), base=2) for name in LABELS]))


def test_inverse_kl_matches_labels_by_name_and_not_by_rank():
    real, swapped = (pd.DataFrame({"sex": ["f"] * count + ["m"] * (100 - count)}) for count in (90, 10))
    expected = 1 / (1 + stats.entropy([0.9, 0.1], [0.1, 0.9]))
    assert evidence_of(comparison(real, swapped)).scores["inverse_kl"] == pytest.approx(expected)


def test_a_point_mass_is_a_bin_of_its_own():
    real = pd.DataFrame({"gain": [0] * 900 + list(range(100, 200))})
    assert evidence_of(comparison(real, real.replace(0, 1))).scores["tvd1"] == pytest.approx(0.9)


@given(st.integers(0, 2**32 - 1))
def test_a_huge_table_gives_the_same_distance_as_a_small_one(seed):
    real, made = np.random.default_rng(seed).integers(0, 4, (2, 30, 3))
    small, huge = (distances.cell_shares(real, made, [size] * 3, [0, 1, 2]) for size in (4, 5000))
    assert huge.shape[1] <= 60 and distances.total_variation(huge) == pytest.approx(distances.total_variation(small))


def test_the_correlation_difference_matches_pandas_and_scipy():
    def links(table):
        return [association(pd.crosstab(table[a], table[b]).to_numpy()) for a, b in combinations(LABELS, 2)]

    labels, numbers = (evidence_of(comparison(REAL[names], MADE[names])).scores for names in (LABELS, NUMBERS))
    assert labels["correlation_difference"] == pytest.approx(np.abs(np.subtract(links(REAL), links(MADE))).mean())
    gaps = (REAL[NUMBERS].corr() - MADE[NUMBERS].corr()).abs().to_numpy()
    assert numbers["correlation_difference"] == pytest.approx(gaps[np.triu_indices(len(NUMBERS), 1)].mean())


def test_links_are_kept_by_a_fresh_sample_and_lost_by_shuffling():
    shuffled = HELD_OUT.apply(np.random.default_rng(0).permutation)
    kept = [evidence_of(comparison(REAL, table)).scores["links_kept"] for table in (HELD_OUT, shuffled)]
    assert kept[0] > 0.9 and kept[1] < 0.1


@pytest.mark.parametrize(("outcome", "fit"), [("readmitted", smf.logit), ("systolic", smf.ols)])
def test_interval_overlap_matches_statsmodels(outcome, fit):
    names = ["age", "sex", "smoker", outcome]
    ends = [
        fit(f"{outcome} ~ age + sex + smoker", table.assign(readmitted=1 * (table.readmitted == "yes")))
        .fit(disp=False, use_t=False)
        .conf_int()
        .to_numpy()[1:]
        for table in (REAL, MADE)
    ]
    common = np.maximum(np.minimum(ends[0][:, 1], ends[1][:, 1]) - np.maximum(ends[0][:, 0], ends[1][:, 0]), 0)
    expected = np.mean([common / (end[:, 1] - end[:, 0]) for end in ends])
    assert interval_overlap(comparison(REAL[names], MADE[names], target=outcome)) == pytest.approx(expected, abs=1e-3)


def test_a_coefficient_that_the_synthetic_table_lacks_has_no_overlap():
    names = ["smoker", "readmitted"]
    assert interval_overlap(comparison(REAL[names], REAL[names].assign(smoker="no"))) == 0


def test_the_pmse_ratio_matches_statsmodels():
    names = ["age", "sex", "systolic"]
    both = pd.concat([REAL[names].assign(made=0), MADE[names].assign(made=1)])
    fit = smf.glm("made ~ (age + sex + systolic) ** 2", both, family=sm.families.Binomial()).fit()
    null = (len(fit.params) - 1) * (1 - 0.5) ** 2 * 0.5 / len(both)
    expected = ((fit.fittedvalues - 0.5) ** 2).mean() / null
    assert pmse_ratio(comparison(REAL[names], MADE[names])) == pytest.approx(expected, rel=1e-3)


def test_the_quality_score_is_that_of_sdmetrics(scores):
    from sdmetrics.reports import QualityReport

    columns = {name: {"sdtype": "numerical" if name in NUMBERS else "categorical"} for name in COLUMNS}
    report = QualityReport()
    report.generate({"t": REAL}, {"t": MADE}, {"tables": {"t": {"columns": columns}}}, verbose=False)
    assert report.get_properties().Score.notna().sum() == 2
    assert scores["sdmetrics_quality"] == pytest.approx(report.get_score(), abs=1e-6)


def test_prediction_is_close_to_a_plain_scikit_learn_model(scores):
    def features(table):
        return pd.get_dummies(table.drop(columns="readmitted")).reindex(columns=names, fill_value=0)

    names, truth = pd.get_dummies(REAL.drop(columns="readmitted")).columns, HELD_OUT.readmitted == "yes"
    for prefix, table in (("tstr", MADE), ("trtr", REAL)):
        model = HistGradientBoostingClassifier(max_iter=40, learning_rate=0.15, max_leaf_nodes=12)
        with quietly():
            chances = model.fit(features(table), table.readmitted == "yes").predict_proba(features(HELD_OUT))[:, 1]
        assert scores[f"{prefix}_auroc"] == pytest.approx(roc_auc_score(truth, chances), abs=0.02)
        assert scores[f"{prefix}_auprc"] == pytest.approx(average_precision_score(truth, chances), abs=0.03)
        assert scores[f"{prefix}_f1"] == pytest.approx(f1_score(truth, chances > 0.5), abs=0.05)


def test_a_numeric_target_is_scored_by_r_squared():
    x = np.random.default_rng(0).integers(0, 4, (3, 1000))
    real, held_out, made = (pd.DataFrame({"x": values, "y": 2 * values}) for values in x)
    found = evidence_of(comparison(real, made.assign(y=made.y + 1), held_out, target="y")).scores
    assert (found["trtr_r2"], found["tstr_r2"]) == pytest.approx((1, 1 - 1 / held_out.y.var(ddof=0)), abs=0.01)


def test_what_cannot_be_computed_says_so_and_stays_out_of_means():
    real, made = (table[["age"]].assign(empty=np.nan) for table in (REAL, MADE))
    evidence = evidence_of(comparison(real, made, target="age"))
    assert evidence.scores["ks"] == pytest.approx(stats.ks_2samp(real.age, made.age).statistic)
    assert {"tvd3", "avg_jsd", "cio", "correlation_difference", "tstr", "membership"} <= evidence.gaps.keys()
    assert "held-out" in evidence.why_not("tstr_r2") and "no keys" in evidence.why_not("real_k_anonymity")
    assert not evidence.scores.keys() & evidence.gaps.keys()


def test_a_score_that_is_no_number_does_not_cost_a_holder_the_page():
    evidence = evidence_of(comparison(REAL[:200], MADE[:200]))
    evidence.scores["cio"] = float("nan")
    assert ">undefined<" in holder_page("A table", evidence)
