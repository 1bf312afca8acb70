"""Rows drawn ahead from a model that cannot be stored as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from fedsynth.arrays import Integers
from fedsynth.models.generator import Arrays, Evidence, Impossible


@dataclass(frozen=True)
class Pool:
    kind: ClassVar[str] = "pool"
    codes: Integers

    def sample(self, count: int, rng: np.random.Generator, evidence: Evidence) -> Integers:
        weights = np.ones(len(self.codes))
        for place, likelihood in evidence.items():
            weights *= likelihood[self.codes[:, place]]
        if not weights.any():
            raise Impossible
        repeating = bool(evidence) or count > len(weights)
        return self.codes[rng.choice(len(weights), count, replace=repeating, p=weights / weights.sum())]

    def arrays(self) -> Arrays:
        return {"codes": self.codes}

    @classmethod
    def from_arrays(cls, arrays: Arrays, sizes: Sequence[int]) -> Self:
        codes = arrays["codes"].astype(np.int16)
        if codes.shape[1:] != (len(sizes),) or not len(codes) or not ((codes >= 0) & (codes < sizes)).all():
            raise ValueError("the arrays do not fit the columns")
        return cls(codes)
