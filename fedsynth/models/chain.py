"""Columns drawn one after another, each by a decision tree over the earlier ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from fedsynth.arrays import Floats, Integers
from fedsynth.errors import Refusal
from fedsynth.models.generator import Arrays, Evidence, Impossible
from fedsynth.tables.trees import LEAF, Tree

# Conditions are met by weighting trial rows. These bound the memory and the time that it takes.
FEWEST_TRIALS, MOST_TRIAL_CELLS = 20_000, 20_000_000
# In trial rows of equal weight: how many are sought at least, and the fewest that will do.
ENOUGH_MATCHES, FEWEST_MATCHES = 2000, 30


@dataclass(frozen=True)
class Link:
    """A row in the tree's i-th leaf takes state s in `column` with chance `chances[i, s]`."""

    column: int
    tree: Tree
    chances: Floats


@dataclass(frozen=True)
class Chain:
    kind: ClassVar[str] = "chain"
    links: Sequence[Link]

    def sample(self, count: int, rng: np.random.Generator, evidence: Evidence) -> Integers:
        """Only the links up to the last with evidence need weights; the others follow exactly."""
        weighted = max((place + 1 for place, link in enumerate(self.links) if link.column in evidence), default=0)
        codes = self._matching(self.links[:weighted], count, rng, evidence) if weighted else self._blank(count)
        self._draw(self.links[weighted:], codes, rng, {})
        return codes

    def _blank(self, count: int) -> Integers:
        return np.zeros((count, len(self.links)), np.int16, order="F")

    def _draw(self, links: Sequence[Link], codes: Integers, rng: np.random.Generator, evidence: Evidence) -> Floats:
        """Fill in the links' columns as the evidence allows. Returns how likely it is in each row, but for a factor."""
        sizes = [link.chances.shape[1] for link in sorted(self.links, key=lambda link: link.column)]
        weights = np.ones(len(codes))
        for link in links:
            leaves, chances = link.tree.place_among(link.tree.leaves, codes, sizes), link.chances
            if link.column in evidence:
                chances = chances * evidence[link.column]
                if not chances.any():
                    raise Impossible
                likelihoods = chances.sum(1)
                weights *= likelihoods[leaves] / likelihoods.max()
                chances[likelihoods == 0] = 1  # Such rows have no weight, so any state will do.
            codes[:, link.column] = _states(chances, leaves, rng)
        return weights

    def _matching(self, links: Sequence[Link], count: int, rng: np.random.Generator, evidence: Evidence) -> Integers:
        """Likelihood weighting. The rows kept so far stand for all earlier trials."""
        kept, total, squares, matches = self._blank(count), 0.0, 0.0, 0.0
        batch = max(count, FEWEST_TRIALS)
        for _ in range(max(1, MOST_TRIAL_CELLS // (batch * len(links)))):
            trials = self._blank(batch)
            weights = self._draw(links, trials, rng, evidence)
            if not weights @ weights:
                continue
            chosen = _states(np.r_[np.full(count, total / count), weights][None], np.zeros(count, int), rng)
            kept = np.vstack([kept, trials])[chosen]
            total, squares = total + weights.sum(), squares + float(weights @ weights)
            if (matches := total**2 / squares) >= max(count, ENOUGH_MATCHES):
                break
        if matches < FEWEST_MATCHES:
            raise Refusal("The model gives those values never, or too rarely to find. Drop a condition.")
        return kept

    def arrays(self) -> Arrays:
        arrays: dict[str, np.ndarray] = {"order": np.array([link.column for link in self.links])}
        for link in self.links:
            parts = {"columns": link.tree.columns, "children": link.tree.children, "chances": link.chances}
            arrays |= {f"{name}{link.column}": part for name, part in parts.items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays, sizes: Sequence[int]) -> Self:
        order, links = arrays["order"].astype(int).tolist(), []
        if sorted(order) != list(range(len(sizes))):
            raise ValueError("the arrays do not fit the columns")
        for place, column in enumerate(order):
            tree = Tree(columns=arrays[f"columns{column}"], children=arrays[f"children{column}"])
            tree.check(sizes)
            chances = arrays[f"chances{column}"].astype(float)
            looks_back = np.isin(tree.columns, [LEAF, *order[:place]]).all()
            if not looks_back or chances.shape != (len(tree.leaves), sizes[column]):
                raise ValueError("a tree does not fit its column")
            if not ((chances >= 0).all() and np.allclose(chances.sum(1), 1)):
                raise ValueError("the arrays do not hold probabilities")
            links.append(Link(column, tree, chances))
        return cls(links)


def _states(chances: Floats, leaves: Integers, rng: np.random.Generator) -> Integers:
    """A state for each row, by its leaf's chances. Evenly spaced quantiles follow them more closely than free draws."""
    filled = np.bincount(leaves, minlength=len(chances))
    ranks = np.empty(len(leaves))
    ranks[np.argsort(2 * leaves + rng.random(len(leaves)))] = np.arange(len(leaves))
    quantiles = (ranks + (filled - filled.cumsum() + rng.random(len(chances)))[leaves]) / filled[leaves]
    below = chances.cumsum(1)
    # With leaf i's quantiles moved to [i, i + 1), one search serves all leaves.
    ends = below / below[:, -1:] + np.arange(len(chances))[:, None]
    cells = np.searchsorted(ends.ravel(), leaves + np.minimum(quantiles, 1 - 1e-9), side="right")
    return np.asarray(cells % chances.shape[1])
