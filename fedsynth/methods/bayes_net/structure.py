"""Which columns are whose parents. It is chosen from noisy tables, and so costs nothing more."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from fedsynth.arrays import Floats
from fedsynth.methods.marginals import PairTables

# A parent that explains less than this is not worth the cells.
WEAKEST_LINK = 0.002


def link_strengths(pairs: PairTables, shares: Sequence[Floats], rows: float) -> Floats:
    """For any two columns, phi² / (1 + phi²), which is the squared correlation if they are jointly normal.

    What noise and sampling add to phi² is taken off, and so is one standard error.
    """
    of_groups = [np.bincount(groups, part) for groups, part in zip(pairs.groups, shares, strict=True)]
    strengths = np.zeros((len(shares), len(shares)))
    for (a, b), noisy in pairs.tables.items():
        expected = np.outer(of_groups[a], of_groups[b])
        scale = expected + pairs.sigma
        by_chance = (pairs.sigma**2 + expected / rows) / scale
        excess = ((noisy - expected) ** 2 / scale - by_chance).sum() - math.sqrt(2 * (by_chance**2).sum())
        strengths[a, b] = strengths[b, a] = 1 - 1 / (1 + max(excess, 0))
    return strengths


def greedy_network(strengths: Floats, first: int, most_parents: int) -> dict[int, dict[int, float]]:
    """The columns in the order of drawing, each with its parents and what they explain of it."""
    network: dict[int, dict[int, float]] = {first: {}}
    closest = strengths[first].copy()
    while len(network) < len(strengths):
        closest[list(network)] = -1
        child = int(closest.argmax())
        network[child] = _parents(strengths, child, list(network), most_parents)
        closest = np.maximum(closest, strengths[child])
    return network


def _parents(strengths: Floats, child: int, earlier: list[int], most: int) -> dict[int, float]:
    """Each further parent counts only so far as it does not repeat those before it."""
    gains, parents = strengths[child, earlier], dict[int, float]()
    while len(parents) < most and gains.max() > WEAKEST_LINK:
        best = gains.argmax()
        parents[earlier[best]] = float(gains[best])
        gains *= 1 - strengths[earlier[best], earlier]
        gains[best] = 0
    return parents


def groups_of_parents(gains: Mapping[int, float], states: Sequence[int], most_combinations: float) -> dict[int, int]:
    """Into how many groups each parent is cut. The next group goes where it explains most, while there is room."""
    groups = dict.fromkeys(gains, 1)
    while growing := [
        parent
        for parent, count in groups.items()
        if count < states[parent] and math.prod(groups.values()) / count * (count + 1) <= most_combinations
    ]:
        groups[max(growing, key=lambda parent: gains[parent] / groups[parent])] += 1
    return {parent: count for parent, count in groups.items() if count > 1}
