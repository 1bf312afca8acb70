"""Trained decoders as a generator of images."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch

from fedsynth.arrays import Floats, Integers, Pixels
from fedsynth.models.draws import drawn_by_row
from fedsynth.models.generator import Arrays
from fedsynth.models.networks import Decoder, device, load_vector
from fedsynth.models.neural import CELLS_AT_ONCE, Decoders
from fedsynth.study.images import Images


@dataclass(frozen=True)
class DecodedImages:
    kind: ClassVar[str] = "decoded images"
    decoders: Decoders

    @property
    def shares(self) -> Floats:
        by_class = self.decoders.choices.sum(0)[:-1]  # The last state is "missing".
        return np.asarray(by_class / by_class.sum())

    @torch.no_grad()
    def paint(self, labels: Integers, rng: np.random.Generator) -> Pixels:
        architecture, images = self.decoders.architecture, self.decoders.architecture.layout.images
        assert images
        makers = drawn_by_row(self.decoders.choices.T[labels], rng)
        pixels, decoder = np.empty((len(labels), images.values), np.uint8), Decoder(architecture).eval()
        for maker in np.unique(makers):
            load_vector(self.decoders.weights[maker], decoder)
            own = np.flatnonzero(makers == maker)
            for some in np.array_split(own, len(own) * images.values // CELLS_AT_ONCE + 1):
                latent = torch.from_numpy(rng.standard_normal((len(some), architecture.latent), np.float32))
                offsets = decoder(latent.to(device()), decoder.blocks.conditions(labels[some]))[1]
                pixels[some] = ((offsets.nan_to_num() + 1) * 127.5).round().byte().cpu().numpy()
        return pixels.reshape(-1, *images.shape)

    def arrays(self) -> Arrays:
        return self.decoders.arrays()

    @classmethod
    def from_arrays(cls, arrays: Arrays, images: Images) -> Self:
        decoders = Decoders.from_arrays(arrays, [len(images.labels) + 1])
        layout = decoders.architecture.layout
        if layout.images != images or layout.conditions != (0,) or not decoders.choices[:, :-1].any():
            raise ValueError("the arrays do not fit the images")
        return cls(decoders)
