"""The two fixed classifiers: a small CNN that scores synthetic images, and a perceptron that sites train."""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn

from fedsynth.arrays import Integers, Pixels, Singles
from fedsynth.models.layout import Layout
from fedsynth.models.networks import Blocks, Cosines, cores_shared_among, descend, device, perceptron
from fedsynth.study.images import Images

LARGEST_SIDE = 32
HIDDEN = 64
RATES, BATCH, FEWEST_STEPS = (2e-3, 2e-3, 3e-4), 128, 50
ROWS_AT_ONCE = 500
# Products of a weight and an input then have 38 bits, and float64 adds 2¹⁵ of them without rounding.
WEIGHT_GRID, LARGEST_WEIGHT, INPUT_GRID, LARGEST_INPUT = 2.0**13, 2.0**5, 2.0**10, 2.0**10


def image_classifier(images: Images) -> nn.Sequential:
    sides = [min(side, LARGEST_SIDE) for side in images.size]
    return nn.Sequential(
        nn.Identity() if sides == list(images.size) else nn.AdaptiveAvgPool2d((sides[0], sides[1])),
        *(nn.Conv2d(images.channels, 16, 5, 2, 2), nn.ReLU(), nn.Conv2d(16, 32, 3, 2, 1), nn.ReLU(), nn.Flatten()),
        *(nn.Dropout(0.3), nn.Linear(32 * -(-sides[0] // 4) * -(-sides[1] // 4), 128), nn.ReLU()),
        nn.Linear(128, len(images.labels)),
    ).to(device())


def image_inputs(pixels: Pixels) -> Tensor:
    return torch.tensor(pixels, device=device()).permute(0, 3, 1, 2) / 255


@cores_shared_among()
def trained_on_images(images: Images, pixels: Pixels, labels: Integers) -> nn.Sequential:
    """Three passes, or more over a small set."""
    network, truth = image_classifier(images), torch.tensor(labels, device=device()).long()
    optimiser, rng = torch.optim.Adam(network.parameters(), fused=True), np.random.default_rng()
    for optimiser.param_groups[0]["lr"] in RATES:
        order = np.resize(rng.permutation(len(labels)), max(len(labels), FEWEST_STEPS * BATCH))
        for batch in np.array_split(order, len(order) // BATCH):
            descend(optimiser, nn.functional.cross_entropy(network(image_inputs(pixels[batch])), truth[batch]))
    return network.eval()


def row_classifier(layout: Layout) -> nn.Sequential:
    """Predicts the layout's one condition."""
    cosines = Cosines(layout)
    return nn.Sequential(cosines, *perceptron([layout.width - cosines.saved, HIDDEN, layout.classes]))


def row_inputs(blocks: Blocks, states: Integers, offsets: Singles) -> tuple[Tensor, Tensor]:
    """The rows with their class blanked, and that class. The last class stands for missing."""
    rows = blocks.rows(states, offsets)
    truth = rows[:, blocks.condition_states].argmax(1)
    return rows.index_fill(1, blocks.condition_states, 0), truth


def row_errors(network: nn.Module, rows: Tensor, truth: Tensor) -> Tensor:
    scores = network(rows)
    return nn.functional.cross_entropy(scores, truth, ignore_index=scores.shape[1], reduction="none")


class ExactPredictions:
    """Works in whole multiples of a grid. Rounding would depend on a row's place in its batch, and so on other rows."""

    def __init__(self, network: nn.Sequential) -> None:
        self._network = deepcopy(network).eval().cpu().double()
        for tensor in (*self._network.parameters(), *self._network.buffers()):
            tensor.detach().copy_(_on_grid(tensor.detach(), WEIGHT_GRID, LARGEST_WEIGHT))

    @torch.no_grad()
    def __call__(self, inputs: Tensor) -> Integers:
        values = inputs.cpu().double()
        for layer in self._network:
            values = layer(_on_grid(values, INPUT_GRID, LARGEST_INPUT))
        return np.asarray(values.argmax(1).numpy())


def _on_grid(values: Tensor, grid: float, largest: float) -> Tensor:
    return (values.clamp(-largest, largest) * grid).round() / grid
