"""The strongest links of a mixture, which its pull toward independence would otherwise blur."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fedsynth.arrays import Singles

STRONG_NATS = 0.2
# A link that explains this share of one column's entropy is most likely a rule, such as a code and its label.
# Noise can only add exceptions to a rule, so its pull is turned round, to this many times the strength.
RULE_LIKE, SHARPENING = 0.8, 2.0


@dataclass(frozen=True)
class StrongLink:
    """Two columns, as their rows of the chances, and how many times their mutual information is given back."""

    first: slice
    second: slice
    relief: float

    def relieve(self, gradient: Singles, chances: Singles) -> None:
        """Take the link's part out of a gradient of total correlation."""
        _, log_lift = _joint(chances[self.first], chances[self.second])
        log_lift *= self.relief / chances.shape[1]
        gradient[self.first] -= log_lift @ chances[self.second]
        gradient[self.second] -= log_lift.T @ chances[self.first]


def strong_links(chances: Singles, blocks: Sequence[slice]) -> list[StrongLink]:
    """The pairs with most mutual information that close no cycle (Chow and Liu), so that none counts twice."""
    starts, shares = [block.start for block in blocks], chances.mean(1)
    joint, log_lift = _joint(chances, chances)
    information = np.triu(np.add.reduceat(np.add.reduceat(joint * log_lift, starts, 0), starts, 1), 1)
    entropies = -np.add.reduceat(shares * np.log(shares), starts)
    trees, links = np.arange(len(blocks)), []
    for a, b in sorted(np.argwhere(information > STRONG_NATS).tolist(), key=lambda pair: -information[*pair]):
        if trees[a] != trees[b]:
            trees[trees == trees[a]] = trees[b]
            rule = information[a, b] > RULE_LIKE * min(entropies[a], entropies[b])
            links.append(StrongLink(blocks[a], blocks[b], 1 + SHARPENING if rule else 1.0))
    return links


def _joint(first: Singles, second: Singles) -> tuple[Singles, Singles]:
    """The table of two sets of states, and the log of its ratio to independence."""
    joint = first @ second.T / first.shape[1]
    return joint, np.log(joint / np.outer(first.mean(1), second.mean(1)))
