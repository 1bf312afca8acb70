"""The genetic algorithm as the sites score it, without privacy."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from labelled import linked, resumed, same_arrays, study_of, trained

from fedsynth.errors import Refusal
from fedsynth.methods.catalogue import chosen_method
from fedsynth.methods.genetic.breeding import crossed
from fedsynth.methods.genetic.fitness import shares_copied, similarities
from fedsynth.queries.candidates import CODE, CandidateScores
from fedsynth.queries.query import Measurement, Rows
from fedsynth.study.study import Terms
from fedsynth.tables.categories import CategoryCoding
from fedsynth.tables.cells import as_cells
from fedsynth.tables.encoding import Encoding

ENCODING = Encoding(columns=tuple(CategoryCoding(name=name, labels=("0", "1")) for name in "ab"))
TABLES = ((0,), (1, 0))
CANDIDATES = arrays(CODE, (3, 4, 2), elements=st.integers(0, 2))
REAL = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1, max_size=6)
SECRET = pd.DataFrame([[0, 0, 1, 1], [0, 0, 1, 1], [1, 0, 0, 1], [1, 1, 0, 0], [0, 1, 1, 1], [1, 1, 1, 0]]).add_prefix(
    "c"
)


def query_of(candidates, **changes):
    fields = {"population": len(candidates), "codes": candidates.tobytes(), "tables": TABLES, "copies": True}
    return CandidateScores(encoding=ENCODING, **fields | changes)


def total(query, real):
    """A 2 is no label, and so is the state "missing"."""
    columns = [pa.array([str(row[place]) for row in real], pa.string()) for place in range(2)]
    return query.total(Rows(as_cells(pa.table(columns, ["a", "b"]))))


@given(candidates=CANDIDATES, real=REAL)
def test_a_row_adds_its_own_vector_within_the_sensitivity(candidates, real):
    query = query_of(candidates)
    alone = total(query, real[:1])
    assert total(query, real) == pytest.approx(alone + total(query, real[1:]))
    assert alone.shape == (query.entries,) and np.linalg.norm(alone) <= query.sensitivity


@given(candidates=CANDIDATES, real=REAL)
def test_similarity_falls_with_the_squared_distance_and_copies_are_counted(candidates, real):
    def shares(rows):
        joint = np.histogram2d(*np.transpose(rows), bins=[range(4)] * 2)[0] / len(rows)
        return np.r_[joint.sum(1), joint.ravel()]

    query, p = query_of(candidates), shares(real)
    measured = Measurement(query, total(query, real), 0)
    expected = [(p @ p - ((p - shares(rows)) ** 2).sum()) / len(TABLES) for rows in candidates]
    assert similarities(measured, len(real)) == pytest.approx(expected)
    copied = [np.mean([list(row) in rows for row in real]) for rows in candidates.tolist()]
    assert shares_copied(measured, len(real)) == pytest.approx(copied)


@pytest.mark.parametrize(
    "changes", [{"population": 2}, {"tables": ((2,),)}, {"codes": b"\3\0" * 6}, {"codes": b"\xff" * 12}]
)
def test_candidates_that_do_not_fit_are_refused_when_built(changes):
    with pytest.raises(ValueError, match="the encoding"):
        query_of(np.zeros((3, 1, 2), CODE), **changes)


def test_crossover_passes_on_whole_rows_of_two_parents():
    parents, rng = np.arange(2 * 200).reshape(2, 200, 1).repeat(3, axis=2), np.random.default_rng(0)
    children = crossed(parents, 1, rng)
    assert (children % 200 == parents % 200).all() and (children == children[..., :1]).all()
    assert 0.4 < (children != parents).mean() < 0.6
    assert (crossed(parents, 0, rng) == parents).all()


@pytest.fixture
def evolve(start_run):
    def evolved(**options):
        tables = {"first": SECRET[:3], "second": SECRET[3:]}
        method = {"name": "genetic", "generations": 25, "population": 100, **options}
        return trained(start_run(tables, **study_of(tables, method, "off")))

    return evolved


def test_exact_scores_rebuild_the_rows_of_both_sites(evolve):
    model = evolve(crossover=0.5)
    assert sorted(model.generator.codes.tolist()) == sorted(SECRET.to_numpy().tolist())
    assert (np.diff(model.curves["similarity"]) >= 0).all()


def test_the_risk_objective_keeps_real_rows_out(evolve):
    model = evolve(risk=1)
    assert not set(map(tuple, model.generator.codes)) & set(map(tuple, SECRET.to_numpy()))
    assert model.curves["copied"][-1] == pytest.approx(0, abs=1e-3)


def test_a_resumed_run_breeds_from_the_journalled_candidates(tmp_path):
    assert same_arrays(*resumed(tmp_path, linked(30), {"name": "genetic", "generations": 3}, "off", seed=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"risk": 1}, "With these options"), ({"crossover": 0.5}, "With these options"), ({"mutation": 2}, "mutation")],
)
def test_options_that_a_private_run_cannot_honour_are_refused(options, message):
    with pytest.raises(Refusal, match=message):
        chosen_method(Terms(method={"name": "genetic", **options}))
