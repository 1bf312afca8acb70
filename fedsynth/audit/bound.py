"""From an attack's scores to a lower bound on epsilon.

A score is a weighted sum of many noisy numbers, and so Gaussian. If its means with and without one person lie
mu standard deviations apart, the run is no more private than a Gaussian mechanism of that mu.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtr
from scipy.stats import nct

# Scores without any noise would lie infinitely far apart.
WIDEST_SEPARATION = 1000.0


def separation(present: Sequence[float], absent: Sequence[float]) -> float:
    """How many standard deviations lie between the means of two equally long lists."""
    gap, spread = np.mean(present) - np.mean(absent), math.sqrt((np.var(present, ddof=1) + np.var(absent, ddof=1)) / 2)
    return float(gap / max(spread, abs(gap) / WIDEST_SEPARATION)) if gap else 0.0


def least_separation(seen: float, trials: int, confidence: float) -> float:
    """The exact lower confidence limit, from the noncentral t distribution."""
    root = math.sqrt(trials / 2)

    def excess(true: float) -> float:
        return float(np.nan_to_num(nct.sf(seen * root, 2 * trials - 2, true * root)) - (1 - confidence))

    return float(brentq(excess, 0, seen)) if seen > 0 and excess(0) < 0 < excess(seen) else 0.0


def gaussian_epsilon(*, mu: float, delta: float) -> float:
    """The exact epsilon of a Gaussian mechanism whose sensitivity is mu standard deviations."""

    def excess(epsilon: float) -> float:
        return float(ndtr(mu / 2 - epsilon / mu) - math.exp(epsilon + log_ndtr(-mu / 2 - epsilon / mu)) - delta)

    return float(brentq(excess, 0, mu * (mu / 2 + 12))) if mu > 0 and excess(0) > 0 else 0.0
