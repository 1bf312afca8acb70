from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from labelled import AWKWARD_TABLES, linked, resumed, same_arrays, study_of, trained
from scipy.stats import entropy
from studies import PATIENT_COLUMNS, dealt, patients

from fedsynth.errors import Refusal
from fedsynth.methods.cart import recipe
from fedsynth.methods.cart.splits import best_splits


@pytest.fixture
def grow(start_run):
    def grown(tables, privacy=None, **options):
        return trained(start_run(tables, **study_of(tables, {"name": "cart", **options}, "off", **privacy or {})))

    return grown


def test_exact_relations_are_kept_and_none_is_invented(grow):
    model = grow(dealt(linked()))
    made = model.rows()
    assert (made.label == 5 * made.code % 12).all() and (made.both == made.a * made.b).all()
    assert abs(made.noise.corr(made.a)) < 0.05
    assert len(model.generator.links[-1].chances) <= 4
    assert model.curves["leaves"][-1] == sum(len(link.chances) for link in model.generator.links)


def test_the_trees_depend_neither_on_the_sites_nor_on_the_size_of_a_round(grow, monkeypatch):
    table = linked(1000)
    pooled = grow({"alone": table})
    monkeypatch.setattr(recipe, "ENTRIES_OF_A_ROUND", 400)
    by_code = table.sort_values("code")
    skewed = grow({"large": by_code[:900], "small": by_code[900:997], "tiny": by_code[997:]})
    assert same_arrays(pooled, skewed) and len(skewed.curves["leaves"]) > len(pooled.curves["leaves"])


@pytest.mark.parametrize(
    ("privacy", "fewest"), [({}, 40), ({"person": "who", "max_rows_per_person": 3}, 120)], ids=["rows", "people"]
)
def test_no_leaf_is_smaller_than_asked(grow, privacy, fewest):
    table = pd.DataFrame({"a": np.arange(900) % 60, "b": np.arange(900) % 60})
    model = grow(dealt(table.assign(who=range(900)) if privacy else table), privacy, min_leaf=40)
    tree = model.generator.links[1].tree
    filled = np.bincount(tree.place_among(tree.leaves, table.to_numpy(), model.encoding.sizes))
    assert len(filled) > 3 and fewest <= filled.min() < 2 * fewest


def test_depth_and_predictors_are_limited(grow):
    shallow, narrow = (grow({"alone": linked()}, **limit) for limit in ({"max_depth": 2}, {"max_predictors": 1}))
    assert max(len(link.chances) for link in shallow.generator.links) == 4
    assert max(len(set(link.tree.columns) - {-1}) for link in narrow.generator.links) == 1


def test_numbers_and_missing_cells_keep_their_links(start_run):
    table = patients(3000)
    table.loc[table.age > 70, "cholesterol"] = None
    table.loc[:40, "age"] = None
    consent = {"site1": {"budget": {"epsilon": "off"}}}
    run = start_run({"site1": table}, sites=consent, columns=PATIENT_COLUMNS, method="cart", privacy={"epsilon": "off"})
    model, rng = trained(run), np.random.default_rng(0)
    made = model.encoding.decode(model.generator.sample(5000, rng, {}), rng, {}).to_pandas()
    assert made.age.notna().all()
    assert made.cholesterol[made.age > 74].isna().mean() > 0.97 > 0.3 > made.cholesterol[made.age < 66].isna().mean()


@given(st.lists(st.tuples(st.integers(1, 60), st.integers(1, 60)), min_size=2, max_size=6))
def test_with_two_classes_the_split_is_the_best_subset_of_labels(cells):
    counts = np.array(cells, float).T

    def disorder(right):
        return sum(part.sum() * entropy(part) for part in (counts[:, right].sum(1), counts[:, ~right].sum(1)))

    states = np.arange(len(cells))
    best = min(disorder(np.isin(states, some)) for size in states[1:] for some in combinations(states, size))
    assert disorder(best_splits(counts[None], ordered=0, fewest_rows=1).right[0]) == pytest.approx(best)


@pytest.mark.parametrize("columns", AWKWARD_TABLES.values(), ids=AWKWARD_TABLES)
def test_awkward_tables_give_a_model(grow, columns):
    made = grow({"alone": pd.DataFrame(columns)}).rows()
    assert all(set(made[name]) == set(values) for name, values in columns.items())


def test_a_resumed_run_grows_the_same_trees(tmp_path):
    assert same_arrays(*resumed(tmp_path, linked(500), "cart", "off", seed=1))


@pytest.mark.parametrize(
    ("method", "epsilon", "message"),
    [("cart", 1, "--epsilon off"), ({"name": "cart", "min_leaf": 0}, "off", "min_leaf")],
)
def test_bad_settings_are_refused(start_run, method, epsilon, message):
    tables = dealt(linked(30))
    with pytest.raises(Refusal, match=message):
        trained(start_run(tables, **study_of(tables, method, epsilon)))
