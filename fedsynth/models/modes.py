"""CTGAN's encoder of a numeric column: which Gaussian of a mixture a value is from, and where in it."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import softmax

from fedsynth.arrays import Floats, Integers
from fedsynth.study.record import Record
from fedsynth.tables.quantities import QuantityCoding

MOST_MODES, LIGHTEST_MODE, ITERATIONS = 10, 0.005, 100
# An offset of 1 stands for this many standard deviations.
REACH = 4
# In steps. A mode this narrow rounds to a single value, so point masses survive.
NARROWEST = 0.1


class Modes(Record):
    weights: Annotated[tuple[Annotated[float, Field(gt=0, le=1)], ...], Field(min_length=1, max_length=MOST_MODES)]
    means: tuple[Annotated[float, Field(ge=-1e30, le=1e30)], ...]
    deviations: tuple[Annotated[float, Field(ge=NARROWEST, le=1e30)], ...]

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        if not len(self.weights) == len(self.means) == len(self.deviations):
            raise ValueError("each mode needs a weight, a mean and a deviation")
        return self

    @classmethod
    def fitted_to(cls, coding: QuantityCoding) -> "Modes":
        """Expectation-maximisation on the column's histogram, which is a sum over all sites."""
        edges, mass = np.array(coding.edges), np.array(coding.weights) / sum(coding.weights)
        middles, spreads = (edges[:-1] + edges[1:] - 1) / 2, (np.diff(edges) ** 2 - 1) / 12
        # Starting from groups of bins gives a point mass a mode of its own.
        bins = np.repeat(np.arange(coding.ordered), np.diff(coding.cuts))
        heavy = np.add.reduceat(mass, coding.cuts[:-1]) > 2 / MOST_MODES
        groups = np.arange(coding.ordered) * (MOST_MODES - heavy.sum()) // coding.ordered
        groups = np.where(heavy, -1 - np.arange(coding.ordered), groups)[bins]
        belonging = (groups[:, None] == np.unique(groups)).astype(float)
        for _ in range(ITERATIONS):
            shares = (belonging * mass[:, None])[:, mass @ belonging > LIGHTEST_MODE]
            weights = shares.sum(0)
            means = middles @ shares / weights
            squares = (middles[:, None] - means) ** 2 + spreads[:, None]
            deviations = np.maximum(np.sqrt((shares * squares).sum(0) / weights), NARROWEST)
            belonging = softmax(np.log(weights / deviations) - squares / (2 * deviations**2), axis=1)
        return cls(weights=tuple(weights / weights.sum()), means=tuple(means), deviations=tuple(deviations))

    def encode(self, steps: Floats, rng: np.random.Generator) -> tuple[Integers, Floats]:
        """Each value's mode, drawn by its posterior, and its offset. Missing is one more mode, at offset zero."""
        means, deviations = np.array(self.means), np.array(self.deviations)
        scores = (np.nan_to_num(steps)[:, None] - means) / deviations
        modes = (np.log(self.weights / deviations) - scores**2 / 2 + rng.gumbel(size=scores.shape)).argmax(1)
        offsets = np.clip(scores[np.arange(len(steps)), modes] / REACH, -0.99, 0.99)
        return np.where(np.isnan(steps), len(means), modes), np.where(np.isnan(steps), 0, offsets)

    def steps_at(self, offsets: Floats) -> Floats:
        """For each offset, the value that it stands for in each mode."""
        return np.asarray(np.rint(self.means + REACH * offsets[:, None] * self.deviations))
