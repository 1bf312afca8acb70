"""Merging a column's states into a few groups, so that tables stay small and their cells full."""

import numpy as np

from fedsynth.arrays import Floats, Integers
from fedsynth.tables.coding import Coding


def state_groups(coding: Coding, weights: Floats, most: int) -> Integers:
    """Each state's group, of `most` at most and about equal weight: neighbours on a scale, or labels equally common.

    A heavy state stands alone, and leaves the other groups to the rest.
    """
    order = np.arange(coding.size) if coding.ordered else np.argsort(-weights, kind="stable")
    present = weights[order] > 0
    starts = present
    if present.sum() > most:
        falling = np.sort(weights)[::-1]
        cap = ((weights.sum() - (falling.cumsum() - falling)[:most]) / np.arange(most, 0, -1)).min()
        capped = np.minimum(weights[order], cap)
        slots = np.maximum.accumulate(np.where(present, (capped.cumsum() - capped / 2) // cap, -1))
        starts = np.diff(slots, prepend=-1) > 0
    groups = np.empty(coding.size, int)
    groups[order] = np.clip(starts.cumsum() - 1, 0, most - 1)
    return groups
