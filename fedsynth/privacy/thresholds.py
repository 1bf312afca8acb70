"""Which labels one site may name when the set of labels is not public."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from fedsynth.arrays import Flags, Integers
from fedsynth.privacy.noise import add_noise
from fedsynth.study.study import Privacy

FEWEST_ROWS_WITHOUT_PRIVACY = 5


@dataclass(frozen=True)
class Threshold:
    """Labels held by `candidate` rows or more get noise, and pass if they then reach `passing`.

    Labels that are candidates with and without one person are a Gaussian mechanism, at cost rho. A
    label that the person makes a candidate has under `candidate + rows` rows, and all such labels
    together pass with probability at most delta. The reply is unmasked, so it takes the full sigma.
    """

    sigma: float
    candidate: int
    passing: int

    @classmethod
    def of(cls, *, columns: int, rho: float, delta: float, privacy: Privacy) -> "Threshold":
        if privacy.epsilon is None:
            return cls(0.0, FEWEST_ROWS_WITHOUT_PRIVACY, FEWEST_ROWS_WITHOUT_PRIVACY)
        sigma = privacy.rows_per_unit * math.sqrt(columns / (2 * rho))
        # Most texts of a free-text column are single; leaving them out saves drawing their noise.
        candidate = math.ceil(sigma / 8)
        # For the discrete Gaussian, P[X ≥ t + 1] ≤ P[N(0, sigma²) ≥ t] (Canonne et al. 2020, Prop. 25).
        tail = -NormalDist(0, sigma).inv_cdf(delta / (columns * privacy.rows_per_unit))
        return cls(sigma, candidate, candidate + privacy.max_rows_per_person + math.ceil(tail))

    def passed(self, counts: Integers) -> Flags:
        passed = np.asarray(counts >= self.candidate)
        if self.sigma and passed.any():
            passed[passed.copy()] = add_noise(counts[passed], scale=self.sigma) >= self.passing
        return passed
