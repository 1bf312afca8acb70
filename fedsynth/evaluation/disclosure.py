"""Attacks on single people. Each says, for every real row, whether it succeeds."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fedsynth.arrays import Flags, Integers, Words
from fedsynth.evaluation.comparison import Comparison, NotComputable, Sample
from fedsynth.evaluation.distances import some_tables
from fedsynth.evaluation.neighbours import Neighbours

TOLERANCE = 0.05
PREDICATE_COLUMNS = 3
PREDICATE_SETS = 10
NO_KEYS = "no keys are declared"


def fingerprints(cells: np.ndarray) -> Words:
    """One number for each row, the same for equal rows."""
    return np.asarray(pd.util.hash_pandas_object(pd.DataFrame(cells), index=False, categorize=False))


def copied(people: np.ndarray, synthetic: np.ndarray) -> Flags:
    return _counts_in(fingerprints(synthetic), fingerprints(people)) > 0


def rebuilt(people: np.ndarray, synthetic: np.ndarray) -> bool:
    """The same rows, each as often, and some of them a single person's."""
    same = np.array_equal(np.sort(fingerprints(people)), np.sort(fingerprints(synthetic)))
    return same and twinned(people) < 1


def twinned(people: np.ndarray) -> float:
    """The share of rows that equal another row of their own table."""
    rows = fingerprints(people)
    return float(np.mean(_counts_in(rows, rows) > 1))


def singled_out(people: Sample, synthetic: Sample) -> Flags:
    """Three values that only one synthetic row has, describe this person and no other."""
    columns, found = people.values.shape[1], np.zeros(len(people), bool)
    for table in some_tables(columns, min(PREDICATE_COLUMNS, columns), PREDICATE_SETS):
        real, made = (fingerprints(sample.values[:, table]) for sample in (people, synthetic))
        found |= (_counts_in(made, real) == 1) & (_counts_in(real, real) == 1)
    return found


def linked(comparison: Comparison, neighbours: Neighbours, people: Sample) -> Flags:
    """Two parts of a person's row, the keys and the rest or else alternate columns, lead to one synthetic row."""
    first = comparison.roles.keys or neighbours.columns[::2]
    second = [column for column in neighbours.columns if column not in first]
    if not second:
        raise NotComputable("needs two sets of columns")
    places = [neighbours.nearest(people, comparison.synthetic, columns) for columns in (first, second)]
    return np.asarray(places[0] == places[1])


def inferred(comparison: Comparison, neighbours: Neighbours, people: Sample) -> list[Flags]:
    """For each secret: the synthetic row nearest on the keys, or else on all other columns, holds the right value."""
    roles = comparison.roles
    known = roles.keys or [column for column in neighbours.columns if column not in roles.secrets]
    if not (known and roles.secrets):
        raise NotComputable("needs a secret and another column")
    guesses = comparison.synthetic.values[neighbours.nearest(people, comparison.synthetic, known)]
    hits = []
    for secret in roles.secrets:
        truth, guess, present = people.values[:, secret], guesses[:, secret], people.present(secret)
        tolerance = TOLERANCE * np.ptp(present) if comparison.variables[secret].ordered and len(present) else 0
        hits.append((np.abs(truth - guess) <= tolerance) | (np.isnan(truth) & np.isnan(guess)))
    return hits


def attributed(people: Sample, synthetic: Sample, keys: Sequence[int], secret: int) -> Flags:
    """TCAP. Among the people on whose keys all synthetic rows agree about the secret: whether they are right."""
    ends = pd.Series(synthetic.codes[:, secret]).groupby(fingerprints(synthetic.values[:, keys])).agg(["min", "max"])
    guesses = ends["min"][ends["min"] == ends["max"]].reindex(fingerprints(people.values[:, keys])).to_numpy()
    return np.asarray((guesses == people.codes[:, secret])[~np.isnan(guesses)])


def tcap(people: Sample, synthetic: Sample, keys: Sequence[int], secrets: Sequence[int]) -> dict[str, float]:
    """Means over the secrets. The baseline is a guess drawn from the secret's real distribution."""
    if not (keys and secrets):
        raise NotComputable(NO_KEYS)
    hits = [attributed(people, synthetic, keys, secret) for secret in secrets]
    shares = [np.bincount(people.codes[:, secret]) / len(people) for secret in secrets]
    return {
        "share": float(np.mean([right.mean() if len(right) else 0 for right in hits])),
        "baseline": float(np.mean([share @ share for share in shares])),
    }


def anonymity(rows: Sample, keys: Sequence[int], secrets: Sequence[int]) -> dict[str, float]:
    """Over the groups of rows with equal keys: the fewest rows, and the fewest distinct values of any secret."""
    if not keys:
        raise NotComputable(NO_KEYS)
    groups = pd.DataFrame(rows.values[:, secrets]).groupby(fingerprints(rows.values[:, keys]))
    scores = {"k_anonymity": groups.size().min(), "unique_on_keys": (groups.size() == 1).sum() / len(rows)}
    return scores | ({"l_diversity": groups.nunique(dropna=False).min().min()} if secrets else {})


def _counts_in(table: Words, wanted: Words) -> Integers:
    places = pd.factorize(np.concatenate([wanted, table]))[0]
    return np.asarray(np.bincount(places[len(wanted) :], minlength=len(wanted))[places[: len(wanted)]])
