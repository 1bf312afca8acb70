"""The pieces of a GAN's step, wherever each network lives."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from fedsynth.models.layout import Layout
from fedsynth.models.networks import Cosines, Decoder, perceptron

TEMPERATURE, NEARLY_ZERO_TEMPERATURE = 0.2, 0.005
GRADIENT_PENALTY = 10.0
# The weight of the newest generator in the running mean that a split GAN hands over.
NEWEST = 0.015
# With this slope a unit has no linear part, so it responds to links between columns from the first step.
ABSOLUTE = -1.0
# Adam's betas where gradients are noisy or late: momentum would make the two networks circle.
NO_MOMENTUM = (0.0, 0.99)


@dataclass(frozen=True)
class Fakes:
    """`rows` end with their conditions. `penalty` is the part of the generator's loss that needs no critic."""

    rows: Tensor
    penalty: Tensor


def _gumbel_noise(like: Tensor) -> Tensor:
    return -(-torch.rand_like(like).clamp(1e-10, 1 - 1e-7).log()).log()


def fakes(generator: Decoder, conditions: Tensor) -> Fakes:
    """The penalty is the cross-entropy of the states that the conditions ask for."""
    blocks = generator.blocks
    logits, offsets = generator(generator.latent(len(conditions)), conditions)
    rows = torch.cat([blocks.log_softmax((logits + _gumbel_noise(logits)) / TEMPERATURE).exp(), offsets, conditions], 1)
    if generator.architecture.copies_condition or not conditions.shape[1]:
        return Fakes(rows, rows.new_zeros(()))
    return Fakes(rows, -(blocks.log_softmax(logits)[:, blocks.condition_states] * conditions).sum(1).mean())


def anchored_fakes(generator: Decoder, latent: Tensor, conditions: Tensor, anchor: Tensor) -> Fakes:
    """Rows as crisp as real ones, with the gradient of their chances. The penalty pulls their shares to `anchor`'s."""
    logits, offsets = generator(latent, conditions)
    chances = generator.blocks.log_softmax(logits).exp()
    drawn = generator.blocks.log_softmax((logits.detach() + _gumbel_noise(logits)) / NEARLY_ZERO_TEMPERATURE).exp()
    rows = torch.cat([drawn + chances - chances.detach(), offsets, conditions], 1)
    return Fakes(rows, -anchor @ (chances.mean(0) + 1e-8).log())


class Critic(nn.Module):
    """Scores `pack` rows at once. Packs and the gradient penalty mix rows, so it cannot learn in private."""

    def __init__(self, layout: Layout, hidden: tuple[int, ...], pack: int) -> None:
        super().__init__()
        self._row, self._pack = layout.width + len(layout.condition_states), pack
        self._inputs, self.cosines = pack * self._row, Cosines(layout)
        self.layers = perceptron([self._inputs - pack * self.cosines.saved, *hidden, 1])
        # Real and fake images share their label, so the penalty need not keep the critic from heeding it.
        self._penalised = slice(len(layout.shares), layout.width) if layout.images else slice(None)

    def forward(self, rows: Tensor) -> Tensor:
        scores: Tensor = self.layers(
            self.cosines(rows.reshape(-1, self._row)).reshape(-1, self._inputs - self._pack * self.cosines.saved)
        )
        return scores[:, 0]

    def wasserstein_loss(self, real: Tensor, fake: Tensor) -> Tensor:
        real, fake = real.view(-1, self._inputs), fake.view(-1, self._inputs)
        between = torch.lerp(real, fake, torch.rand_like(real[:, :1])).requires_grad_()
        (slopes,) = torch.autograd.grad(self(between).sum(), between, create_graph=True)
        slopes = slopes.view(len(slopes), self._pack, -1)[..., self._penalised].flatten(1)
        real_scores, fake_scores = self(torch.cat([real, fake])).chunk(2)
        loss: Tensor = (
            fake_scores.mean() - real_scores.mean() + GRADIENT_PENALTY * (slopes.norm(dim=1) - 1).square().mean()
        )
        return loss

    def generator_loss(self, fake: Tensor) -> Tensor:
        loss: Tensor = -self(fake).mean()
        return loss


def site_guesser(layout: Layout, sites: int) -> nn.Sequential:
    """The coordinator's discriminator, which tells from a fake row which site made it."""
    return perceptron([layout.width, 128, sites])
