"""A candidate's fitness, from the sites' masked scores."""

from itertools import combinations

import numpy as np

from fedsynth.arrays import Floats, Integers
from fedsynth.queries.candidates import CandidateScores, Columns, cell_numbers
from fedsynth.queries.query import Measurement

MOST_PAIRS = 60


def compared_tables(columns: int, rng: np.random.Generator) -> tuple[Columns, ...]:
    """Each column, pairs of columns, and the whole row."""
    pairs = list(combinations(range(columns), 2))
    chosen = [pairs[place] for place in rng.permutation(len(pairs))[:MOST_PAIRS]]
    return (*combinations(range(columns), 1), *chosen, tuple(range(columns)))


def similarities(measured: Measurement[CandidateScores], rows: int) -> Floats:
    """The quadratic score 2 p·q - q·q of a candidate's shares q against the real ones p, as a mean over the tables.

    That is p·p less their squared distance. So it is highest where q is p, at a height that nobody is told.
    """
    query = measured.query
    own = np.mean([_overlap_with_itself(query.candidates, table) for table in query.tables], axis=0)
    return np.asarray(2 * measured.values[: query.population] / rows - own)


def shares_copied(measured: Measurement[CandidateScores], rows: int) -> Floats:
    """Of the real rows, if the sites were asked."""
    query = measured.query
    return measured.values[query.population :] / rows if query.copies else np.zeros(query.population)


def _overlap_with_itself(candidates: Integers, table: Columns) -> Floats:
    """The k-th row of a cell adds 2k - 1 to the square of its count."""
    cells, places = np.sort(cell_numbers(candidates, table)), np.arange(candidates.shape[1])
    firsts = np.maximum.accumulate(np.where(cells != np.roll(cells, 1, axis=1), places, 0), axis=1)
    return np.asarray((2 * (places - firsts) + 1).sum(1) / len(places) ** 2)
