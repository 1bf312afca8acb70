"""A GAN's step where the critic learns from clipped, noisy gradients, and so can learn only a little."""

import torch
from torch import Tensor, nn

from fedsynth.models.adversarial import Fakes, gumbel_noise
from fedsynth.models.layout import Layout
from fedsynth.models.networks import Decoder, device, perceptron

# States rarer than this are magnified no further.
RARE = 0.02
# So loud that every row's gradient reaches the clip, and none is lost under the noise.
LOUDNESS = 100.0
ANCHOR = 2.0
NEARLY_ZERO_TEMPERATURE = 0.005


class PrivateCritic(nn.Module):
    """Treats every row alone. It sees how a row differs from the public shares, so it spends nothing on those."""

    def __init__(self, layout: Layout, hidden: tuple[int, ...]) -> None:
        super().__init__()
        shares = torch.tensor(layout.shares, device=device())
        conditions = torch.tensor(layout.condition_shares[: len(layout.condition_states)]).to(shares)
        self._centre = torch.cat([shares, shares.new_zeros(layout.width - len(shares)), conditions])
        self._scale = torch.cat([shares.clamp(min=RARE).rsqrt(), shares.new_ones(len(self._centre) - len(shares))])
        # An absolute value has no linear part, so it responds to links between columns from the first step.
        self.layers = perceptron([len(self._centre), *hidden, 1], slope=-1.0)

    def forward(self, rows: Tensor) -> Tensor:
        scores: Tensor = self.layers((rows - self._centre) * self._scale)
        return scores[:, 0]

    def row_losses(self, real: Tensor, fake: Tensor) -> Tensor:
        signs = torch.cat([real.new_full((len(real),), -LOUDNESS), fake.new_full((len(fake),), LOUDNESS)])
        losses: Tensor = signs * self(torch.cat([real, fake]))
        return losses

    def generator_loss(self, fake: Tensor) -> Tensor:
        """In units of the scores' spread, since the noise decides their scale."""
        scores: Tensor = self(fake)
        return -scores.mean() / (scores.detach().std() + 1e-12)


def anchored_fakes(generator: Decoder, conditions: Tensor) -> Fakes:
    """Rows as crisp as real ones, with the gradient of their chances. The penalty holds them to the public shares."""
    blocks = generator.blocks
    logits, offsets = generator(generator.latent(len(conditions)), conditions)
    chances = blocks.log_softmax(logits).exp()
    drawn = blocks.log_softmax((logits.detach() + gumbel_noise(logits)) / NEARLY_ZERO_TEMPERATURE).exp()
    rows = torch.cat([drawn + chances - chances.detach(), offsets, conditions], 1)
    return Fakes(rows, -ANCHOR * generator.shares @ (chances.mean(0) + 1e-8).log())
