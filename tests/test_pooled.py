"""Pooled scores from noisy sums, and the sites' own evidence."""

import json

import numpy as np
import pandas as pd
import pytest
from compared import cells, with_copies
from sklearn.metrics import roc_auc_score
from studies import PATIENT_COLUMNS, dealt, patients

from fedsynth.evaluation import noisy
from fedsynth.evaluation.comparison import NotComputable
from fedsynth.evaluation.risk import Estimate
from fedsynth.federation.discovery.schema import discover_schema
from fedsynth.federation.holdout import pooled_evidence
from fedsynth.federation.statement import statement_of
from fedsynth.queries.predictions import Predictions
from fedsynth.report.charts import exactly
from fedsynth.report.release_page import release_page
from fedsynth.report.uses import pooled_uses
from fedsynth.site import messages
from fedsynth.site.folder import SiteFolder
from fedsynth.site.scoring import verdict_in
from fedsynth.site.snapshot import Snapshot
from fedsynth.tables.streams import to_bytes

OPEN = {f"site{k}": {"budget": {"epsilon": "off"}} for k in (1, 2, 3)}
CONFUSION = np.array([[500.0, 300, 150, 50], [60, 100, 140, 200]])


def part_of(run, site, part):
    return Snapshot.open(SiteFolder(site).snapshot(run.record.id), site).parts[part].table.to_pandas().astype(str)


def covered(estimate, counts, sigma):
    rng, exact = np.random.default_rng(0), estimate(counts, 0).value
    intervals = [estimate(counts + rng.normal(0, sigma, counts.shape), sigma) for _ in range(400)]
    return np.mean([interval.low <= exact <= interval.high for interval in intervals])


@pytest.mark.parametrize("tables", [1, 10, 66])
@pytest.mark.parametrize("gap", [0, 0.01, 0.1])
def test_the_error_of_shares_is_covered_as_often_as_claimed(tables, gap):
    shares = np.tile([0.4, 0.3, 0.2, 0.1], (tables, 1))
    counts = 3000 * (shares + gap * np.array([1, -1, 1, -1]))
    assert noisy.share_error(counts, shares, 0).value == pytest.approx(gap, abs=1e-9)
    assert covered(lambda tables, sigma: noisy.share_error(tables, shares, sigma), counts, 40) >= 0.93


def test_auroc_and_guessing_are_right_and_covered_as_often_as_claimed():
    truth, bins = np.indices(CONFUSION.shape).reshape(2, -1)
    assert noisy.auroc(CONFUSION, 0).value == pytest.approx(roc_auc_score(truth, bins, sample_weight=CONFUSION.ravel()))
    assert noisy.guessing_gain(CONFUSION[:, ::3], 0, 0).value == pytest.approx((700 - 550) / 810)
    assert 0.93 <= covered(noisy.auroc, CONFUSION, 15) <= 0.98
    assert 0.93 <= covered(lambda table, sigma: noisy.guessing_gain(table, 0, sigma), CONFUSION[:, ::3], 15) <= 0.98
    with pytest.raises(NotComputable, match="too few people"):
        noisy.auroc(CONFUSION, 100)


def test_the_membership_bound_is_what_randomised_response_attains():
    assert noisy.membership_bound(np.log(3), 0) == pytest.approx(0.75 - 0.25) and noisy.membership_bound(None, 0) == 1


@pytest.mark.parametrize(
    ("low", "high", "unlinked", "heading"),
    [
        (0.005, 0.015, 0.04, "good"),
        (0.038, 0.038, 0.04, "bad"),
        (0, 0.03, 0.04, "unknown"),
        (0, 0.01, 0.011, "unknown"),
    ],
)
def test_a_table_is_called_good_for_links_only_if_it_clearly_keeps_them(low, high, unlinked, heading):
    scores = {"pair_error": Estimate(low, low, high), "pair_error_unlinked": exactly(unlinked)}
    pooled = noisy.PooledEvidence(scores | {"pair_error_by_chance": exactly(0.01)}, {"column_error": "not asked"})
    assert [name for name, uses in vars(pooled_uses(pooled)).items() if "links" in " ".join(uses)] == [heading]


def test_without_noise_the_pooled_scores_are_those_of_the_held_out_people(start_run):
    names = ["smoker", "sex"]
    columns = {"smoker": {"values": ["no", "yes"]}, "sex": PATIENT_COLUMNS["sex"]}
    settings = {"privacy": {"epsilon": "off"}, "evaluation": {"holdout": 0.3, "target": "sex"}}
    run = start_run(dealt(patients(3000, columns=names)), sites=OPEN, columns=columns, **settings)
    made = pd.DataFrame([["yes", "male"]] * 3 + [["no", "male"]] * 3 + [["no", "female"]] * 4, columns=names)
    pooled = pooled_evidence(run.federation, cells(pd.concat([made] * 50)), discover_schema(run.federation).encoding)

    real = pd.concat(part_of(run, site, "holdout") for site in OPEN)
    gaps = real.value_counts(normalize=True).sub(made.value_counts(normalize=True), fill_value=0)
    male, smoker = real.sex == "male", real.smoker == "yes"
    assert pooled.scores["pair_error"].value == pytest.approx(np.sqrt((gaps**2).mean()), abs=1e-4)
    assert pooled.scores["tstr_auroc"].value == pytest.approx(roc_auc_score(male, smoker), abs=1e-4)
    assert pooled.scores["attribute_gain"].value == pytest.approx((male == smoker).mean() - male.mean(), abs=1e-4)


def test_a_small_holdout_says_so_and_costs_no_more_than_the_run(start_run):
    run = start_run(dealt(patients(90)), columns=PATIENT_COLUMNS, evaluation={"target": "sex"})
    pooled = pooled_evidence(run.federation, cells(patients(90, 1)), discover_schema(run.federation).encoding)
    assert not pooled.scores and set(pooled.gaps.values()) == {"too few people to evaluate"}
    assert SiteFolder("site1").ledger.balance().spent.epsilon == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("names", [["cholesterol"], ["cholesterol", "sex"]])
@pytest.mark.parametrize("rows", [1, 40])
def test_a_degenerate_table_is_still_reported(start_run, names, rows):
    columns = {name: PATIENT_COLUMNS[name] for name in names}
    settings = {"privacy": {"epsilon": 100}, "evaluation": {"holdout": 0.5, "target": "cholesterol"}}
    run = start_run(dealt(patients(400, columns=columns).fillna(200), 2), columns=columns, **settings)
    made = cells(patients(rows, 1, columns).assign(cholesterol=np.nan))
    pooled = pooled_evidence(run.federation, made, discover_schema(run.federation).encoding)
    assert pooled.scores["column_error"].low > 0.3
    assert "Not good for" in release_page(statement_of(run.record.id, run.federation, []), pooled, rows)


def test_a_model_that_does_not_fit_the_encoding_is_refused(start_run):
    encoding = discover_schema(start_run(dealt(patients(90)), columns=PATIENT_COLUMNS).federation).encoding
    fitting = {"encoding": encoding, "column": 1, "groups": (0, 1, 1), "points": np.zeros((sum(encoding.sizes), 2))}
    assert Predictions(**fitting).entries == 4 and Predictions(**fitting).sensitivity == 1
    for change in ({"column": 9}, {"groups": (0, 1)}, {"points": np.zeros((3, 2))}, {"points": np.zeros(3)}):
        with pytest.raises(ValueError, match="must fit"):
            Predictions(**fitting | change)


def test_what_a_site_finds_or_fails_to_find_does_not_change_its_reply(start_run):
    columns = PATIENT_COLUMNS | {"admitted": {"type": "date", "min": "2022-01-01", "max": "2025-12-31"}}
    run = start_run(dealt(patients(6000, columns=columns), 2), columns=columns)
    encoding, fresh = discover_schema(run.federation).encoding, patients(6000, 1, columns)
    members = part_of(run, "site1", "training")
    results, words, replies = run.sites.results(run.record.id)["site1"], [], set()
    for content in (to_bytes(cells(with_copies(fresh.astype(str), members, np.random.default_rng(0)))), b"no table"):
        question = messages.AskScores(run=run.record.id, encoding=encoding, synthetic=content)
        replies |= set(run.sites.exchange(messages.serialised(question)).values())
        words.append((verdict_in(results).word, (results / "report.html").exists()))
    assert words == [("fail", True), ("undecided", False)] and "last-error.txt" in verdict_in(results).reason
    assert [json.loads(reply) for reply in replies] == [{"kind": "scores", "scores": {}}]


def test_a_sites_page_lists_all_that_left_it(start_run):
    sites = {"site1": {"share": {"metadata": "exact", "metrics": "exact"}}}
    run = start_run(dealt(patients(900), 2), sites=sites, columns=PATIENT_COLUMNS | {"diagnosis": "category"})
    shared = run.federation.site_scores(cells(patients(900, 1)), discover_schema(run.federation).encoding)
    assert list(shared) == ["site1"] and {"tvd2", "membership_risk", "alarm"} <= shared["site1"].keys()

    for site, results in run.sites.results(run.record.id).items():
        listed = (results / "report.html").read_text().partition('id="departures"')[2]
        assert listed.count("<tr class") == len(SiteFolder(site).ledger.entries(run.record.id))
        assert ("Exact scores" in listed, "Exact labels" in listed) == (site == "site1",) * 2
        assert site == "site2" or "heart attack" in listed
