"""bayes-net, and genetic's private mode. Noise has no seed, so bounds are six standard errors or more."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from labelled import AWKWARD_TABLES, linked, resumed, same_arrays, study_of, trained
from studies import dealt

from fedsynth.methods.bayes_net.recipe import FOR_COLUMNS, FOR_STRUCTURE
from fedsynth.methods.bayes_net.structure import greedy_network, groups_of_parents
from fedsynth.methods.genetic import recipe as genetic

both_methods = pytest.mark.parametrize("method", ["bayes-net", "genetic"])


@pytest.fixture
def fit(start_run):
    """The model, and the run's rho, all of which it must have spent."""

    def fitted(table, method, epsilon, sites=2):
        tables = dealt(table, sites)
        run = start_run(tables, **study_of(tables, method, epsilon))
        model, rho = trained(run), run.federation.allowance.rho
        assert run.federation.rho_left() < 1e-6 * rho
        return model, rho

    return fitted


def table_of(counts):
    a, b = (np.repeat(states.ravel(), counts.ravel()) for states in np.indices(counts.shape))
    return pd.DataFrame({"a": a, "b": b})


def scatter(errors):
    """The standard deviation of the cells, apart from what whole rows and columns share."""
    centred = errors - np.nanmean(errors, 0) - np.nanmean(errors, 1, keepdims=True) + np.nanmean(errors)
    return np.nanstd(centred) * len(errors) / (len(errors) - 1)


@pytest.mark.parametrize(("sites", "epsilon", "variance_factor"), [(1, 2, 1), (2, 6, 2)])
def test_noise_reaches_the_networks_chances_at_the_declared_scale(fit, sites, epsilon, variance_factor):
    counts = 20 + 300 * np.eye(32, dtype=int)
    model, rho = fit(table_of(counts), "bayes-net", epsilon, sites)
    chances = model.generator.links[1].chances[:, :32]
    errors = np.where(np.eye(32), np.nan, chances[np.argsort(chances.argmax(1))] * counts.sum(1) - counts)
    tables, share = 2, 1 - FOR_COLUMNS - FOR_STRUCTURE
    assert scatter(errors) == pytest.approx(math.sqrt(variance_factor * tables / (2 * share * rho)), rel=0.16)


def test_noise_reaches_the_evolved_table_at_the_declared_scale(fit):
    counts = np.full((30, 30), 40)
    model, rho = fit(table_of(counts), "genetic", 0.8)
    found = pd.crosstab(*model.generator.codes.T).to_numpy()
    assert scatter(found - counts) == pytest.approx(math.sqrt(2 / (2 * (1 - genetic.FOR_COLUMNS) * rho)), rel=0.18)


@pytest.mark.parametrize("method", ["bayes-net", {"name": "genetic", "mutation": 0.2}], ids=["bayes-net", "genetic"])
def test_a_link_is_lost_with_a_tiny_budget_and_kept_with_a_generous_one(fit, method):
    def misplaced(epsilon):
        tables = linked(), fit(linked(), method, epsilon)[0].rows()
        real, made = ((12 * table.code + table.label).value_counts(normalize=True) for table in tables)
        return real.sub(made, fill_value=0).abs().sum() / 2

    assert misplaced(20) < 0.15 and misplaced(0.005) > 0.3


def test_the_search_comes_closer_to_the_noisy_tables(fit):
    distances = fit(linked(), {"name": "genetic", "generations": 60}, 20)[0].curves["distance"]
    assert len(distances) == 60 and distances[-1] < distances[0] / 2


@both_methods
@pytest.mark.parametrize("columns", AWKWARD_TABLES.values(), ids=AWKWARD_TABLES)
def test_awkward_tables_give_a_model_that_can_be_saved(fit, method, columns):
    model, _ = fit(pd.DataFrame(columns), method, 0.1, sites=1)
    model.generator = model.generator.from_arrays(model.generator.arrays(), model.encoding.sizes)
    assert all(set(model.rows()[name]) <= set(values) for name, values in columns.items())


@both_methods
def test_a_resumed_run_gives_the_same_model(tmp_path, method):
    assert same_arrays(*resumed(tmp_path, linked(500), method, 4, seed=0))


def test_a_second_parent_does_not_repeat_the_first():
    strengths = np.array([[0, 0.95, 0.1, 0.5], [0.95, 0, 0.1, 0.48], [0.1, 0.1, 0, 0.3], [0.5, 0.48, 0.3, 0]])
    assert list(greedy_network(strengths, first=2, most_parents=2)) == [2, 3, 0, 1]
    strengths[2, :2] = strengths[:2, 2] = 0.6
    assert list(greedy_network(strengths, first=0, most_parents=2)[3]) == [0, 2]


@given(st.lists(st.tuples(st.floats(0.01, 1), st.integers(1, 30)), max_size=4), st.floats(0.1, 500))
def test_parents_have_no_more_combinations_than_the_noise_allows(parents, most):
    groups = groups_of_parents(dict(enumerate(gain for gain, _ in parents)), [size for _, size in parents], most)
    assert math.prod(groups.values()) <= max(most, 1)
    assert all(2 <= count <= parents[parent][1] for parent, count in groups.items())
    assert bool(groups) == (most >= 2 and any(size > 1 for _, size in parents))
