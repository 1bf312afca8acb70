"""The noise that sites really add. Bounds are six standard errors or more, since noise has no seed."""

import math

import numpy as np
import opendp.prelude as dp
import pandas as pd
import pytest
from scipy import stats
from studies import dealt

from fedsynth.privacy.accounting import Allowance, Cost
from fedsynth.privacy.thresholds import Threshold
from fedsynth.queries.schema import Grid, Histograms
from fedsynth.study.study import Privacy, Terms
from fedsynth.tables.numbers import NumberScale

CELLS = 12_000
ZEROS = pd.DataFrame({"person": range(50), "x": 0})
EMPTY_CELLS = Histograms(grids=(Grid(column="x", scale=NumberScale(), edges=np.arange(CELLS + 1.0)),))


@pytest.mark.parametrize(
    ("sites", "privacy", "variance_factor"),
    [
        (1, {}, 1),
        (2, {}, 2),
        (5, {}, 5 / 4),
        (3, {"colluding_sites": 0}, 1),
        (3, {"colluding_sites": 7}, 3),
        (3, {"person": "person", "max_rows_per_person": 3, "max_sites_per_person": 2}, 36 * 3 / 2),
    ],
)
def test_the_total_carries_gaussian_noise_of_the_promised_variance(start_run, sites, privacy, variance_factor):
    rho = 0.01
    measured = start_run(dealt(ZEROS, sites), privacy=privacy).federation.sum(EMPTY_CELLS, rho=rho)
    noise, promised = measured.values[1:], math.sqrt(variance_factor / (2 * rho))

    assert promised <= measured.sigma <= 1.002 * promised
    assert noise.std() == pytest.approx(promised, rel=0.045)
    assert stats.kstest(noise / promised, "norm").pvalue > 1e-9


def test_noise_is_fresh_in_every_round(start_run):
    federation = start_run(dealt(ZEROS)).federation
    first, second = (federation.sum(EMPTY_CELLS, rho=0.001).values[1:] for _ in range(2))
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.06


def test_a_site_that_withholds_metrics_adds_noise_but_no_rows(start_run):
    table = pd.DataFrame({"x": [0] * 4000})
    withholding = {"site1": {"share": {"metrics": "none"}}}
    run = start_run(dealt(table, 2), sites=withholding, evaluation={"holdout": 0.5})
    measured = run.federation.sum(EMPTY_CELLS, rho=0.02, part="holdout")
    assert measured.values[0] == pytest.approx(1000, abs=170)
    assert measured.values[1:].std() == pytest.approx(math.sqrt(2 / 0.04), rel=0.045)


@pytest.mark.parametrize("epsilon", [0.01, 0.1, 1, 10, 100])
@pytest.mark.parametrize("delta", [1e-5, 1e-9])
def test_the_budget_agrees_with_opendps_accountant(epsilon, delta):
    rho = Allowance.of(Terms(privacy=Privacy(epsilon=epsilon, delta=delta))).rho
    dp.enable_features("contrib")
    space = dp.atom_domain(T=float, nan=False), dp.absolute_distance(T=float)
    gaussian = dp.m.make_gaussian(*space, scale=1 / math.sqrt(2 * rho))
    theirs = dp.c.make_zCDP_to_approxDP(gaussian).map(1.0).epsilon(delta)
    assert 0.995 * epsilon <= theirs <= epsilon * (1 + 1e-9)


def test_disjoint_people_cost_the_larger_part():
    small, large = Cost.of(rho=0.01, threshold_delta=1e-7), Cost.of(rho=0.02)
    assert (small | large).epsilon(conversion_delta=1e-6) == large.epsilon(conversion_delta=1e-6)
    assert (small | large).threshold_delta == 1e-7


@pytest.mark.parametrize("rho", [0.001, 0.05, 50])
def test_a_label_that_one_person_brings_passes_with_probability_under_delta(rho):
    privacy = Privacy(person="id", max_rows_per_person=3)
    threshold = Threshold.of(columns=4, rho=rho, delta=1e-6, privacy=privacy)
    support = np.arange(-100_000, 100_001)
    chances = np.exp(-(support**2) / (2 * threshold.sigma**2))
    most_rows = threshold.candidate - 1 + 3
    one_label = chances[most_rows + support >= threshold.passing].sum() / chances.sum()
    assert 4 * 3 * one_label <= 1e-6


def test_label_counts_take_the_full_sigma():
    threshold = Threshold.of(columns=2, rho=0.0004, delta=1e-6, privacy=Privacy())
    assert threshold.sigma == pytest.approx(50)
    one_sigma_short = np.full(8000, threshold.passing - 50)
    assert threshold.passed(one_sigma_short).mean() == pytest.approx(0.161, abs=0.027)
