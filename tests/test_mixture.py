"""Conditioning and drawing against the full table of a tiny mixture, and gradients against finite differences."""

from itertools import combinations

import numpy as np
import pytest

from fedsynth.models.generator import Impossible
from fedsynth.models.mixture import Mixture
from fedsynth.models.mixture_fit import MixtureFit
from fedsynth.models.moment_losses import RIDGE, LinkPrior, PairLoss, ShareLoss, TripleLoss
from fedsynth.models.strong_links import SHARPENING, strong_links

SIZES = (3, 2, 4, 3)


def random_mixture(sizes=SIZES, components=5):
    rng = np.random.default_rng(0)
    return Mixture(rng.dirichlet(np.ones(components)), [rng.dirichlet(np.ones(size), components) for size in sizes])


def joint(weights, columns):
    table = weights
    for chances in columns:
        table = np.einsum("k...,ks->k...s", table, chances)
    return table.sum(0)


def shares_of(codes, sizes):
    return np.bincount(np.ravel_multi_index(codes.T, sizes), minlength=np.prod(sizes)).reshape(sizes) / len(codes)


def test_conditioning_is_bayes_rule():
    mixture, evidence = random_mixture(), {0: np.array([0, 1e-9, 3e-9]), 2: np.array([0.5, 0, 0, 1])}
    wanted = joint(mixture.weights, mixture.columns) * evidence[0][:, None, None, None] * evidence[2][:, None]
    given = mixture.given(evidence)
    assert joint(given.weights, given.columns) == pytest.approx(wanted / wanted.sum())
    with pytest.raises(Impossible):
        mixture.given({1: np.zeros(2)})


@pytest.mark.parametrize(("count", "draws"), [(1, 3000), (300, 60), (100_000, 1)])
def test_draws_of_any_size_follow_the_conditional_distribution(count, draws):
    mixture, evidence, rng = random_mixture(), {2: np.array([0.5, 0, 0.01, 1])}, np.random.default_rng(1)
    given = mixture.given(evidence)
    found = shares_of(np.vstack([mixture.sample(count, rng, evidence) for _ in range(draws)]), SIZES)
    assert not found[:, :, 1].any()
    assert np.abs(found - joint(given.weights, given.columns)).sum() / 2 < 3.5 / (count * draws) ** 0.5


def test_the_first_rows_of_a_draw_are_a_fair_sample():
    mixture = Mixture(np.array([0.5, 0.5]), [np.eye(2)] * 3)
    assert mixture.sample(10_000, np.random.default_rng(0), {})[:1000].mean() == pytest.approx(0.5, abs=0.05)


def test_a_balanced_draw_has_closer_three_column_tables_than_a_stratified_one():
    sizes, rng = (6,) * 5, np.random.default_rng(1)
    mixture = random_mixture(sizes, components=500)
    wanted = joint(mixture.weights, mixture.columns)

    def error(codes):
        return sum(np.abs((shares_of(codes, sizes) - wanted).sum(axes)).sum() for axes in combinations(range(5), 2))

    assert error(mixture.sample(5000, rng, {})) < 0.6 * error(mixture.stratified(5000, rng)[1])


def test_a_component_without_any_state_is_refused():
    with pytest.raises(ValueError, match="probabilities"):
        Mixture.from_arrays({"weights": np.ones(1), "chances": np.array([[1.0, 0, 0, 0]])}, [2, 2])


def slope(function, point, direction):
    return (function(point + 1e-5 * direction) - function(point - 1e-5 * direction)) / 2e-5


@pytest.fixture
def point():
    """Chances, and a direction that leaves each column's sum and each state's mean over components alone."""
    rng = np.random.default_rng(2)
    blocks = [rng.normal(size=(size, 5)) for size in SIZES]
    direction = np.vstack([block - block.mean(0) for block in blocks])
    return np.hstack(random_mixture().columns).T, direction - direction.mean(1, keepdims=True)


def test_the_gradients_of_the_losses(point):
    (chances, direction), rng = point, np.random.default_rng(3)
    owners = np.array([0, 0, 1, 2, 2, 3])
    features = rng.normal(size=(sum(SIZES), 6)) * (np.repeat(range(4), SIZES)[:, None] == owners)
    apart = owners[:, None] != owners
    with_constant = np.c_[features, np.full(sum(SIZES), 1 / 4)]
    sent = np.pad(apart, (0, 1), constant_values=True) & ~np.eye(7, dtype=bool)
    distinct = apart[:, :, None] & apart[:, None] & apart
    prior = LinkPrior(owners, rng.uniform(0.5, 1, 6))

    def pairs(chances):
        embedded = with_constant.T @ chances
        within = features.T @ (chances.mean(1, keepdims=True) * features)
        covariance = np.where(apart, np.cov(embedded[:-1], bias=True), within)
        links = np.linalg.inv(covariance + RIDGE * np.eye(6)) * (1 + RIDGE) ** 2
        return (
            (3 * (embedded @ embedded.T / 5 - 0.1) ** 2)[sent].sum() + (links**2 / prior.variances)[apart].sum()
        ) / 4

    def triples(chances):
        embedded = features.T @ chances
        return (3 * (np.einsum("ak,bk,ck->abc", *[embedded] * 3) / 5 - 0.1) ** 2)[distinct].sum() / 12

    def shares(chances):
        return (3 * (chances.mean(1) - 0.1) ** 2).sum() / 2

    for function, loss, along in [
        (pairs, PairLoss(with_constant, prior, np.full((7, 7), 0.1), 3.0 * sent), direction),
        (triples, TripleLoss(features, np.full((6, 6, 6), 0.1), 3.0 * distinct), direction),
        (shares, ShareLoss(np.full(len(chances), 0.1), np.full(len(chances), 3.0)), chances),
    ]:
        assert (loss.gradient(chances) * along).sum() == pytest.approx(slope(function, chances, along), rel=1e-3)


def test_the_estimated_gradient_of_total_correlation_is_right_on_average():
    rng = np.random.default_rng(4)
    fit = MixtureFit([np.full(size, 1 / size) for size in SIZES], components=64, pull=1, rng=rng)
    # Lean every column the same way in half of the components, so that the columns are linked.
    leaning = np.concatenate([np.linspace(-1, 1, size) for size in SIZES])[:, None] * np.repeat([-1, 1], 32)

    class Lean:
        def gradient(self, chances):
            return 100 * leaning

    for _ in range(5):
        fit.step([Lean()], rate=0.2)

    def total_correlation(chances):
        columns = np.split(chances.T, np.cumsum(SIZES)[:-1], axis=1)
        table, means = joint(np.full(64, 1 / 64), columns), chances.mean(1)
        return (table * np.log(table)).sum() - (means * np.log(means)).sum()

    estimate = np.mean([fit.total_correlation_gradient() for _ in range(300)], 0)
    assert (estimate * leaning).sum() == pytest.approx(slope(total_correlation, fit.chances, leaning), rel=0.1)


def test_strong_links_form_a_forest_and_only_rules_are_sharpened():
    rule, loose, unlinked = (np.array([[p, 1 - p], [1 - p, p]]) for p in (0.999, 0.9, 0.5))
    blocks = [slice(first, first + 2) for first in range(0, 10, 2)]
    links = strong_links(np.vstack([rule, rule, rule, loose, unlinked]), blocks)
    assert [link.relief for link in links] == [1 + SHARPENING, 1 + SHARPENING, 1]
    assert links[-1].second == blocks[3]
