"""Grouping a fine histogram's cells into the bins that the model sees."""

from itertools import pairwise

import numpy as np

from fedsynth.arrays import Floats

FEWEST_BINS, MOST_BINS = 5, 20
# A column with at most this many possible values gets a bin for each.
FEW_VALUES = 30
# In standard deviations of the histogram's noise.
USUAL_BIN, SMALLEST_BIN = 12.0, 3.0
COMMON_VALUE = 0.05
SPIKE_HEIGHT, MOST_SPIKES = 10, 8


def bin_cuts(edges: Floats, weights: Floats, sigma: float) -> tuple[int, ...]:
    """Point masses get bins of their own; the rest is cut into bins of about equal weight."""
    if edges[-1] - edges[0] <= FEW_VALUES:
        return _without_light_bins(list(range(len(edges))), weights, 0)
    masses = _point_masses(edges, weights, sigma)
    wanted = np.clip(weights.sum() / (USUAL_BIN * sigma), FEWEST_BINS, MOST_BINS)
    spread = weights.sum() - weights[masses].sum()
    # A column that is mostly one value still needs bins for the others, though fewer.
    bins = max(wanted * np.sqrt(spread / weights.sum()) - len(masses) / 2, wanted / 2)
    smallest = min(SMALLEST_BIN * sigma, weights.sum() / FEWEST_BINS)
    usual = max(spread / bins, smallest)

    cuts = {0, len(weights), *masses, *(masses + 1)}
    for start, stop in pairwise(sorted(cuts)):
        below = np.cumsum([0, *weights[start:stop]])
        targets = np.linspace(0, below[-1], max(round(below[-1] / usual), 1) + 1)[1:-1]
        cuts |= {start + np.abs(below - target).argmin() for target in targets}
    return _without_light_bins(sorted(map(int, cuts)), weights, smallest / SMALLEST_BIN)


def _point_masses(edges: Floats, weights: Floats, sigma: float) -> np.ndarray:
    widths = np.diff(edges)
    density = np.pad(weights / widths, 1)
    single = (widths == 1) & (weights > SMALLEST_BIN * sigma)
    common = single & (weights >= COMMON_VALUE * weights.sum())
    tall = weights > SPIKE_HEIGHT * np.maximum(density[:-2], density[2:])
    spikes = np.flatnonzero(single & ~common & tall & (weights > USUAL_BIN / 2 * sigma))
    return np.union1d(np.flatnonzero(common), spikes[np.argsort(-weights[spikes])[:MOST_SPIKES]])


def _without_light_bins(cuts: list[int], weights: Floats, lightest: float) -> tuple[int, ...]:
    """A bin with next to no weight joins the one before it, and the first the one after."""
    heavy = [start for start, stop in pairwise(cuts) if weights[start:stop].sum() > lightest]
    return (0, *heavy[1:], len(weights))
