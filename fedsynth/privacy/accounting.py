"""Privacy costs as Rényi curves, and their conversion to (epsilon, delta).

The conversion is that of Canonne, Kamath and Steinke (2020), Proposition 12.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from fedsynth.arrays import Floats
from fedsynth.study.record import Record
from fedsynth.study.study import Terms

# Ledgers store one number for each order, so a change here is a new ledger format.
ORDERS = 1 + np.logspace(-2, 5, 351)

# Without privacy no noise is added, but methods still weigh measurements as if by this budget.
NOMINAL_RHO = 1000.0


def _conversion(delta: float) -> Floats:
    return np.asarray(np.log1p(-1 / ORDERS) - np.log(delta * ORDERS) / (ORDERS - 1))


@dataclass(frozen=True)
class Cost:
    """A Rényi curve, which holds except with probability `threshold_delta`."""

    curve: Floats = field(default_factory=lambda: np.zeros(len(ORDERS)))
    threshold_delta: float = 0.0

    @classmethod
    def of(cls, *, rho: float, threshold_delta: float = 0.0) -> "Cost":
        return cls(rho * ORDERS, threshold_delta)

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.curve + other.curve, self.threshold_delta + other.threshold_delta)

    def __or__(self, other: "Cost") -> "Cost":
        """The cost of two computations on disjoint people."""
        return Cost(np.maximum(self.curve, other.curve), max(self.threshold_delta, other.threshold_delta))

    def within(self, limit: "Cost") -> bool:
        return bool((self.curve <= limit.curve).all()) and self.threshold_delta <= limit.threshold_delta

    def share_of(self, limit: "Cost") -> float:
        """Measured at the highest order that the limit bounds; zero if it bounds none."""
        bounded = np.isfinite(limit.curve)
        return float(self.curve[bounded][-1] / limit.curve[bounded][-1]) if bounded.any() else 0.0

    def epsilon(self, *, conversion_delta: float) -> float:
        """The epsilon that holds with a delta of `conversion_delta + threshold_delta`."""
        return max(0.0, float(np.min(self.curve + _conversion(conversion_delta)))) if self.curve.any() else 0.0

    def rho_left(self, *, epsilon: float, conversion_delta: float) -> float:
        """The largest zCDP cost that can be added before `epsilon` is passed."""
        return max(0.0, float(np.max((epsilon - _conversion(conversion_delta) - self.curve) / ORDERS)))


class Guarantee(Record):
    """An epsilon of None means that there is none."""

    epsilon: float | None
    delta: float

    def __str__(self) -> str:
        return "no guarantee" if self.epsilon is None else f"epsilon {self.epsilon:.3g}, delta {self.delta:.2g}"


@dataclass(frozen=True)
class Allowance:
    """What one run may spend on the people trained on, and again on those held out."""

    rho: float
    conversion_delta: float
    threshold_delta: float
    private: bool

    @classmethod
    def of(cls, terms: Terms) -> "Allowance":
        epsilon, delta = terms.privacy.epsilon, terms.privacy.delta
        for_thresholds = delta / 2 if terms.may_discover_labels else 0.0
        rest = delta - for_thresholds
        rho = NOMINAL_RHO if epsilon is None else Cost().rho_left(epsilon=epsilon, conversion_delta=rest)
        return cls(rho, rest, for_thresholds, private=epsilon is not None)

    def cost(self, *, rho: float, threshold_delta: float = 0.0) -> Cost:
        return Cost.of(rho=rho if self.private else math.inf, threshold_delta=threshold_delta)

    @property
    def order(self) -> float:
        """The order at which `rho` gives the run's epsilon."""
        return float(ORDERS[np.argmin(self.rho * ORDERS + _conversion(self.conversion_delta))])

    def up_to(self, *, rho: float, threshold_delta: float = 0.0) -> Cost:
        """A limit on costs. Higher orders than the run's own are left free, as DP-SGD needs."""
        return Cost(np.where(self.order >= ORDERS, self.cost(rho=rho).curve, math.inf), threshold_delta)

    @property
    def whole(self) -> Cost:
        return self.up_to(rho=self.rho, threshold_delta=self.threshold_delta)
