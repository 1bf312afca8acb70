"""A critic that learns from clipped, noisy gradients, and so can learn only a little."""

import math

import torch
from torch import Tensor, nn

from fedsynth.models.adversarial import ABSOLUTE
from fedsynth.models.centring import Centring
from fedsynth.models.layout import Layout
from fedsynth.models.networks import perceptron

# So loud that every row's gradient reaches the clip, and none is lost under the noise.
LOUDNESS = 100.0
# The critic forgets, or old noise would pile up in it.
DECAY = 0.5
# The usual norm of the mean of rows' clipped gradients.
SIGNAL = 0.1
FEWEST_WEIGHTS = 256


class PrivateCritic(nn.Module):
    """Treats every row alone."""

    def __init__(self, layout: Layout, hidden: tuple[int, ...]) -> None:
        super().__init__()
        self.centring = Centring(layout)
        self.layers = perceptron([layout.width + len(layout.condition_states), *hidden, 1], ABSOLUTE)

    def forward(self, rows: Tensor) -> Tensor:
        scores: Tensor = self.layers(self.centring(rows))
        return scores[:, 0]

    def row_losses(self, real: Tensor, fake: Tensor) -> Tensor:
        signs = torch.cat([real.new_full((len(real),), -LOUDNESS), fake.new_full((len(fake),), LOUDNESS)])
        losses: Tensor = signs * self(torch.cat([real, fake]))
        return losses

    def optimiser(self, rate: float, *, noise: float, usual_batch: int, own_batch: int) -> torch.optim.SGD:
        """Steps of about `rate`, scaled alike at every site, so that their mean is the pool's step. Adam's is not."""
        groups = []
        for weights in self.parameters():
            squares = (SIGNAL**2 + 1 / usual_batch) / max(weights.numel(), FEWEST_WEIGHTS) + (noise / usual_batch) ** 2
            size = own_batch * math.sqrt(squares)
            groups.append({"params": [weights], "lr": rate / size, "weight_decay": DECAY * size})
        return torch.optim.SGD(groups)

    def generator_loss(self, fake: Tensor) -> Tensor:
        """In units of the scores' spread, since the noise decides their scale."""
        scores: Tensor = self(fake)
        return -scores.mean() / (scores.detach().std() + 1e-12)
