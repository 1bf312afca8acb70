"""The best way to cut leaves in two by one predictor."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from fedsynth.arrays import Flags, Floats, Integers


@dataclass(frozen=True)
class Splits:
    """For each leaf: the log-likelihood gained less what chance would gain, and which states go right."""

    merits: Floats
    right: Flags


def best_splits(counts: Floats, ordered: int, fewest_rows: int) -> Splits:
    """`counts` is leaves by classes by the predictor's states, of which the first `ordered` lie on a scale.

    A split is charged the logarithm of the number that it was chosen from, so that many labels give no advantage.
    """
    leaves, _, size = counts.shape
    cuts = np.maximum(counts.any(1).sum(1) - 1, 1)
    orders = [(_by_main_contrast(counts), cuts * math.log(2))]
    if ordered > 1:
        # Missing cells may join either end of the scale.
        shifts = (0, size - ordered) if counts[..., ordered:].any() else (0,)
        orders += [(np.tile(np.roll(np.arange(size), shift), (leaves, 1)), np.log(cuts)) for shift in shifts]
    merits, right = np.full(leaves, -np.inf), np.zeros((leaves, size), bool)
    for order, charge in orders:
        gains = _gains(np.take_along_axis(counts, order[:, None], 2), fewest_rows)
        better = gains.max(1) - charge > merits
        merits[better] = (gains.max(1) - charge)[better]
        right[better] = (order.argsort(1) > gains.argmax(1)[:, None])[better]
    # Akaike's charge for the chances that a new leaf adds.
    return Splits(merits - (counts.any(2).sum(1) - 1), right)


def _by_main_contrast(counts: Floats) -> Integers:
    """States along the first axis of a correspondence analysis. With two classes, the best subset is a cut of it."""
    by_state = np.maximum(counts.sum(1, keepdims=True), 1)
    shares = counts.sum(2, keepdims=True) / counts.sum((1, 2), keepdims=True)
    contrasts = (counts - shares * counts.sum(1, keepdims=True)) / by_state / np.sqrt(np.maximum(shares, 1e-12))
    axes = np.linalg.eigh((contrasts * by_state) @ contrasts.transpose(0, 2, 1))[1][..., -1:]
    return np.argsort((axes * contrasts).sum(1), axis=1, kind="stable")


def _gains(counts: Floats, fewest_rows: int) -> Floats:
    """Of a cut after each state."""
    left = counts.cumsum(2)
    whole = left[..., -1:]
    right = whole - left
    gains = _log_likelihood(left) + _log_likelihood(right) - _log_likelihood(whole)
    return np.where(np.minimum(left.sum(1), right.sum(1)) >= fewest_rows, gains, -np.inf)


def _log_likelihood(counts: Floats) -> Floats:
    rows = counts.sum(1)
    return np.asarray(xlogy(counts, counts).sum(1) - xlogy(rows, rows))
