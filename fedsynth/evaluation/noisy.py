"""Scores from noisy counts, with intervals that hold the score of the exact counts 19 times in 20."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from fedsynth.arrays import Floats
from fedsynth.evaluation.comparison import NotComputable
from fedsynth.evaluation.profiles import Links, Profile
from fedsynth.evaluation.risk import Estimate, clipped

TOO_FEW = "too few people to evaluate"
# A score divides by a noisy count of people, which must stand this many standard deviations above zero.
CLEARLY_COUNTED = 6
FEWEST_PEOPLE = 30
REDRAWS = 2000


@dataclass
class PooledEvidence:
    """All of it follows from noisy sums and the synthetic table. `gaps` says why a score is absent."""

    scores: dict[str, Estimate] = field(default_factory=dict)
    gaps: dict[str, str] = field(default_factory=dict)
    subjects: dict[str, str] = field(default_factory=dict)
    profiles: list[Profile] = field(default_factory=list)
    links: Links | None = None

    def score(self, name: str, estimate: Callable[..., Estimate], *arguments: object) -> None:
        try:
            self.scores[name] = estimate(*arguments)
        except NotComputable as reason:
            self.gaps[name] = str(reason)


def share_error(counts: Sequence[Floats], shares: Sequence[Floats], sigma: float) -> Estimate:
    """The root mean square gap between `shares` and the counted people's, over the cells of some tables.

    The sum of squared gaps is a noncentral chi-square, with mean f + s and variance 2f + 4s for a signal s.
    """
    cells, tables = sum(map(len, counts)), len(counts)
    people, people_sigma = _people_in(counts, sigma)
    # A table's true gaps add up to zero, so their mean is noise.
    counted, expected = (np.concatenate([table - table.mean() for table in side]) for side in (counts, shares))
    gaps = counted - people * expected
    noise = (cells - tables) * sigma**2
    signal = max(0.0, gaps @ gaps - noise)
    # An error in the number of people moves every share at once.
    unit = 1.96 * math.hypot(sigma, people_sigma * (counted @ gaps) / people / (np.linalg.norm(gaps) or 1))
    margin = unit * math.sqrt(4 * signal + 2 * noise + 4 * unit**2)
    ends = (signal, max(0.0, signal + 2 * unit**2 - margin), signal + 2 * unit**2 + margin)
    return Estimate(*(math.sqrt(end / cells) / people for end in ends))


def chance_error(counts: Sequence[Floats], shares: Sequence[Floats], sigma: float) -> Estimate:
    """The `share_error` of a perfect table, since the counted people are themselves a sample."""
    everything, (people, spread) = np.concatenate(shares), _people_in(counts, sigma)
    return Estimate(*np.sqrt(np.mean(everything * (1 - everything)) / (people + np.array([0, 1.96, -1.96]) * spread)))


def auroc(confusion: Floats, sigma: float) -> Estimate:
    """Of the counts of two classes (rows) in rising bins of a score (columns)."""

    def area(tables: Floats) -> Floats:
        first, second = tables[:, 0], tables[:, 1]
        return np.asarray(np.sum(second * (first.cumsum(1) - first / 2), 1) / (first.sum(1) * second.sum(1)))

    _people(confusion.sum(1).min(), sigma * math.sqrt(confusion.shape[1]))
    return _redrawn(area, confusion, sigma, lowest=0)


def guessing_gain(confusion: Floats, usual: int, sigma: float) -> Estimate:
    """How much more often the guess (column) is the truth (row) than the guess `usual` would be."""

    def gain(tables: Floats) -> Floats:
        return np.asarray((np.trace(tables, axis1=1, axis2=2) - tables[:, usual].sum(1)) / tables.sum((1, 2)))

    _people(confusion.sum(), sigma * math.sqrt(confusion.size))
    return _redrawn(gain, confusion, sigma, lowest=-1)


def accuracy(outcomes: Floats, sigma: float) -> Estimate:
    """Of each class's (row) counts of wrong and right guesses. The interval covers the choice of people too."""
    people = _people(outcomes.sum(), sigma * math.sqrt(outcomes.size))
    return _widened(_redrawn(lambda tables: tables[:, :, 1].sum(1) / tables.sum((1, 2)), outcomes, sigma, 0), people)


def balanced_accuracy(outcomes: Floats, sigma: float) -> Estimate:
    """The mean of the classes' own accuracies."""
    outcomes = outcomes[outcomes.any(1)] if outcomes.any() else outcomes  # Without noise, a class may be empty.
    _people(outcomes.sum(1).min(), sigma * math.sqrt(2))
    people = len(outcomes) ** 2 / (1 / outcomes.sum(1)).sum()
    return _widened(_redrawn(lambda tables: (tables[:, :, 1] / tables.sum(2)).mean(1), outcomes, sigma, 0), people)


def _widened(share: Estimate, people: float) -> Estimate:
    by_noise = max(share.high - share.value, share.value - share.low)
    margin = math.hypot(by_noise, 1.96 * math.sqrt((share.value * (1 - share.value) + 1 / people) / people))
    return clipped(share.value, share.value - margin, share.value + margin)


def membership_bound(epsilon: float | None, delta: float) -> float:
    """No attack's rate of true accusations exceeds its rate of false ones by more (Kairouz et al. 2015)."""
    return 1.0 if epsilon is None else delta + (1 - delta) * math.tanh(epsilon / 2)


def _people_in(counts: Sequence[Floats], sigma: float) -> tuple[float, float]:
    """Every table counts each person once. Also returns the noise of that number."""
    spread = sigma * math.sqrt(sum(map(len, counts))) / len(counts)
    return _people(sum(map(np.sum, counts)) / len(counts), spread), spread


def _people(count: float, sigma: float) -> float:
    if count < max(CLEARLY_COUNTED * sigma, FEWEST_PEOPLE):
        raise NotComputable(TOO_FEW)
    return float(count)


def _redrawn(statistic: Callable[[Floats], Floats], table: Floats, sigma: float, lowest: float) -> Estimate:
    """How far the same noise again moves the score shows how far it has moved it already."""
    spread = statistic(table + np.random.default_rng(0).normal(0, sigma, (REDRAWS, *table.shape))).std()
    return Estimate(*np.clip(statistic(table[None]) + np.array([0, -1.96, 1.96]) * spread, lowest, 1).tolist())
