"""How much better an attack does on the people trained on than on those held out."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from scipy.stats import hypergeom

from fedsynth.arrays import Flags
from fedsynth.evaluation.comparison import NotComputable

FEWEST_PEOPLE = 10


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Attack:
    """`risk` is the share of the control's failures that become successes for the people trained on.

    `chance` is the probability of so large an excess if the synthetic table knew nothing of who was trained on.
    """

    members: Estimate
    control: Estimate
    risk: Estimate
    chance: float


def wilson(hits: Flags, tries: int = 1) -> Estimate:
    """The share of hits. The interval is widened for the best of `tries` attempts."""
    count, share, z = len(hits), float(np.mean(hits)), NormalDist().inv_cdf(1 - 0.025 / tries)
    middle, margin = share + z**2 / (2 * count), z * math.sqrt(share * (1 - share) / count + (z / (2 * count)) ** 2)
    low, high = ((middle + side * margin) / (1 + z**2 / count) for side in (-1, 1))
    return Estimate(share, low if share else 0.0, high if share < 1 else 1.0)


def compared(members: Flags, control: Flags, tries: int = 1) -> Attack:
    """Fisher's one-sided test, which is exact because a coin decides who is held out."""
    if min(len(members), len(control)) < FEWEST_PEOPLE:
        raise NotComputable("it applies to too few people")
    hits, everyone = int(members.sum()), len(members) + len(control)
    chance = hypergeom.sf(hits - 1, everyone, hits + control.sum(), len(members))
    risk = _excess(wilson(~members, tries), wilson(~control, tries))
    return Attack(wilson(members, tries), wilson(control, tries), risk, min(1.0, tries * float(chance)))


def clipped(value: float, low: float, high: float) -> Estimate:
    return Estimate(*np.clip([value, low, high], 0, 1).tolist())


def _excess(misses: Estimate, control: Estimate) -> Estimate:
    """One less the ratio of two rates of failure, with Zou and Donner's (2008) interval from their own."""
    if not control.value:
        raise NotComputable("it succeeds on every held-out person too")
    if not misses.value:
        return clipped(1, 1 - misses.high / control.low, 1)
    ratio = misses.value / control.value
    up = math.hypot(math.log(misses.high / misses.value), math.log(control.value / control.low))
    down = math.hypot(math.log(misses.value / misses.low), math.log(control.high / control.value))
    return clipped(1 - ratio, 1 - ratio * math.exp(up), 1 - ratio * math.exp(-down))
