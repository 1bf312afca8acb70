"""The networks of all neural methods, and their weights as one flat vector."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from fedsynth.arrays import Flags, Integers, Singles
from fedsynth.models.layout import Architecture, Layout

NEVER = -1e4
COPYING = 15.0


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def perceptron(widths: Sequence[int]) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers[:-1]).to(device())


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
        self.output = nn.Linear(width, self.blocks.width)
        shares = torch.tensor(architecture.layout.shares, device=device())
        self._prior = shares.log().clamp(min=NEVER)
        self.to(device())

    def forward(self, latent: Tensor, conditions: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of all states, and the offsets."""
        values = torch.cat([latent, conditions], 1)
        for layer in self.hidden:
            values = torch.cat([layer(values), values], 1) if self.architecture.residual else layer(values)
        output = self.output(values)
        logits = output[:, : self.blocks.states] + self._prior
        if self.architecture.copies_condition:
            logits = logits.index_add(1, self.blocks.condition_states, conditions, alpha=COPYING)
        return logits, output[:, self.blocks.states :].tanh()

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


def adam(networks: Sequence[nn.Module], rate: float, betas: tuple[float, float] = (0.5, 0.9)) -> torch.optim.Adam:
    parameters = [parameter for network in networks for parameter in network.parameters()]
    return torch.optim.Adam(parameters, rate, betas, fused=True)


def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    """One step that computes the gradients of the optimiser's own parameters, and no others."""
    optimiser.zero_grad()
    loss.backward(inputs=optimiser.param_groups[0]["params"])
    optimiser.step()
