"""The one VAE step, with or without privacy."""

from functools import partial

import numpy as np

from fedsynth.arrays import Singles
from fedsynth.models.autoencoding import encoder_for, row_losses
from fedsynth.models.networks import Decoder, adam, descend, load_vector, vector_of
from fedsynth.privacy.private_gradients import PrivateGradients
from fedsynth.queries.query import Rows
from fedsynth.site.learners.batches import Batches
from fedsynth.site.learners.catalogue import Inputs, VaeLearner


class VaeTraining:
    """Sends the `shared` weights back, or its own decoder if none are shared.

    In private, encoder and decoder take one clipped, noisy step together. An encoder trained without
    noise would carry each row into the gradients of all others.
    """

    weight: float | None = None

    def __init__(self, learner: VaeLearner, rows: Rows, kept: Singles | None) -> None:
        self._learner, self._batches = learner, Batches(rows, learner.layout)
        self._decoder, self._encoder = Decoder(learner.decoder), encoder_for(learner.decoder, learner.hidden)
        placed = [(self._decoder, learner.decoder_placement), (self._encoder, learner.encoder)]
        self._shared, self._own = ([net for net, place in placed if place == here] for here in ("shared", "site"))
        if kept is not None:
            load_vector(kept, *self._own)
        self._optimiser = adam([self._decoder, self._encoder], learner.learning_rate, betas=(0.9, 0.99))
        self._private = learner.private and PrivateGradients(learner.private, [self._decoder, self._encoder])

    def kept(self) -> Singles:
        return vector_of(*self._own)

    def step(self, inputs: Inputs) -> tuple[Singles, float]:
        if self._shared:
            load_vector(inputs["shared"], *self._shared)
        losses = [self._train() for _ in range(self._learner.steps(len(self._batches)))]
        return vector_of(*(self._shared or [self._decoder])), float(np.mean(losses or [0]))

    def _train(self) -> float:
        count, losses = len(self._batches), partial(row_losses, self._encoder, self._decoder)
        if self._private:
            parts = self._private.parts(count, width=self._decoder.blocks.width)
            self._private.set(losses(self._batches.rows(part)) for part in parts)
            self._optimiser.step()
            return 0.0
        loss = losses(self._batches.rows(self._batches.rng.integers(count, size=self._learner.batch))).mean()
        descend(self._optimiser, loss)
        return loss.item()
