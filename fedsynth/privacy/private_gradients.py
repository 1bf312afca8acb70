"""The one step of DP-SGD: Poisson batches, clipping of each row's gradient, and noise."""

import math
import secrets
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from randomgen import ChaCha
from torch import Tensor, nn

from fedsynth.arrays import Integers
from fedsynth.privacy.subsampling import DpSgd

# A sum of several draws hides the gaps of floating-point noise (Holohan and Braghin, 2021), as in Opacus.
DRAWS = 4
LARGEST_NORM = 1e12
# Rounding depends on a row's place in the batch. Crafted weights could make it decide other rows' gradients,
# so what enters and leaves a layer is shaken, in secret, by far more than rounding does.
JITTER = 0.01
VALUES_AT_ONCE = 2**24

# What entered and what left each layer.
Seen = dict[nn.Module, tuple[Tensor, Tensor]]


class PrivateGradients:
    """For networks whose only parameters are in linear layers, each used once, that treat every row alone."""

    def __init__(self, plan: DpSgd, networks: Sequence[nn.Module]) -> None:
        self._plan = plan
        self._layers = [layer for network in networks for layer in network.modules() if isinstance(layer, nn.Linear)]
        if 2 * len(self._layers) != sum(1 for network in networks for _ in network.parameters()):
            raise TypeError("only linear layers with a bias can be clipped row by row")
        self._random = np.random.Generator(ChaCha(secrets.randbits(256), rounds=20))

    def batch(self, rows: int) -> Integers:
        """It may be empty; the step is still taken, with its noise."""
        return self._random.choice(rows, self._random.binomial(rows, self._plan.rate), replace=False)

    def parts(self, rows: int, *, width: int, added: int = 0) -> list[Integers]:
        """One batch, in pieces that fit in memory with their share of `added` synthetic rows.

        Running out of memory would show the coordinator, who picks the rate, how large the site is.
        """
        batch, values = self.batch(rows), width + sum(layer.out_features for layer in self._layers)
        return np.array_split(batch, 1 + (len(batch) + added) * values // VALUES_AT_ONCE)

    def set(self, row_losses: Iterator[Tensor]) -> None:
        """Give each parameter the noisy sum of the rows' gradients, each scaled to a norm of at most one.

        `row_losses` has an item for each part, and must work it out only when asked for it.
        """
        seen: Seen = {}

        def remember(layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
            seen[layer] = inputs[0].detach(), output
            return self._shaken(output)

        hooks = [layer.register_forward_pre_hook(lambda _, inputs: self._shaken(inputs[0])) for layer in self._layers]
        hooks += [layer.register_forward_hook(remember) for layer in self._layers]
        parameters = [parameter for layer in self._layers for parameter in (layer.weight, layer.bias)]
        totals = [torch.zeros_like(parameter) for parameter in parameters]
        try:
            for losses in row_losses:
                for total, clipped in zip(totals, self._clipped_sums(losses, seen), strict=True):
                    total += clipped
        finally:
            for hook in hooks:
                hook.remove()
        for parameter, total in zip(parameters, totals, strict=True):
            parameter.grad = total + self._noise(parameter)

    def _clipped_sums(self, losses: Tensor, seen: Seen) -> Iterator[Tensor]:
        """Of each layer's weights, then of its bias."""
        inputs, outputs = zip(*(seen[layer] for layer in self._layers), strict=True)
        slopes = torch.autograd.grad(losses.sum(), outputs)
        # A row's gradient in a linear layer is the outer product of its slope and its input, with a one for the bias.
        squares = [_squares(slope) * (_squares(row) + 1) for row, slope in zip(inputs, slopes, strict=True)]
        norms = torch.stack(squares).sum(0).sqrt()
        # A row that overflows must vanish: it would spread NaN, or get a scale too small for float32 to hold.
        scales = torch.where(norms < LARGEST_NORM, 1 / (1.0001 * norms).clamp(min=1), 0).float()[:, None]
        for row, slope in zip(inputs, slopes, strict=True):
            clipped = (slope * scales).nan_to_num(0.0, 0.0, 0.0)
            yield clipped.T @ row.nan_to_num(0.0, 0.0, 0.0)
            yield clipped.sum(0)

    def _shaken(self, values: Tensor) -> Tensor:
        shifts = torch.from_numpy(self._random.random(values.shape, np.float32) - 0.5).to(values.device)
        return values.addcmul(values, shifts, value=2 * JITTER)

    def _noise(self, like: Tensor) -> Tensor:
        draws = self._random.standard_normal((DRAWS, *like.shape), np.float32).sum(0)
        return torch.from_numpy(draws * (self._plan.multiplier / math.sqrt(DRAWS))).to(like.device)


def _squares(rows: Tensor) -> Tensor:
    norms: Tensor = torch.linalg.vector_norm(rows, dim=1, dtype=torch.float64)
    return norms.square()
