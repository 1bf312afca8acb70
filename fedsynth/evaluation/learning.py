"""Learning curves of a classifier, and what they say about synthetic data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fedsynth.evaluation.risk import Estimate


@dataclass(frozen=True)
class Curve:
    """Each score by round, where there were enough held-out people to tell."""

    way: str
    top_up: int
    rounds: int
    scores: dict[str, dict[int, Estimate]]

    @property
    def title(self) -> str:
        return f"{self.way} top-up of {self.top_up:,}" if self.top_up else self.way

    def last(self, score: str) -> Estimate | None:
        return self.scores[score].get(self.rounds)

    def effect(self, baseline: "Curve", score: str) -> str:
        """Whether it ends above the baseline by more than the two intervals allow."""
        ours, theirs = self.last(score), baseline.last(score)
        if not (ours and theirs):
            return "too few people to tell"
        gain, margin = ours.value - theirs.value, math.hypot(ours.high - ours.low, theirs.high - theirs.low) / 2
        return "helps" if gain > margin else "hurts" if gain < -margin else "no clear effect"


def answer(curves: Sequence[Curve]) -> str:
    """The first curve is that of the real data alone."""
    effects = {
        score: [curve.title for curve in curves[1:] if curve.effect(curves[0], score) == "helps"]
        for score in curves[0].scores
    }
    helping = [f"{score.replace('_', ' ')} with {' or '.join(ways)}" for score, ways in effects.items() if ways]
    if helping:
        return f"Synthetic data helps: it raises {', and '.join(helping)}."
    if not curves[0].last("accuracy"):
        return "Too few people were held out to tell whether synthetic data helps."
    return "Synthetic data does not clearly help this classifier."
