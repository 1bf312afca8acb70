"""What a critic is shown of a row: how it differs from the public shares, which it then need not learn."""

import numpy as np
import torch
from torch import Tensor, nn

from fedsynth.arrays import Floats
from fedsynth.models.layout import Layout
from fedsynth.models.networks import device
from fedsynth.models.smoothing import smooth_features

# Rare states are magnified, down to this share.
RARE = 0.02
ROUGHNESS, ORDERED_SCALE, OFFSET_SCALE = 2.0, 3.0, 2.0
# Smoothing takes the square of a column's states, in time and memory.
MOST_SMOOTHED = 64


class Centring(nn.Module):
    """It has nothing to train, and treats every row alone."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        shares, conditions = np.array(layout.shares), layout.condition_shares[: len(layout.condition_states)]
        centre = np.concatenate([shares, np.zeros(layout.width - len(shares)), conditions])
        scale = np.full(len(centre), OFFSET_SCALE)
        scale[: len(shares)] = np.maximum(shares, RARE) ** -0.5
        self._cuts: list[int] = []
        self._smoothings: list[Tensor] = []
        for column, start in enumerate(layout.starts.tolist()):
            places = _quantiles(layout, column, shares[start:])
            if 0 < len(places) <= MOST_SMOOTHED:
                scale[start : start + len(places)] = ORDERED_SCALE
                self._cuts += [start, start + len(places)]
                self._smoothings.append(_tensor(smooth_features(places, ROUGHNESS)))
        self._centre, self._scale = _tensor(centre), _tensor(scale)

    def forward(self, rows: Tensor) -> Tensor:
        parts = list(((rows - self._centre) * self._scale).tensor_split(self._cuts, 1))
        parts[1::2] = [part @ smoothing for part, smoothing in zip(parts[1::2], self._smoothings, strict=True)]
        return torch.cat(parts, 1)


def _quantiles(layout: Layout, column: int, shares: Floats) -> Floats:
    """Where each of the column's ordered states lies among its values. Labels have none."""
    modes = layout.modes.get(column)
    values = np.array(modes.means) if modes else np.arange(layout.encoding.codings[column].ordered)
    order, shares = values.argsort(), shares[: len(values)]
    return np.asarray((shares[order].cumsum()[order.argsort()] - shares / 2) / max(shares.sum(), 1e-9))


def _tensor(values: Floats) -> Tensor:
    return torch.tensor(values, dtype=torch.float32, device=device())
