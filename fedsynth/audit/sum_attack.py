"""What masked sums say about a canary, once the colluding sites' shares are taken off."""

from collections.abc import Sequence

import numpy as np

from fedsynth.arrays import Floats, Words
from fedsynth.privacy.noise import NoisePlan
from fedsynth.queries.query import Rows
from fedsynth.site.messages import AskSum
from fedsynth.study.study import Privacy


class SumAttack:
    def __init__(self, question: AskSum, canary: Rows, privacy: Privacy, sites: int, colluding: int) -> None:
        self.question, query = question, question.query
        self._plan = NoisePlan.of(
            row_sensitivity=query.sensitivity, entries=query.entries, rho=question.rho, privacy=privacy, sites=sites
        )
        variance = self._plan.sigma**2 * (sites - colluding) / sites
        self._weights: Floats = privacy.rows_per_unit * query.total(canary) / variance

    def evidence(self, masked: Sequence[Words], of_colluders: Sequence[Words]) -> float:
        """The log-likelihood ratio, but for a constant."""
        return float(self._weights @ self._plan.total([*masked, *(-share for share in of_colluders)]))


def most_exposed(candidates: Rows, questions: Sequence[AskSum]) -> int:
    """The place of the row that moves the sums most, beside their noise."""

    def exposure(place: int) -> float:
        row = Rows(candidates.table.slice(place, 1))
        return sum(asked.rho * np.sum((asked.query.total(row) / asked.query.sensitivity) ** 2) for asked in questions)

    return max(range(len(candidates)), key=exposure)
