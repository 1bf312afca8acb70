"""Images from a mixture of Gaussians in each class, bent a little at random and given the real tones."""

from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch.nn.functional import affine_grid, grid_sample, interpolate

from fedsynth.arrays import Floats, Integers, Pixels, Singles
from fedsynth.models.draws import drawn_by_row
from fedsynth.models.generator import Arrays
from fedsynth.models.networks import cores_shared_among
from fedsynth.study.images import Images
from fedsynth.tables.pixels import TONE_EDGES

# A Gaussian in a few smooth directions lacks the small displacements by which real images differ most.
# Each knot of a coarse grid moves by this share of the side.
BEND, KNOTS = 0.05, 4
VALUES_AT_ONCE = 1_000_000
TONE_STEPS = 1024
DARKEST, BRIGHTEST = -0.5, 1.5
IMAGES_FOR_TONES = 2000
# In sigmas. Most tones of a faint image are empty, and one that noise lets in would speckle every image.
CLEARLY_OTHER, CLEARLY_NEW = 3.0, 5.0


@dataclass(frozen=True)
class GaussianImages:
    """An image of class c and cluster k is `mean + (centres[c, k] + factors[c, k] @ noise) @ axes`."""

    kind: ClassVar[str] = "gaussian images"
    mean: Singles  # row, column, channel
    axes: Singles  # direction, pixel
    weights: Floats  # class, cluster
    centres: Singles
    factors: Singles
    tones: Pixels  # channel, step from DARKEST to BRIGHTEST

    @property
    def shares(self) -> Floats:
        return np.asarray(self.weights.sum(1) / self.weights.sum())

    def paint(self, labels: Integers, rng: np.random.Generator) -> Pixels:
        pixels, channels = np.empty((len(labels), *self.mean.shape), np.uint8), np.arange(len(self.tones))
        points, at_once = self._points(labels, rng), max(1, VALUES_AT_ONCE // self.mean.size)
        for first in range(0, len(labels), at_once):
            some = slice(first, first + at_once)
            pixels[some] = self.tones[channels, self._steps(points[some], rng)]
        return pixels

    def toned(self, histograms: Floats, sigma: float, rng: np.random.Generator) -> Self:
        """With each channel's noisy shares of `TONE_EDGES`, where they clearly differ from its own."""
        labels = rng.choice(len(self.shares), IMAGES_FOR_TONES, p=self.shares)
        steps, tones = self._steps(self._points(labels, rng), rng), []
        untoned = (255 * np.linspace(DARKEST, BRIGHTEST, TONE_STEPS)).clip(0, 255)
        for channel, measured in enumerate(histograms):
            shares = np.bincount(steps[..., channel].ravel(), minlength=TONE_STEPS) / steps[..., channel].size
            own = np.histogram(untoned, TONE_EDGES, weights=shares)[0]
            clear = abs(measured - own) > np.where(own > 0, CLEARLY_OTHER, CLEARLY_NEW) * sigma
            wanted = np.where(clear, measured.clip(0), own) + 1e-9
            tones.append(np.interp(shares.cumsum() - shares / 2, np.cumsum([0, *wanted]) / wanted.sum(), TONE_EDGES))
        return replace(self, tones=np.array(tones).clip(0, 255).astype(np.uint8))

    def _points(self, labels: Integers, rng: np.random.Generator) -> Singles:
        clusters = drawn_by_row(self.weights[labels], rng)
        points = rng.standard_normal((len(labels), len(self.axes)), np.float32)
        for label, cluster in np.argwhere(self.weights):
            members = (labels == label) & (clusters == cluster)
            points[members] = self.centres[label, cluster] + points[members] @ self.factors[label, cluster].T
        return points

    @cores_shared_among()
    def _steps(self, points: Singles, rng: np.random.Generator) -> Integers:
        height, width, _ = self.mean.shape
        images = torch.from_numpy(points) @ torch.from_numpy(self.axes)
        images = (images.view(-1, *self.mean.shape) + torch.from_numpy(self.mean)).permute(0, 3, 1, 2)
        knots = torch.from_numpy(rng.standard_normal((len(points), 2, KNOTS, KNOTS), np.float32)) * 2 * BEND
        shifts = interpolate(knots, (height, width), mode="bilinear", align_corners=True).permute(0, 2, 3, 1)
        grid = affine_grid(torch.eye(2, 3)[None], [1, 1, height, width], align_corners=False) + shifts
        bent = grid_sample(images, grid, padding_mode="border", align_corners=False).permute(0, 2, 3, 1)
        steps = (bent.nan_to_num() - DARKEST) * (TONE_STEPS / (BRIGHTEST - DARKEST))
        return np.asarray(steps.clamp(0, TONE_STEPS - 1).short().numpy())

    def arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, images: Images) -> Self:
        kinds = {"weights": np.float64, "tones": np.uint8}
        found: dict[str, Any] = {f.name: arrays[f.name].astype(kinds.get(f.name, np.float32)) for f in fields(cls)}
        rank, clusters = len(found["axes"]), (len(images.labels), *found["weights"].shape[1:2])
        shapes = images.shape, (rank, images.values), clusters, (*clusters, rank), (*clusters, rank, rank)
        if [array.shape for array in found.values()] != [*shapes, (images.channels, TONE_STEPS)] or len(clusters) < 2:
            raise ValueError("the arrays do not fit the images")
        if not all(np.isfinite(array).all() for array in found.values()):
            raise ValueError("the arrays are not finite")
        if (found["weights"] < 0).any() or not found["weights"].any():
            raise ValueError("the weights are no chances")
        return cls(**found)
