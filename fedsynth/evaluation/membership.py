"""Telling who was trained on from how close the synthetic table comes to them."""

import math
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.stats import binom, norm, rankdata

from fedsynth.arrays import Floats
from fedsynth.evaluation.comparison import NotComputable, Sample
from fedsynth.evaluation.risk import FEWEST_PEOPLE, Attack, Estimate, clipped, compared

MOST_PEOPLE = 2000
MOST_REAL_TWINS = 40_000
# The attacker accuses these shares of all people, the most suspect first.
ACCUSED_SHARES = (0.01, 0.02, 0.04, 0.08)
# An exact match counts as this far, so that it means little where rows are crowded anyway.
SMALLEST_DISTANCE = 0.05
NEAR_COPY_RATIOS = (0.05, 0.1, 0.15, 0.25)
# Synthetic rows only stand in for held-out people, so near copies must be more than this many times as common.
STAND_IN_MARGIN = 2


class Neighbours(Protocol):
    def distances(self, rows: Sample, among: Sample, count: int, skip_own: bool = False) -> Floats:
        """To each row's `count` nearest neighbours. With `skip_own`, `among` begins with `rows`."""


@dataclass(frozen=True)
class Closeness:
    """Each row's distance to the nearest synthetic row, to the second nearest, and to the nearest other real person."""

    synthetic: Floats
    second: Floats
    real: Floats

    def __getitem__(self, rows: slice) -> "Closeness":
        return Closeness(self.synthetic[rows], self.second[rows], self.real[rows])

    @property
    def ratio(self) -> Floats:
        """Small where one synthetic row is much closer than other rows are."""
        return np.asarray((self.synthetic + SMALLEST_DISTANCE) / np.maximum((self.second + self.real) / 2, 1e-9))


class Membership:
    def __init__(self, neighbours: Neighbours, members: Sample, held_out: Sample, synthetic: Sample) -> None:
        self._distances, self._real, self._synthetic = neighbours.distances, members[:MOST_REAL_TWINS], synthetic
        members, held_out = members[:MOST_PEOPLE], held_out[:MOST_PEOPLE]
        people = members + held_out
        everyone = Closeness(*self._distances(people, synthetic, 2), *self._distances(people, people, 1, skip_own=True))
        self.members, self.held_out = everyone[: len(members)], everyone[len(members) :]

    def accusation(self) -> Attack:
        """The best of a few cut-offs, since a leak may concern few people."""
        members, control = self.members.ratio, self.held_out.ratio
        everyone = np.concatenate([members, control])
        # Where most people are alike, a cut-off would accuse them all.
        cuts = [cut for cut in np.quantile(everyone, ACCUSED_SHARES, method="lower") if cut < control.max()]
        attacks = [compared(members <= cut, control <= cut, len(ACCUSED_SHARES)) for cut in cuts or [-1]]
        return min(attacks, key=lambda attack: attack.chance)

    def ranking(self) -> Attack:
        """The AUROC with DeLong's interval. The risk is twice its excess over a half."""
        members, control = self.members.ratio, self.held_out.ratio
        ranks = rankdata(-np.concatenate([members, control]))
        wins = (ranks[: len(members)] - rankdata(-members)) / len(control)
        losses = (ranks[len(members) :] - rankdata(-control)) / len(members)
        margin = 1.96 * math.sqrt(wins.var(ddof=1) / len(members) + losses.var(ddof=1) / len(control))
        auroc = np.array([0, -margin, margin]) + wins.mean()
        by_chance = math.sqrt(ranks.var(ddof=1) / (len(members) * len(control) * len(ranks)))
        chance = float(norm.sf((wins.mean() - 0.5) / by_chance)) if by_chance else 1.0
        return Attack(clipped(*auroc), Estimate(0.5, 0.5, 0.5), clipped(*(2 * auroc - 1)), chance)

    def near_copies(self) -> Attack:
        """Needs no held-out people: the control is how often a synthetic row has such a twin in its own table."""
        made = self._synthetic[:MOST_PEOPLE]
        if len(made) < FEWEST_PEOPLE:
            raise NotComputable("too few synthetic rows")
        # More real rows are searched here, so that a stand-in that is itself a copy meets its original.
        real, distances = self._real, self._distances
        members = replace(self.members, real=distances(real[:MOST_PEOPLE], real, 1, skip_own=True)[0]).ratio
        control = Closeness(*distances(made, self._synthetic, 2, skip_own=True), *distances(made, real, 1)).ratio
        share, attacks = 1 / (1 + len(control) / (STAND_IN_MARGIN * len(members))), []
        for ratio in NEAR_COPY_RATIOS:
            hits, others = members <= ratio, control <= ratio
            if not others.all():
                chance = len(NEAR_COPY_RATIOS) * binom.sf(hits.sum() - 1, hits.sum() + others.sum(), share)
                attacks.append(replace(compared(hits, others, len(NEAR_COPY_RATIOS)), chance=min(1.0, float(chance))))
        if not attacks:
            raise NotComputable("every synthetic row has a twin in its own table")
        return min(attacks, key=lambda attack: attack.chance)
