"""One site's ends of a GAN that is cut between the sites and the coordinator."""

import numpy as np
import torch
from torch import Tensor

from fedsynth.arrays import Singles
from fedsynth.models.adversarial import NEWEST, NO_MOMENTUM, anchored_fakes
from fedsynth.models.centring import Centring
from fedsynth.models.networks import Decoder, adam, device, load_vector, perceptron, vector_of
from fedsynth.queries.query import Rows
from fedsynth.site.learners.batches import Batches
from fedsynth.site.learners.catalogue import Inputs, SplitGanLearner

# Noise on real and fake rows alike. It stands in for the gradient penalty, which cannot cross the cut.
BLUR = 0.6
ANCHOR = 0.15


class SplitGanTraining:
    """Each round finishes the last one's backward pass with the coordinator's `slopes`, and starts the next."""

    weight: float | None = None

    def __init__(self, learner: SplitGanLearner, rows: Rows, kept: Singles | None) -> None:
        assert rows.match, "only a vertical study's snapshot has pseudonyms"
        self._learner, self._seed, self._place = learner, rows.match.seed, list(learner.ends).index(rows.match.site)
        end = learner.ends[rows.match.site]
        self._shared_rows = np.flatnonzero(np.unpackbits(np.frombuffer(end.shared_rows, np.uint8), count=len(rows)))
        self._batches = Batches(rows, end.decoder.layout)
        self._generator, self._centring = Decoder(end.decoder), Centring(end.decoder.layout)
        # The layout's shares are of all this site's people, not only of those whom every site holds.
        counts = np.bincount(self._batches.states[self._shared_rows].ravel(), minlength=len(self._generator.shares))
        self._anchor = torch.tensor(ANCHOR * counts / max(1, len(self._shared_rows))).to(self._generator.shares)
        self._critic = perceptron([end.decoder.layout.width, 2 * learner.features, learner.features])
        self._settled = vector_of(self._generator)
        if kept is not None:
            self._settled, weights = np.split(kept.copy(), [len(self._settled)])
            load_vector(weights, self._generator, self._critic)
        self._optimisers = (
            adam([self._critic], learner.learning_rate, NO_MOMENTUM),
            adam([self._generator], learner.learning_rate, NO_MOMENTUM),
        )
        self._forward: tuple[Tensor, Tensor, Tensor] | None = None

    def kept(self) -> Singles:
        return np.concatenate([self._settled, vector_of(self._generator, self._critic)])

    def step(self, inputs: Inputs) -> tuple[Singles, float]:
        if "hand over" in inputs:
            return self._settled, 0.0
        hidden = torch.tensor(inputs["hidden"], device=device(), requires_grad=True)
        # After a restart there is no pass to finish, and one step is lost.
        back = (
            self._backward(*self._forward, inputs["slopes"][self._place]) if self._forward else torch.zeros_like(hidden)
        )
        chosen = np.random.default_rng([self._seed, int(inputs["round"][0])]).choice(self._shared_rows, len(hidden))
        made = anchored_fakes(self._generator, hidden, self._generator.blocks.conditions(chosen), self._anchor)
        rows = self._centring(torch.cat([self._batches.rows(chosen), made.rows]))
        self._forward = hidden, self._critic((rows + BLUR * torch.randn_like(rows)) / 2), made.penalty
        return torch.cat([self._forward[1].flatten(), back.flatten()]).detach().cpu().numpy(), 0.0

    def _backward(self, hidden: Tensor, features: Tensor, penalty: Tensor, slopes: Singles) -> Tensor:
        for_critic, for_generator = torch.tensor(slopes, device=device())
        for optimiser in self._optimisers:
            optimiser.zero_grad()
        torch.autograd.backward(features, for_critic, retain_graph=True, inputs=list(self._critic.parameters()))
        ((features * for_generator).sum() + penalty).backward(inputs=[hidden, *self._generator.parameters()])
        for optimiser in self._optimisers:
            optimiser.step()
        self._settled += NEWEST * (vector_of(self._generator) - self._settled)
        assert hidden.grad is not None
        return hidden.grad
