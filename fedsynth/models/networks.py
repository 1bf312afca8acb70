"""The networks of all neural methods, and their weights as one flat vector."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from fedsynth.arrays import Flags, Integers, Singles
from fedsynth.models.cosines import cosine_basis
from fedsynth.models.layout import Architecture, Layout
from fedsynth.models.smoothing import smooth_features

NEVER = -1e4
COPYING = 15.0
# Networks read and write images as this many cosines: fewer weights to noise, and no speckle.
COSINES = 196
# Beside hundreds of pixels, a label of size one would hardly be heard.
LABEL_GAIN = 4.0
BETAS = (0.5, 0.9)
# Smoothing takes the square of a column's states, in time and memory.
MOST_SMOOTHED = 64


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def cores_shared_among(jobs: int = 2) -> Iterator[None]:
    """Threads that share a core spend their time waiting for each other, so even one job takes only half."""
    before = torch.get_num_threads()
    torch.set_num_threads(max(1, min(before, (os.cpu_count() or 1) // max(jobs, 2))))
    try:
        yield
    finally:
        torch.set_num_threads(before)


def perceptron(widths: Sequence[int], slope: float = 0.2) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.LeakyReLU(slope)]
    return nn.Sequential(*layers[:-1]).to(device())


class Cosines(nn.Module):
    """Replaces the pixels within a row by their cosines. It has nothing to train, and passes a table's rows on."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self._start, images = len(layout.shares), layout.images
        self.register_buffer("basis", _basis(images.shape) if images else torch.zeros(0, 0), persistent=False)
        self.basis: Tensor
        self.saved = self.basis.shape[1] - len(self.basis)

    def forward(self, rows: Tensor) -> Tensor:
        if not len(self.basis):
            return rows
        before, pixels, after = rows.tensor_split([self._start, self._start + self.basis.shape[1]], 1)
        # From black, at half the scale, a typical image's cosines are of order one.
        return torch.cat([before, (pixels + 1) / 2 @ self.basis.T, LABEL_GAIN * after], 1)

    def pixels(self, cosines: Tensor) -> Tensor:
        """Smooth cosines count for more, as they do in images."""
        order = torch.arange(1, len(self.basis) + 1, device=cosines.device)
        return cosines * (self.basis.shape[1] / order).sqrt() / 2 @ self.basis


@lru_cache(maxsize=2)
def _basis(shape: tuple[int, int, int]) -> Tensor:
    return torch.tensor(cosine_basis(shape, COSINES), dtype=torch.float32, device=device())


class Smoothing(nn.Module):
    """Mixes the neighbouring states of each ordered column. It has nothing to train."""

    def __init__(self, layout: Layout, roughness: float | None) -> None:
        super().__init__()
        self.spans: list[tuple[int, int]] = []
        self._mixings: list[Tensor] = []
        for column, start in enumerate(layout.starts.tolist()):
            if roughness and 0 < len(places := layout.quantiles(column)) <= MOST_SMOOTHED:
                self.spans.append((start, start + len(places)))
                self._mixings.append(torch.tensor(smooth_features(places, roughness), device=device()).float())

    def forward(self, rows: Tensor) -> Tensor:
        if not self.spans:
            return rows
        parts = list(rows.tensor_split([end for span in self.spans for end in span], 1))
        parts[1::2] = [part @ mixing for part, mixing in zip(parts[1::2], self._mixings, strict=True)]
        return torch.cat(parts, 1)


class Blocks:
    """Arithmetic on all of a layout's one-hot blocks at once."""

    def __init__(self, layout: Layout) -> None:
        self.states, self.width = len(layout.shares), layout.width
        self.condition_states = torch.as_tensor(layout.condition_states, device=device())
        self._owners = torch.as_tensor(layout.owners, device=device())
        self._members = nn.functional.one_hot(self._owners).float()

    def log_softmax(self, logits: Tensor) -> Tensor:
        with torch.no_grad():
            owners = self._owners.expand_as(logits)
            highest = logits.new_full((len(logits), self._members.shape[1]), NEVER * 100)
            highest = highest.scatter_reduce_(1, owners, logits, "amax").gather(1, owners)
        # Below this, exponentials are denormal numbers, which processors work on slowly.
        shifted = (logits - highest).clamp(min=-30)
        return shifted - (shifted.exp() @ self._members).log() @ self._members.T

    def rows(self, states: Integers, offsets: Singles) -> Tensor:
        rows = np.zeros((len(states), self.width), np.float32)
        np.put_along_axis(rows, states, 1, axis=1)
        rows[:, self.states :] = offsets
        return torch.from_numpy(rows).to(device())

    def conditions(self, chosen: Integers) -> Tensor:
        """One-hot rows, of width zero if the layout has no conditions."""
        places = torch.arange(len(self.condition_states), device=device())
        return (torch.as_tensor(chosen, device=device())[:, None] == places).float()


class Decoder(nn.Module):
    """Starts out near independent columns with the public shares."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture, self.blocks = architecture, Blocks(architecture.layout)
        self.hidden, width = nn.ModuleList(), architecture.latent + len(self.blocks.condition_states)
        for added in architecture.hidden:
            normalisation = [nn.BatchNorm1d(added)] if architecture.residual else []
            self.hidden.append(nn.Sequential(nn.Linear(width, added), *normalisation, nn.ReLU()))
            width = added + width * architecture.residual
        self.cosines = Cosines(architecture.layout)
        self.smoothing = Smoothing(architecture.layout, architecture.roughness)
        self.output = nn.Linear(width, self.blocks.width - self.cosines.saved)
        self.shares = torch.tensor(architecture.layout.shares, device=device())
        self._prior = self.shares.log().clamp(min=NEVER)
        self.to(device())

    def forward(self, latent: Tensor, conditions: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of all states, and the offsets."""
        images = self.architecture.layout.images
        values = torch.cat([latent, LABEL_GAIN * conditions if images else conditions], 1)
        for layer in self.hidden:
            values = torch.cat([layer(values), values], 1) if self.architecture.residual else layer(values)
        output = self.output(values)
        logits = self.smoothing(output[:, : self.blocks.states]) + self._prior
        if self.architecture.copies_condition:
            logits = logits.index_add(1, self.blocks.condition_states, conditions, alpha=COPYING)
        offsets = output[:, self.blocks.states :]
        return logits, (self.cosines.pixels(offsets) if images else offsets).tanh()

    def variances(self) -> Flags:
        """Which entries of the weight vector are batch normalisation's variances."""
        named = [(name, tensor) for name, tensor in self.state_dict().items() if tensor.is_floating_point()]
        return np.concatenate([np.full(tensor.numel(), name.endswith("running_var")) for name, tensor in named])

    def latent(self, count: int) -> Tensor:
        return torch.randn(count, self.architecture.latent, device=device())


def _weights(networks: Sequence[nn.Module]) -> Iterator[Tensor]:
    return (tensor for network in networks for tensor in network.state_dict().values() if tensor.is_floating_point())


def vector_of(*networks: nn.Module) -> Singles:
    return np.concatenate([np.zeros(0, np.float32), *(tensor.cpu().numpy().ravel() for tensor in _weights(networks))])


def load_vector(vector: Singles, *networks: nn.Module) -> None:
    tensors = list(_weights(networks))
    ends = np.cumsum([0, *(tensor.numel() for tensor in tensors)])
    if vector.shape != (ends[-1],):
        raise ValueError("the weights do not fit the network")
    for tensor, (start, stop) in zip(tensors, pairwise(ends), strict=True):
        tensor.copy_(torch.tensor(vector[start:stop]).view_as(tensor))


def adam(networks: Sequence[nn.Module], rate: float, betas: tuple[float, float] = BETAS) -> torch.optim.Adam:
    parameters = [parameter for network in networks for parameter in network.parameters()]
    return torch.optim.Adam(parameters, rate, betas, fused=True)


def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    """One step that computes the gradients of the optimiser's own parameters, and no others."""
    optimiser.zero_grad()
    loss.backward(inputs=optimiser.param_groups[0]["params"])
    optimiser.step()
