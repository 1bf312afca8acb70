"""The sums of products against brute force, and their sensitivity whatever the parameters."""

from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from fedsynth.queries.catalogue import AnyQuery
from fedsynth.queries.products import CHUNK_ROWS, PairProducts, TripleProducts
from fedsynth.queries.query import Rows
from fedsynth.tables.categories import CategoryCoding
from fedsynth.tables.cells import as_cells
from fedsynth.tables.encoding import Encoding

ENCODING = Encoding(columns=tuple(CategoryCoding(name=name, labels=("x", "y")) for name in "abcd"))
WIDTHS = (2, 0, 1, 3)
BOTH = pytest.mark.parametrize("kind", [PairProducts, TripleProducts])


def query_of(kind, rng, scale=1.0, **changes):
    fields = {"features": tuple(scale * rng.uniform(-1, 1, (3, width)) for width in WIDTHS)}
    if kind is PairProducts:
        fields["weights"] = np.triu(rng.uniform(0.1, 3, (5, 5)), 1)
        fields["weights"][0, 2] = 0
    return kind(encoding=ENCODING, **{**fields, **changes})


def rows_of(codes):
    texts = np.array(["x", "y", ""])[np.reshape(codes, (-1, 4)).astype(int)]
    return Rows(as_cells(pa.table([pa.array(column.tolist(), pa.string()) for column in texts.T], list("abcd"))))


def products_of(query, row):
    features = [(column, value) for column, state in enumerate(row) for value in query.features[column][state]]
    products = []
    for factors in combinations([*features, (4, 1.0)], query.order):
        columns, values = zip(*factors, strict=True)
        weight = query.weights[columns] if query.order == 2 else len(set(columns)) == 3
        if weight:
            products.append(weight * np.prod(values))
    return np.array(products)


@BOTH
def test_the_total_is_the_sum_of_each_rows_clipped_products(kind):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 3, (CHUNK_ROWS + 7, 4))
    query = query_of(kind, rng).clipping(codes, 0.5)
    whole = np.array([products_of(query, row) for row in codes])
    lengths = np.linalg.norm(whole, axis=1)
    assert query.lengths(codes) == pytest.approx(lengths)
    assert (lengths > query.clip).mean() == pytest.approx(0.5, abs=0.05)
    total = query.total(rows_of(codes))
    assert total == pytest.approx(np.minimum(1, query.clip / lengths) @ whole)
    assert total + query.clipped_off(codes) == pytest.approx(whole.sum(0))


@BOTH
@given(
    seed=st.integers(0, 99),
    scale=st.sampled_from([0, 1e-200, 1e-3, 1, 1e4]),
    clip=st.sampled_from([1e-6, 1, 1e9]),
    others=st.integers(0, 5),
)
def test_one_more_row_moves_the_total_by_no_more_than_the_sensitivity(kind, seed, scale, clip, others):
    rng = np.random.default_rng(seed)
    query, codes = query_of(kind, rng, scale, clip=clip), rng.integers(0, 3, (others + 1, 4))
    change = query.total(rows_of(codes)) - query.total(rows_of(codes[1:]))
    assert change.shape == (query.entries,)
    assert np.linalg.norm(change) <= query.sensitivity * (1 + 1e-9)


@BOTH
def test_a_query_survives_its_message(kind):
    query, rows = query_of(kind, np.random.default_rng(0)), rows_of([[0, 1, 2, 0]])
    received = TypeAdapter(AnyQuery).validate_json(query.model_dump_json())
    assert (received.total(rows) == query.total(rows)).all()


@BOTH
@pytest.mark.parametrize(
    "change",
    [
        {"clip": 0},
        {"clip": float("inf")},
        {"features": (np.ones((3, 1)),) * 3},
        {"features": (np.ones((2, 1)),) * 4},
        {"features": (np.ones(3),) * 4},
        {"features": (np.ones((3, 1, 1)),) * 4},
        {"features": (np.ones((3, 0)),) * 4},
        {"features": (np.ones((3, 600)),) * 4},
        {"features": (np.full((3, 1), np.nan),) * 4},
        {"features": (np.full((3, 1), 1e9),) * 4},
        {"weights": np.ones((5, 5))},
        {"weights": np.zeros((5, 5))},
        {"weights": np.triu(np.ones((4, 4)), 1)},
        {"weights": -np.triu(np.ones((5, 5)), 1)},
        {"weights": 1e9 * np.triu(np.ones((5, 5)), 1)},
    ],
)
def test_bad_parameters_are_refused_before_any_row_is_read(kind, change):
    with pytest.raises(ValidationError):
        query_of(kind, np.random.default_rng(0), **change)
