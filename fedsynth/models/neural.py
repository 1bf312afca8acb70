"""Trained decoders as a generator of codes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch

from fedsynth.arrays import Floats, Integers, Singles
from fedsynth.models.draws import drawn_by_row
from fedsynth.models.generator import Arrays, Evidence, Impossible
from fedsynth.models.layout import Architecture
from fedsynth.models.networks import Decoder, device, load_vector

CELLS_AT_ONCE = 4_000_000
FEWEST_CANDIDATES = 20_000


@dataclass(frozen=True)
class Decoders:
    """A row comes from decoder d under condition c with chance `choices[d, c]`."""

    kind: ClassVar[str] = "decoders"
    architecture: Architecture
    weights: Singles
    choices: Floats

    @classmethod
    def one(cls, architecture: Architecture, weights: Singles) -> Self:
        return cls(architecture, weights[None], architecture.layout.condition_shares[None])

    def sample(self, count: int, rng: np.random.Generator, evidence: Evidence) -> Integers:
        """Given its latent vector a row's columns are independent, so evidence only reweights candidates."""
        candidates = max(count, FEWEST_CANDIDATES) if evidence else count
        at_once = CELLS_AT_ONCE // len(self.architecture.layout.shares)
        drawn = rng.multinomial(candidates, self.choices.ravel() / self.choices.sum()).reshape(self.choices.shape)
        decoder, parts = Decoder(self.architecture).eval(), []
        for weights, counts in zip(self.weights, drawn, strict=True):
            load_vector(weights, decoder)
            conditions = np.repeat(np.arange(len(counts)), counts)
            for first in range(0, len(conditions), at_once):
                parts.append(self._rows(decoder, conditions[first : first + at_once], rng, evidence))
        codes, likelihoods = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        if not evidence:
            return np.asarray(rng.permutation(codes))
        if likelihoods.max() < 1e-12:
            raise Impossible
        return np.asarray(codes[rng.choice(candidates, count, p=likelihoods / likelihoods.sum())])

    @torch.no_grad()
    def _rows(
        self, decoder: Decoder, conditions: Integers, rng: np.random.Generator, evidence: Evidence
    ) -> tuple[Integers, Floats]:
        latent = torch.from_numpy(rng.standard_normal((len(conditions), self.architecture.latent), np.float32))
        logits, offsets = decoder(latent.to(device()), decoder.blocks.conditions(conditions))
        layout = self.architecture.layout
        chances = decoder.blocks.log_softmax(logits).exp().cpu().numpy() * (np.array(layout.shares) > 0)
        columns = layout.column_chances(np.hstack([chances, offsets.cpu().numpy()]))
        codes, likelihoods = np.empty((len(conditions), len(columns)), np.int16), np.ones(len(conditions))
        for place, column in enumerate(columns):
            weights = column * evidence.get(place, 1.0)
            likelihoods *= weights.sum(1)
            codes[:, place] = drawn_by_row(weights, rng)
        return codes, likelihoods

    def arrays(self) -> Arrays:
        described = np.frombuffer(self.architecture.model_dump_json().encode(), np.uint8)
        return {"architecture": described, "weights": self.weights, "choices": self.choices}

    @classmethod
    def from_arrays(cls, arrays: Arrays, sizes: Sequence[int]) -> Self:
        architecture = Architecture.model_validate_json(arrays["architecture"].tobytes())
        weights, choices = arrays["weights"].astype(np.float32), arrays["choices"].astype(float)
        fitting = architecture.layout.encoding.sizes == list(sizes) and weights.ndim == 2
        if not fitting or choices.shape != (len(weights), len(architecture.layout.condition_shares)):
            raise ValueError("the arrays do not fit the columns")
        if not (np.isfinite(weights).all() and (choices >= 0).all() and 0 < choices.sum() < np.inf):
            raise ValueError("the arrays do not hold weights and chances")
        load_vector(weights[0], Decoder(architecture))
        return cls(architecture, weights, choices)
