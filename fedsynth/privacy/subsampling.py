"""What steps of DP-SGD on Poisson batches cost. The Rényi bound is Opacus's."""

import math
from functools import lru_cache
from typing import Annotated

import numpy as np
from pydantic import Field

from fedsynth.privacy.accounting import ORDERS, Allowance, Cost
from fedsynth.study.record import Record
from fedsynth.study.study import Privacy

# Beyond this order the bound takes long, and is no better than the Gaussian's own.
HIGHEST_SUBSAMPLED_ORDER = 512
FRACTIONAL_ORDERS = (1.01, 1.05, 1.15, 1.3, 1.5, 1.75, 2, 2.3, 2.6, 3, 3.5, 4, 4.5)
# Opacus cuts its series off at exp(-30).
SERIES_ERROR = 1e-11


class DpSgd(Record):
    """Each step takes each row with probability `rate`, and adds noise of `multiplier` times the clip."""

    rate: Annotated[float, Field(ge=1e-7, le=1)]
    multiplier: Annotated[float, Field(ge=0.1, le=1e9)]
    steps: Annotated[int, Field(ge=1, le=100_000)]

    def cost(self, allowance: Allowance, privacy: Privacy) -> Cost:
        """A person with k rows is in a batch with probability at most 1 - (1 - rate)^k, and then counts k times."""
        if not allowance.private:
            return Cost.of(rho=math.inf)
        rows = privacy.max_rows_per_person
        step = _step_curve(1 - (1 - self.rate) ** rows, self.multiplier / rows, allowance.order)
        return Cost(self.steps * privacy.max_sites_per_person * step)

    @classmethod
    def spending(cls, *, rho: float, rate: float, steps: int, allowance: Allowance, privacy: Privacy) -> "DpSgd":
        """The least noise at which the steps cost no more than `rho`."""
        low, high, limit = 0.1, 1e9, allowance.up_to(rho=rho)
        while allowance.private and high > 1.005 * low:
            trial = cls(rate=rate, multiplier=math.sqrt(low * high), steps=steps)
            fits = trial.cost(allowance, privacy).within(limit)
            low, high = (low, trial.multiplier) if fits else (trial.multiplier, high)
        return cls(rate=rate, multiplier=high if allowance.private else low, steps=steps)


@lru_cache(maxsize=8)
def _step_curve(rate: float, multiplier: float, highest_order: float) -> np.ndarray:
    from opacus.accountants.analysis.rdp import compute_rdp  # Takes seconds to import.

    highest = math.ceil(min(highest_order, HIGHEST_SUBSAMPLED_ORDER))
    knots = np.array([*FRACTIONAL_ORDERS, *range(5, highest + 1)])
    bounds = np.array(compute_rdp(q=rate, noise_multiplier=multiplier, steps=1, orders=knots.tolist())) + SERIES_ERROR
    # (order - 1) times a Rényi curve is convex, so straight lines between the knots lie above it.
    between = np.interp(ORDERS, knots, (knots - 1) * bounds, right=math.inf) / (ORDERS - 1)
    return np.asarray(np.fmin(between, ORDERS / (2 * multiplier**2)))
