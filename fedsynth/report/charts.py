"""The geometry of the plots that charts.html draws."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from fedsynth.evaluation.profiles import Profile
from fedsynth.evaluation.risk import Estimate

MOST_BARS = 14
COLOURS = ("#25639b", "#c2620a", "#2e7d4f", "#8a4fa3", "#b3261e", "#5b6573")


@dataclass(frozen=True)
class Point:
    """Points of one series share a colour and are joined."""

    series: str
    label: str
    x: Estimate
    y: Estimate


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: list[float]
    logarithmic: bool = False
    names: Mapping[float, str] = field(default_factory=dict)

    @classmethod
    def around(cls, title: str, estimates: Sequence[Estimate], from_zero: bool = True) -> "Axis":
        low = min(0 if from_zero else math.inf, *(e.low for e in estimates))
        high = max(low + 1e-6, *(e.high for e in estimates))
        power = 10 ** math.floor(math.log10((high - low) / 5))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 5 >= high - low)
        return cls(title, [round(step * k, 9) for k in range(math.floor(low / step), math.ceil(high / step) + 1)])

    def place(self, value: float) -> float:
        """From 0 to 1."""
        low, high, at = (math.log(v) if self.logarithmic else v for v in (self.ticks[0], self.ticks[-1], value))
        return (at - low) / (high - low) if high > low else 0.5


@dataclass(frozen=True)
class Scatter:
    x: Axis
    y: Axis
    points: Sequence[Point]

    @classmethod
    def of(cls, x: str, y: str, points: Sequence[Point]) -> "Scatter":
        return cls(Axis.around(x, [p.x for p in points]), Axis.around(y, [p.y for p in points]), points)

    @property
    def series(self) -> list[tuple[str, str, list[Point]]]:
        names = dict.fromkeys(point.series for point in self.points)
        return [
            (name, COLOURS[k % len(COLOURS)], [point for point in self.points if point.series == name])
            for k, name in enumerate(names)
        ]


def exactly(value: float) -> Estimate:
    return Estimate(value, value, value)


def bars_of(profile: Profile) -> list[tuple[str, float | None, float]]:
    """Each bar's name, real share and synthetic share. Neighbouring bins, or the rarest labels, are merged."""
    shares = np.array([profile.synthetic if profile.real is None else profile.real, profile.synthetic])
    places = np.arange(len(profile.bins))
    if profile.ordered:
        bins = sum(not name.startswith("(") for name in profile.bins)  # States such as "(missing)" come last.
        length = math.ceil(bins / MOST_BARS) or 1
        runs = [places[start : min(start + length, bins)] for start in range(0, bins, length)]
        groups = [*runs, *places[bins:, None]]
        ends = [(profile.bins[g[0]].split(" to ")[0], profile.bins[g[-1]].split(" to ")[-1]) for g in groups]
        names = [" to ".join(dict.fromkeys(pair)) for pair in ends]
    else:
        order = np.argsort(-shares.sum(0), kind="stable")
        groups = np.split(order, range(1, min(len(order), MOST_BARS)))
        names = [profile.bins[g[0]] if len(g) == 1 else f"({len(g)} more labels)" for g in groups]
    return [
        (name, None if profile.real is None else shares[0, group].sum(), shares[1, group].sum())
        for name, group in zip(names, groups, strict=True)
    ]


def heat(link: float) -> str:
    """White for no link, blue for a positive and orange for a negative one."""
    full = np.array((23, 80, 135) if link > 0 else (194, 98, 10))
    return "#{:02x}{:02x}{:02x}".format(*np.rint(255 + min(1, abs(link)) ** 0.7 * (full - 255)).astype(int))
