"""What several runs cost together, and whether a cap allows that."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from fedsynth.errors import CapReached, Refusal
from fedsynth.privacy.accounting import Allowance, Cost, Guarantee
from fedsynth.study.sites import Cap


@dataclass(frozen=True)
class Total:
    """Runs are stated together at the smallest of their deltas, so one run alone keeps its own figures."""

    cost: Cost
    conversion_delta: float

    @property
    def guarantee(self) -> Guarantee:
        epsilon = self.cost.epsilon(conversion_delta=self.conversion_delta)
        delta = self.conversion_delta + self.cost.threshold_delta if epsilon else 0.0
        return Guarantee(epsilon=round(epsilon, 6) if math.isfinite(epsilon) else None, delta=delta)

    def plus(self, allowance: Allowance, runs: int) -> "Total":
        more = allowance.up_to(rho=runs * allowance.rho, threshold_delta=runs * allowance.threshold_delta)
        earlier = [self.conversion_delta] if self.cost.curve.any() else []
        return Total(self.cost + more, min([*earlier, allowance.conversion_delta]))

    def is_past(self, cap: Cap) -> bool:
        total = self.guarantee
        return cap.epsilon is not None and (
            total.epsilon is None or total.epsilon > cap.epsilon or total.delta > cap.delta
        )

    def room_under(self, epsilon: float) -> float:
        rho = self.cost.rho_left(epsilon=epsilon, conversion_delta=self.conversion_delta)
        return Cost.of(rho=rho).epsilon(conversion_delta=self.conversion_delta)


def together(allowances: Sequence[Allowance]) -> Guarantee:
    return plus_all(Total(Cost(), 1e-6), allowances).guarantee


def plus_all(total: Total, allowances: Sequence[Allowance]) -> Total:
    return reduce(lambda so_far, allowance: so_far.plus(allowance, 1), allowances, total)


def enforce_cap(cap: Cap | None, after: Total, private: bool, subject: str) -> None:
    if cap is not None and cap.epsilon is None:
        return
    if not private:
        raise Refusal("It does not allow runs without privacy. To allow them, give it `budget: {epsilon: off}`.")
    if cap and after.is_past(cap):
        raise CapReached(
            f"{subject} would bring its total to {after.guarantee}, past its cap of epsilon {cap.epsilon:g}, "
            f"delta {cap.delta:g}. See `fedsynth budget`, then lower --epsilon or raise the site's `budget`."
        )
