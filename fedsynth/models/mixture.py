"""A mixture of product distributions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from fedsynth.arrays import Floats, Integers
from fedsynth.models.generator import Arrays, Evidence, Impossible


@dataclass(frozen=True)
class Mixture:
    """Component k is chosen by `weights[k]`; then column j takes state s with chance `columns[j][k, s]`."""

    kind: ClassVar[str] = "mixture"
    weights: Floats
    columns: Sequence[Floats]

    def sample(self, count: int, rng: np.random.Generator, evidence: Evidence) -> Integers:
        weights, columns = self.weights, list(self.columns)
        for place, likelihood in evidence.items():
            columns[place] = columns[place] * likelihood
            weights = weights * columns[place].sum(1)
        if not weights.any():
            raise Impossible
        components = rng.choice(len(weights), count, p=weights / weights.sum())
        codes = np.empty((count, len(columns)), np.int16, order="F")
        for place, chances in enumerate(columns):
            below = chances.cumsum(1)[components]
            codes[:, place] = (below <= rng.random((count, 1)) * below[:, -1:]).sum(1)
        return codes

    def arrays(self) -> Arrays:
        return {"weights": self.weights, "chances": np.hstack(self.columns)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, sizes: Sequence[int]) -> Self:
        weights, chances = arrays["weights"].astype(float), arrays["chances"].astype(float)
        if weights.ndim != 1 or chances.shape != (len(weights), sum(sizes)):
            raise ValueError("the arrays do not fit the columns")
        if not all(((array >= 0) & (array <= 1)).all() for array in (weights, chances)):
            raise ValueError("the arrays do not hold probabilities")
        return cls(weights, np.split(chances, np.cumsum(sizes)[:-1], axis=1))
