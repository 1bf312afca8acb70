"""A mixture of product distributions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from fedsynth.arrays import Floats, Integers
from fedsynth.models.balancing import balance
from fedsynth.models.generator import Arrays, Evidence, Impossible


@dataclass(frozen=True)
class Mixture:
    """Component k is chosen by `weights[k]`; then column j takes state s with chance `columns[j][k, s]`."""

    kind: ClassVar[str] = "mixture"
    weights: Floats
    columns: Sequence[Floats]

    def sample(self, count: int, rng: np.random.Generator, evidence: Evidence) -> Integers:
        given = self.given(evidence)
        components, codes = given.stratified(count, rng)
        order = rng.permutation(count)
        codes = codes.T[:, order].T
        balance(codes, components[order], given.weights, given.columns, rng)
        return codes

    def given(self, evidence: Evidence) -> Self:
        """The exact conditional distribution, which is again a mixture."""
        weights, columns = self.weights / self.weights.sum(), list(self.columns)
        for place, likelihood in evidence.items():
            columns[place] = columns[place] * likelihood
            weights = weights * columns[place].sum(1)
            if not weights.any():
                raise Impossible
            weights /= weights.sum()
        possible = weights > 0
        columns = [chances[possible] for chances in columns]
        return type(self)(weights[possible], [chances / chances.sum(1, keepdims=True) for chances in columns])

    def stratified(self, count: int, rng: np.random.Generator) -> tuple[Integers, Integers]:
        """Components in rising order, and codes. Each component, and each state in it, is within one of its due."""
        sizes = _apportioned(self.weights[None], np.array([count]), rng)[0]
        components = np.repeat(np.arange(len(sizes)), sizes)
        codes = np.empty((count, len(self.columns)), np.int16, order="F")
        for place, chances in enumerate(self.columns):
            states = np.tile(np.arange(chances.shape[1], dtype=np.int16), len(sizes))
            shuffled_within = np.argsort(2 * components + rng.random(count))
            codes[:, place] = np.repeat(states, _apportioned(chances, sizes, rng).ravel())[shuffled_within]
        return components, codes

    def arrays(self) -> Arrays:
        return {"weights": self.weights, "chances": np.hstack(self.columns, dtype=np.float32)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, sizes: Sequence[int]) -> Self:
        weights, chances = arrays["weights"].astype(float), arrays["chances"].astype(float)
        if weights.ndim != 1 or chances.shape != (len(weights), sum(sizes)):
            raise ValueError("the arrays do not fit the columns")
        columns = np.split(chances, np.cumsum(sizes)[:-1], axis=1)
        if not all(((array >= 0) & (array <= 1)).all() and array.any(-1).all() for array in (weights, *columns)):
            raise ValueError("the arrays do not hold probabilities")
        return cls(weights, columns)


def _apportioned(chances: Floats, totals: Integers, rng: np.random.Generator) -> Integers:
    """Each total split by its row of chances, rounded at random so that every part is right on average."""
    below = chances.cumsum(1)
    ends = below / below[:, -1:] * totals[:, None] + rng.random((len(totals), 1))
    return np.asarray(np.diff(np.minimum(ends.astype(int), totals[:, None]), prepend=0))
