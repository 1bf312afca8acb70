"""No cell can make a sum fail, and no row can move it by more than its sensitivity."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedsynth.queries.query import Rows
from fedsynth.queries.schema import CellKinds, DecimalPlaces, Grid, Histograms, VocabularyCounts
from fedsynth.queries.tallies import ColumnCounts, GroupedCounts, RowCount
from fedsynth.tables.categories import CategoryCoding
from fedsynth.tables.cells import as_cells
from fedsynth.tables.dates import DateScale
from fedsynth.tables.encoding import Encoding
from fedsynth.tables.kinds import Kind, kinds_of
from fedsynth.tables.numbers import NumberScale
from fedsynth.tables.quantities import QuantityCoding

AWKWARD = ["", "NA", "+5", "-0", "1e999", "-1e999", "1e-999", "inf", "9" * 400, ".5", "5.", "٣", "2021-02-30"]
CELLS = st.sampled_from([*AWKWARD, "0000-00-00", "9999-12-31", "yes"]) | st.text(max_size=5) | st.floats().map(str)
ENCODING = Encoding(
    columns=(
        CategoryCoding(name="a", labels=("yes", "5"), other=True),
        QuantityCoding(name="b", scale=NumberScale(), edges=(0, 1, 9), weights=(1, 1), cuts=(0, 1, 2)),
    )
)
GRIDS = [("a", DateScale()), ("b", NumberScale(decimals=12))]
QUERIES = [
    RowCount(),
    CellKinds(columns=("a", "b")),
    DecimalPlaces(columns=("a", "b")),
    VocabularyCounts(columns=("a", "b"), words=("yes", "no")),
    Histograms(grids=tuple(Grid(column=name, scale=scale, edges=scale.survey_edges()) for name, scale in GRIDS)),
    ColumnCounts(encoding=ENCODING, weights=(0.5, 3)),
    GroupedCounts(encoding=ENCODING, groups=((0, 1, 1, 0), (0, 1, 2)), tables=((0,), (0, 1))),
]


def rows_of(cells):
    columns = [pa.array([row[place] for row in cells], pa.string()) for place in range(2)]
    return Rows(as_cells(pa.table(columns, ["a", "b"])))


@pytest.mark.parametrize("query", QUERIES, ids=lambda query: query.kind)
@given(others=st.lists(st.tuples(CELLS, CELLS), max_size=6), added=st.tuples(CELLS, CELLS))
def test_one_more_row_moves_a_tally_by_exactly_its_sensitivity(query, others, added):
    change = query.total(rows_of([added, *others])) - query.total(rows_of(others))
    assert change.shape == (query.entries,)
    assert np.linalg.norm(change) == pytest.approx(query.sensitivity)


def test_each_cell_is_classed_on_its_own():
    expected = {
        Kind.INTEGER: ["7", "-3", "+5", "1.0", "0", "1e3"],
        Kind.DECIMAL: ["0.5", ".5", "-2.25"],
        Kind.DATE: ["2020-02-29", "1066-10-14", "2020-01-01T10:30:00"],
        Kind.TEXT: ["007", "V57", "2021-02-30", "inf"],
        Kind.BLANK: ["", "NA", "?"],
    }
    for kind, texts in expected.items():
        assert kinds_of(pa.array(texts)).tolist() == [kind] * len(texts)
