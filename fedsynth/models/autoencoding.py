"""A conditional VAE's encoder, and its loss."""

import numpy as np
import torch
from torch import Tensor, nn

from fedsynth.models.centring import Centring
from fedsynth.models.layout import Architecture
from fedsynth.models.networks import Cosines, Decoder, perceptron

# Keeps the logarithm of a saturated pixel finite.
BLUR = 1e-4
# Neighbouring pixels say much the same, so an image counts as this many. More would drown the prior.
INDEPENDENT_PIXELS = 300


def encoder_for(decoder: Architecture, hidden: tuple[int, ...]) -> nn.Sequential:
    layout, cosines = decoder.layout, Cosines(decoder.layout)
    inputs = layout.width - cosines.saved + len(layout.condition_states)
    return nn.Sequential(
        cosines if layout.images else Centring(layout), perceptron([inputs, *hidden, 2 * decoder.latent])
    )


def row_losses(encoder: nn.Module, decoder: Decoder, rows: Tensor) -> Tensor:
    """Each row's cross-entropy, plus its divergence from the prior. Rows end with their conditions."""
    means, log_variances = encoder(rows).chunk(2, 1)
    log_variances = log_variances.clamp(-10, 4)
    states, pixels, conditions = rows.tensor_split([decoder.blocks.states, decoder.blocks.width], 1)
    # Not from torch's stream: fresh weights show how far that has run, and so how many rows a batch had.
    jitter = torch.from_numpy(np.random.default_rng().standard_normal(means.shape, np.float32)).to(means.device)
    logits, drawn = decoder(means + jitter * (log_variances / 2).exp(), conditions)
    divergence = (means.square() + log_variances.exp() - 1 - log_variances).sum(1) / 2
    likelihoods = ((1 + pixels) * (BLUR + 1 + drawn).log() + (1 - pixels) * (BLUR + 1 - drawn).log()).sum(1) / 2
    likelihoods = likelihoods * (INDEPENDENT_PIXELS / max(INDEPENDENT_PIXELS, pixels.shape[1]))
    losses: Tensor = divergence - (decoder.blocks.log_softmax(logits) * states).sum(1) - likelihoods
    return losses
