"""Fitting a mixture of equally likely products by gradient descent, with a pull toward high entropy."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Protocol

import numpy as np

from fedsynth.arrays import Floats, Singles
from fedsynth.models.mixture import Mixture
from fedsynth.models.strong_links import strong_links

INITIAL_SPREAD = 0.5
# Keeps every chance within reach of the optimiser, and products of chances clear of denormal numbers.
LOWEST_LOGIT = -16.0
MOMENTUM, MEMORY = 0.9, 0.99


class Loss(Protocol):
    def gradient(self, chances: Singles) -> Singles:
        """By the chances, which have a row for each state of each column and a column for each component."""


class MixtureFit:
    """Adam on the logits. It minimises the losses plus `pull` times the mixture's total correlation.

    Total correlation is the sum of the columns' entropies less the entropy of a whole row, so the pull
    removes every link that no loss asks for, and leaves the columns' own shares alone. It spares the
    links that were strong at the last restart.
    """

    def __init__(self, shares: Sequence[Floats], components: int, pull: float, rng: np.random.Generator) -> None:
        self._pull, self._rng = pull, rng
        self._blocks = [slice(*ends) for ends in pairwise(np.cumsum([0, *map(len, shares)]))]
        logits = np.log(np.concatenate(shares))[:, None]
        self._logits = (logits + rng.normal(0, INITIAL_SPREAD, (len(logits), components))).astype(np.float32)
        self._normalise()
        self.restart()

    def restart(self) -> None:
        """Call when the losses change: past gradients then mean nothing."""
        self._steps = 0
        self._mean, self._square = np.zeros_like(self._logits), np.zeros_like(self._logits)
        self._strong_links = strong_links(self.chances, self._blocks)

    def mixture(self) -> Mixture:
        components = self.chances.shape[1]
        columns = [self.chances[block].T.astype(float) for block in self._blocks]
        return Mixture(np.full(components, 1 / components), columns)

    def step(self, losses: Sequence[Loss], rate: float) -> None:
        gradient = self.total_correlation_gradient()
        for link in self._strong_links:
            link.relieve(gradient, self.chances)
        gradient *= self._pull
        for loss in losses:
            gradient += loss.gradient(self.chances)
        gradient *= self.chances
        for block in self._blocks:
            gradient[block] -= self.chances[block] * gradient[block].sum(0)

        self._steps += 1
        self._mean += (1 - MOMENTUM) * (gradient - self._mean)
        self._square += (1 - MEMORY) * (gradient**2 - self._square)
        unbiased = (1 - MEMORY**self._steps) ** 0.5 / (1 - MOMENTUM**self._steps)
        self._logits -= rate * unbiased * self._mean / (np.sqrt(self._square) + 1e-8)
        self._normalise()

    def total_correlation_gradient(self) -> Singles:
        """An estimate, up to a constant in each column of each component.

        Total correlation is what each column tells about the component, summed, less what a whole row tells.
        The first part is exact. The second comes from one row drawn from each component.
        """
        components = self.chances.shape[1]
        rows = self._one_row_each()
        surprise = rows.T @ self._logits
        surprise -= surprise.max(1, keepdims=True)
        np.maximum(surprise, 2 * LOWEST_LOGIT, out=surprise)
        posterior = np.exp(surprise)
        totals = posterior.sum(1, keepdims=True)
        posterior /= totals
        surprise -= np.log(totals)
        # Taking off each component's mean changes little but the variance.
        surprise -= np.einsum("rk,rk->k", posterior, surprise) / posterior.sum(0)
        surprise *= posterior
        by_column = self._logits - np.log(self.chances.mean(1, keepdims=True))
        return np.asarray((by_column - rows @ surprise / self.chances) / components)

    def _one_row_each(self) -> Singles:
        """As indicators, laid out like the chances."""
        rows = np.zeros_like(self.chances)
        components = np.arange(rows.shape[1])
        for block in self._blocks:
            below = self.chances[block][:-1].cumsum(0) < self._rng.random(len(components), np.float32)
            rows[block][below.sum(0), components] = 1
        return rows

    def _normalise(self) -> None:
        np.maximum(self._logits, LOWEST_LOGIT, out=self._logits)
        self.chances: Singles = np.exp(self._logits)
        for block in self._blocks:
            totals = self.chances[block].sum(0)
            self.chances[block] /= totals
            self._logits[block] -= np.log(totals)
