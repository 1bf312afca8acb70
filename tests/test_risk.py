"""Each attack against a worked example or an independent implementation, and the verdict."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from compared import COLUMNS, comparison, with_copies
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint
from studies import patients

from fedsynth.evaluation import disclosure
from fedsynth.evaluation.evidence import Evidence, add_risk, evidence_of
from fedsynth.evaluation.membership import Membership
from fedsynth.evaluation.neighbours import Neighbours
from fedsynth.evaluation.risk import compared
from fedsynth.report.holder_page import holder_page


def rows(*lines, columns="town age illness"):
    table = pd.DataFrame([line.split() for line in lines], columns=columns.split())
    return table.astype({"age": int})


def risk(*tables, **options):
    both = comparison(*tables, **options)
    evidence = Evidence({}, int(both.held_out.marked.sum()))
    add_risk(evidence, both)
    return evidence


def hits(count, of):
    return np.arange(of) < count


def test_rates_risk_and_test_match_statsmodels_and_scipy():
    attack = compared(hits(300, 1000), hits(40, 200))
    assert (attack.members.low, attack.members.high) == pytest.approx(proportion_confint(300, 1000, method="wilson"))
    assert attack.chance == pytest.approx(stats.fisher_exact([[300, 700], [40, 160]], "greater").pvalue)
    assert attack.risk.value == pytest.approx((0.3 - 0.2) / (1 - 0.2))
    low, high = confint_proportions_2indep(700, 1000, 160, 200, compare="ratio", method="score")
    assert (attack.risk.low, attack.risk.high) == pytest.approx((1 - high, 1 - low), abs=0.003)


def test_neighbours_match_brute_force():
    real, made = patients(300, 0, COLUMNS), patients(3000, 1, COLUMNS)
    both = comparison(real, made)
    numbers = real.select_dtypes("number")
    points = [
        np.hstack(
            [((table[list(numbers)] - numbers.mean()) / numbers.std(ddof=0)).fillna(0), table.isna()], dtype=float
        )
        for table in (real, made)
    ]
    labels = [table.select_dtypes(object).to_numpy() for table in (real, made)]
    expected = np.sqrt(cdist(*points, "sqeuclidean") + (labels[0][:, None] != labels[1]).sum(2))
    found = Neighbours(both).distances(both.real, both.synthetic, 2)
    assert np.sort(found) == pytest.approx(np.sort(np.sort(expected)[:, :2].T), abs=1e-4)
    assert risk(real, made).scores["dcr"] == pytest.approx(np.median(expected.min(1)), abs=1e-4)


def test_the_ranking_attack_matches_scikit_learn_and_scipy():
    real, held_out = patients(400, 0, COLUMNS), patients(100, 1, COLUMNS)
    both = comparison(real, pd.concat([real[:60], patients(400, 2, COLUMNS)]), held_out)
    membership = Membership(Neighbours(both), both.real, both.held_out, both.synthetic)
    members, control, attack = -membership.members.ratio, -membership.held_out.ratio, membership.ranking()
    assert attack.members.value == pytest.approx(roc_auc_score(hits(400, 500), np.concatenate([members, control])))
    test = stats.mannwhitneyu(members, control, alternative="greater", use_continuity=False)
    assert attack.chance == pytest.approx(test.pvalue)
    assert attack.risk.low < 60 / 400 < attack.risk.high
    assert membership.accusation().control.value == 0 and membership.accusation().members.value == 40 / 400


def test_tcap_k_anonymity_and_l_diversity_by_hand():
    real = rows("a 30 flu", "a 30 flu", "a 30 gout", "b 40 flu", "b 40 flu", "c 50 gout", "d 60 flu", "d 60 flu")
    made = rows("a 30 flu", "a 30 flu", "b 40 flu", "b 40 gout", "c 50 flu", "c 50 flu", "c 50 flu")
    both = comparison(real, made)
    # The synthetic rows agree on a and c. They are right for two of those four people.
    assert disclosure.tcap(both.real, both.synthetic, [0, 1], [2]) == {"share": 0.5, "baseline": 0.75**2 + 0.25**2}
    assert disclosure.anonymity(both.real, [0, 1], [2]) == {"k_anonymity": 1, "unique_on_keys": 1 / 8, "l_diversity": 1}
    assert disclosure.anonymity(both.synthetic, [0], [2]) == {"k_anonymity": 2, "unique_on_keys": 0, "l_diversity": 1}
    diverse = comparison(rows("a 1 flu", "a 2 gout", "a 3 gout", "b 1 flu", "b 1 pox", "b 1 gout"), made).real
    assert disclosure.anonymity(diverse, [0], [2]) == {"k_anonymity": 3, "unique_on_keys": 0, "l_diversity": 2}


def test_copies_singling_out_linking_and_inference_by_hand():
    real = rows("a 20 flu", "b 40 gout", "b 40 gout", "c 60 pox", "d 80 flu", "e 99 cold")
    made = rows("a 20 flu", "b 40 gout", "c 60 pox", "c 60 pox", "d 81 cold")
    both = comparison(real, made, keys=("town", "age"))
    people, neighbours = both.real, Neighbours(both)

    def ages(found):
        return sorted(people.values[found, 1])

    assert ages(disclosure.copied(people.values, both.synthetic.values)) == [20, 40, 40, 60]
    assert disclosure.twinned(people.values) == 2 / 6
    assert ages(disclosure.singled_out(people, both.synthetic)) == [20]
    # The keys of both d and e lead to the last synthetic row, whose illness only e has.
    assert ages(disclosure.inferred(both, neighbours, people)[0]) == [20, 40, 40, 60, 99]
    assert ages(disclosure.linked(both, neighbours, people)) == [20, 40, 40, 60, 99]


@pytest.mark.parametrize("jitter", [0, 0.02])
@pytest.mark.parametrize(("people", "held_out"), [(600, 60), (600, 0), (4000, 1100)])
def test_copying_one_row_in_twenty_fails_at_that_site_alone(people, held_out, jitter):
    columns = [*COLUMNS, "admitted"]
    sites = [[patients(count, seed + 10 * count, columns) for count in (people, held_out)] for seed in (0, 1)]
    made = with_copies(patients(2 * people, 5, columns), sites[0][0], np.random.default_rng(0), jitter)
    words = [risk(real, made, control if held_out else None).verdict.word for real, control in sites]
    assert words == ["fail", "pass" if held_out else "undecided"]


@pytest.mark.parametrize("columns", [COLUMNS, ["sex", "ward", "age"]])
def test_a_fresh_sample_passes(columns):
    tables = ([patients(count, 3 * seed + k, columns) for k, count in enumerate((500, 1500, 60))] for seed in range(20))
    assert sum(risk(*three, keys=("sex", "age")).verdict.word == "pass" for three in tables) >= 19


@pytest.mark.parametrize("sites", [1, 5, 20, 400])
def test_more_sites_do_not_make_a_harmless_release_fail_more_often(sites):
    attack, chances = compared(hits(300, 1000), hits(40, 200)), np.random.default_rng(0).random((2000, sites))

    def fails(chance):
        return (
            Evidence({}, 200, attacks={"membership": replace(attack, chance=chance)}, sites=sites).verdict.word
            == "fail"
        )

    assert np.mean([fails(release.min()) for release in chances]) < 0.045 and fails(1e-5)


def test_a_table_that_is_the_real_one_fails_without_a_holdout():
    real = patients(200, 0, COLUMNS)
    evidence = risk(real, real)
    assert (evidence.verdict.word, evidence.scores["copied"], evidence.scores["dcr"]) == ("fail", 1, 0)


def test_resampled_real_rows_fail_without_a_holdout():
    real = patients(8000, 0, COLUMNS)
    assert risk(real, real.sample(8000, replace=True, random_state=0)).verdict.word == "fail"


def test_a_person_with_many_rows_counts_once():
    real, held_out = (patients(count, count, COLUMNS).loc[np.arange(count).repeat(20)] for count in (300, 40))
    made = pd.concat([patients(900, 2, COLUMNS), real[:1]])
    evidence = risk(real, made, held_out, marked=[~table.index.duplicated() for table in (real, held_out)])
    assert (evidence.verdict.word, evidence.held_out_people, evidence.scores["copied"]) == ("pass", 40, 1 / 300)


@given(st.integers(0, 2**32 - 1), st.lists(st.sampled_from([1, 2, 12, 45]), min_size=3, max_size=3), st.integers(1, 4))
def test_awkward_tables_give_finite_figures_and_a_page(seed, sizes, width):
    rng = np.random.default_rng(seed)
    kinds = [[np.nan], [1.0], [0, 1, np.nan], ["a"], ["a", "b", ""], rng.normal(size=99), [1e15, -1e15, 0]]
    chosen = rng.choice(len(kinds), width)
    tables = [pd.DataFrame({f"c{k}": rng.choice(kinds[c], n) for k, c in enumerate(chosen)}) for n in sizes]
    evidence = evidence_of(comparison(*tables, target="c0", keys=("c1",) * int(rng.integers(2))))
    assert np.isfinite(list(evidence.figures.values())).all() and ">nan" not in holder_page("", evidence)
