"""A weighted draw whose weights differ from row to row."""

import numpy as np

from fedsynth.arrays import Floats, Integers


def drawn_by_row(weights: Floats, rng: np.random.Generator) -> Integers:
    below = weights.cumsum(1)
    return np.asarray((below[:, :-1] <= rng.random((len(below), 1)) * below[:, -1:]).sum(1))
