"""A conditional VAE's encoder, and its loss."""

import numpy as np
import torch
from torch import Tensor, nn

from fedsynth.models.layout import Architecture
from fedsynth.models.networks import Decoder, perceptron


def encoder_for(decoder: Architecture, hidden: tuple[int, ...]) -> nn.Sequential:
    return perceptron([decoder.layout.width + len(decoder.layout.condition_states), *hidden, 2 * decoder.latent])


def row_losses(encoder: nn.Module, decoder: Decoder, rows: Tensor) -> Tensor:
    """Each row's cross-entropy, plus its divergence from the prior. Rows end with their conditions."""
    means, log_variances = encoder(rows).chunk(2, 1)
    log_variances = log_variances.clamp(-10, 4)
    states, conditions = rows[:, : decoder.blocks.states], rows[:, decoder.blocks.width :]
    # Not from torch's stream: fresh weights show how far that has run, and so how many rows a batch had.
    jitter = torch.from_numpy(np.random.default_rng().standard_normal(means.shape, np.float32)).to(means.device)
    logits, _ = decoder(means + jitter * (log_variances / 2).exp(), conditions)
    divergence = (means.square() + log_variances.exp() - 1 - log_variances).sum(1) / 2
    losses: Tensor = divergence - (decoder.blocks.log_softmax(logits) * states).sum(1)
    return losses
