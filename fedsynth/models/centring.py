"""What a network is shown of a row: how it differs from the public shares, which it then need not learn."""

import numpy as np
import torch
from torch import Tensor, nn

from fedsynth.models.layout import Layout
from fedsynth.models.networks import Smoothing, device

# Rare states are magnified, down to this share.
RARE = 0.02
ROUGHNESS, ORDERED_SCALE, OFFSET_SCALE = 2.0, 3.0, 2.0


class Centring(nn.Module):
    """It has nothing to train, and treats every row alone."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.smoothing = Smoothing(layout, ROUGHNESS)
        shares, conditions = np.array(layout.shares), layout.condition_shares[: len(layout.condition_states)]
        centre = np.concatenate([shares, np.zeros(layout.width - len(shares)), conditions])
        scale = np.full(len(centre), OFFSET_SCALE)
        scale[: len(shares)] = np.maximum(shares, RARE) ** -0.5
        for start, stop in self.smoothing.spans:
            scale[start:stop] = ORDERED_SCALE
        self._centre, self._scale = torch.tensor(np.array([centre, scale], np.float32), device=device())

    def forward(self, rows: Tensor) -> Tensor:
        smoothed: Tensor = self.smoothing((rows - self._centre) * self._scale)
        return smoothed
