"""Trees as data: the counts that sites give for them, and the rows drawn from them."""

from itertools import product

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedsynth.errors import Refusal
from fedsynth.methods.grouping import state_groups
from fedsynth.models.chain import Chain, Link
from fedsynth.models.generator import Impossible
from fedsynth.queries.leaves import Classes, LeafCounts, LeafTable
from fedsynth.queries.query import Rows
from fedsynth.tables.categories import CategoryCoding
from fedsynth.tables.cells import as_cells
from fedsynth.tables.encoding import Encoding
from fedsynth.tables.numbers import NumberScale
from fedsynth.tables.quantities import QuantityCoding
from fedsynth.tables.trees import Tree

ENCODING = Encoding(columns=tuple(CategoryCoding(name=name, labels=("x", "y")) for name in "abc"))
BY_B = Tree.root().split([0], [1], [np.array([0, 1, 1])])
BY_B_THEN_A = BY_B.split([2], [0], [np.array([0, 1, 0])])
CHAIN = Chain(
    [
        Link(1, Tree.root(), np.array([[0.9, 0.099, 0.001]])),
        Link(0, BY_B, np.array([[0.8, 0.2, 0], [0.1, 0.5, 0.4]])),
        Link(2, BY_B_THEN_A, np.array([[0.99, 0.01, 0], [0.3, 0.7, 0], [0.5, 0.5, 0]])),
    ]
)
CLASSES = Classes(column=2, of_states=np.array([[0, 0, 0], [0, 1, 1]]))
TABLE = {"tree": BY_B_THEN_A, "leaves": np.array([1, 4]), "columns": (0, 1), "classes": CLASSES}
ROW = st.tuples(*[st.sampled_from(["x", "y", ""]) | st.text(max_size=3)] * 3)


def total(query, rows):
    columns = [pa.array([row[place] for row in rows], pa.string()) for place in range(3)]
    return query.total(Rows(as_cells(pa.table(columns, list("abc")))))


def test_rows_are_counted_in_the_line_of_their_leaf_and_class():
    query = LeafCounts(encoding=ENCODING, tables=(LeafTable(**TABLE),))
    rows = [("y", "x", "y"), ("y", "y", "x"), ("y", "", "y"), ("y", "y", ""), ("x", "y", "x")]
    assert total(query, rows).reshape(3, 6).tolist() == [[0, 1, 0, 1, 0, 0], [0, 1, 0, 0, 1, 0], [0, 2, 0, 0, 1, 1]]


@given(others=st.lists(ROW, max_size=5), added=ROW)
def test_no_row_moves_the_counts_by_more_than_the_sensitivity(others, added):
    whole = LeafTable(tree=BY_B, leaves=BY_B.leaves, columns=(2,))
    query = LeafCounts(encoding=ENCODING, tables=(LeafTable(**TABLE), whole))
    change = total(query, [added, *others]) - total(query, others)
    assert change.shape == (query.entries,)
    assert round(change @ change) in (1, round(query.sensitivity**2))


@pytest.mark.parametrize(
    "change",
    [
        {"tree": Tree(columns=np.array([0, -1]), children=np.array([0, 1, 1]))},
        {"tree": Tree(columns=np.array([0, -1]), children=np.array([1, 1, 2]))},
        {"tree": Tree(columns=np.array([0, -1]), children=np.array([1, 1]))},
        {"tree": Tree(columns=np.array([3, -1]), children=np.array([1, 1, 1]))},
        {"leaves": np.array([1, 2])},
        {"leaves": np.array([1, 9])},
        {"leaves": np.array([1])},
        {"columns": (3,)},
        {"classes": Classes(column=3, of_states=CLASSES.of_states)},
        {"classes": Classes(column=2, of_states=-CLASSES.of_states)},
    ],
)
def test_a_table_that_some_row_could_break_is_refused_when_built(change):
    with pytest.raises(ValueError, match=r"must|needs"):
        LeafCounts(encoding=ENCODING, tables=(LeafTable(**TABLE | change),))


@pytest.mark.parametrize("evidence", [{}, {1: [0, 0, 1]}, {2: [0, 1, 0]}, {0: [0, 0.2, 1], 2: [0, 1, 0]}])
def test_drawn_rows_follow_the_exact_conditional_distribution(evidence):
    exact = np.zeros((3, 3, 3))
    for a, b, c in product(range(3), repeat=3):
        by_b, by_b_then_a = min(b, 1), 0 if b == 0 else 1 + (a == 1)
        chances = (link.chances for link in CHAIN.links)
        exact[a, b, c] = next(chances)[0, b] * next(chances)[by_b, a] * next(chances)[by_b_then_a, c]
        exact[a, b, c] *= np.prod([likelihood[(a, b, c)[place]] for place, likelihood in evidence.items()])
    loaded = Chain.from_arrays(CHAIN.arrays(), ENCODING.sizes)
    codes = loaded.sample(20_000, np.random.default_rng(0), {place: np.array(e) for place, e in evidence.items()})
    found = np.bincount(np.ravel_multi_index(codes.T, exact.shape), minlength=27).reshape(exact.shape) / len(codes)
    assert not found[exact == 0].any()
    assert np.abs(found - exact / exact.sum()).max() < 0.01


def test_conditions_that_cannot_be_met_are_refused():
    only = np.eye(3)
    with pytest.raises(Impossible):
        CHAIN.sample(10, np.random.default_rng(0), {2: only[2]})
    with pytest.raises(Refusal, match="too rarely"):
        Chain(CHAIN.links[:2]).sample(10, np.random.default_rng(0), {1: only[0], 0: only[2]})


@pytest.mark.parametrize(
    "change",
    [{"order": [0, 1, 2]}, {"order": [1, 0]}, {"children0": [0, 1, 2]}, {"chances1": [[0.5, np.nan, 0]]}],
)
def test_damaged_arrays_are_refused(change):
    with pytest.raises(ValueError, match=r"fit|later node|probabilities"):
        Chain.from_arrays({**CHAIN.arrays(), **{name: np.array(a) for name, a in change.items()}}, ENCODING.sizes)


@given(weights=st.lists(st.sampled_from([0, 1, 2, 7, 1000]), min_size=2, max_size=12), most=st.integers(1, 6))
def test_groups_on_a_scale_are_neighbours_and_none_is_empty(weights, most):
    weights, cuts = np.array(weights, float), tuple(range(len(weights)))
    coding = QuantityCoding(name="x", scale=NumberScale(), edges=cuts, weights=(1,) * cuts[-1], cuts=cuts)
    groups = state_groups(coding, weights, most)
    assert set(np.diff(groups)) <= {0, 1}
    assert min(2, most, np.count_nonzero(weights)) <= groups[-1] + 1 <= most
    assert np.bincount(groups, weights).all() or not weights.any()


def test_a_heavy_label_leaves_the_other_groups_to_the_rest():
    coding = CategoryCoding(name="x", labels=tuple("abcde"))
    assert state_groups(coding, np.array([1, 1, 96, 1, 1, 0.0]), 3).tolist() == [1, 1, 0, 2, 2, 2]
