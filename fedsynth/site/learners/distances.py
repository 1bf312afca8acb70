"""Fed-TGAN's measure of how unlike the pool a site is, and the weight that follows from it."""

import math

import numpy as np
from scipy.spatial.distance import jensenshannon

from fedsynth.arrays import Floats, Integers, Singles
from fedsynth.models.layout import Layout
from fedsynth.queries.query import Rows
from fedsynth.site.learners.catalogue import DistanceLearner, Inputs, Similarity


def column_distances(states: Integers, layout: Layout) -> Floats:
    """Wasserstein's distance between the modes of a number, and Jensen and Shannon's between labels."""
    if not len(states):
        return np.zeros(len(layout.sizes))
    shares = np.bincount(states.ravel(), minlength=len(layout.shares)) / len(states)
    blocks = zip(*(np.split(values, layout.starts[1:]) for values in (shares, np.array(layout.shares))), strict=True)
    distances = []
    for place, (own, pooled) in enumerate(blocks):
        if modes := layout.modes.get(place):
            order = np.argsort(modes.means)
            distances.append(np.abs(np.cumsum((own - pooled)[order]))[:-1] @ np.diff(np.sort(modes.means)))
        else:
            distances.append(jensenshannon(own, pooled, base=2))
    return np.nan_to_num(distances)


def similarity_weight(states: Integers, layout: Layout, pool: Similarity) -> float:
    """The numerator of the paper's softmax. Averaging supplies its denominator."""
    totals = np.maximum(pool.mean_distances * pool.sites, 1e-9)
    unlikeness = min(1.0, float((column_distances(states, layout) / totals).mean()))
    return math.exp((1 - unlikeness) * min(1.0, len(states) / pool.rows))


class Distances:
    weight: float | None = 1.0

    def __init__(self, learner: DistanceLearner, rows: Rows, kept: Singles | None) -> None:
        self._distances = column_distances(
            learner.pooled.encode(rows.table, np.random.default_rng(0))[0], learner.pooled
        )

    def step(self, inputs: Inputs) -> tuple[Singles, float]:
        return self._distances.astype(np.float32), 0.0

    def kept(self) -> Singles:
        return np.zeros(0, np.float32)
