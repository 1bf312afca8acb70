"""The one GAN step, for every placement of generator and critic, with or without privacy."""

import numpy as np
import torch
from torch import Tensor, nn

from fedsynth.arrays import Integers, Singles
from fedsynth.models.adversarial import NO_MOMENTUM, Critic, Fakes, anchored_fakes, fakes, site_guesser
from fedsynth.models.networks import BETAS, Decoder, adam, descend, device, load_vector, vector_of
from fedsynth.models.private_critic import PrivateCritic
from fedsynth.privacy.private_gradients import PrivateGradients
from fedsynth.queries.query import Rows
from fedsynth.site.learners.batches import Batches
from fedsynth.site.learners.catalogue import GanLearner, Inputs
from fedsynth.site.learners.distances import similarity_weight

CONFUSION = 0.1
ANCHOR = 0.5
FEWEST_FAKES, MOST_FAKES, MOST_FAKE_CELLS = 10, 20_000, 20_000_000


def critic_of(learner: GanLearner) -> Critic | PrivateCritic:
    if learner.private:
        return PrivateCritic(learner.layout, learner.hidden)
    return Critic(learner.layout, learner.hidden, learner.pack)


class GanTraining:
    """Inputs are the `shared` weights; or `fakes` from a generator at the coordinator; or its `guesser`."""

    def __init__(self, learner: GanLearner, rows: Rows, kept: Singles | None) -> None:
        self._learner, self._batches = learner, Batches(rows, learner.layout)
        self._generator, self._critic = Decoder(learner.decoder), critic_of(learner)
        placed = [(self._generator, learner.generator), (self._critic, learner.critic)]
        self._shared, self._own = ([net for net, place in placed if place == here] for here in ("shared", "site"))
        if kept is not None:
            load_vector(kept, *self._own)
        self._for_generator = adam([self._generator], learner.learning_rate, NO_MOMENTUM if learner.private else BETAS)
        self._for_critic = adam([self._critic], learner.learning_rate)
        self._private = learner.private and PrivateGradients(learner.private, [self._critic])
        pool = learner.similarity
        self.weight = similarity_weight(self._batches.states, learner.layout, pool) if pool else None

    def kept(self) -> Singles:
        return vector_of(*self._own)

    def step(self, inputs: Inputs) -> tuple[Singles, float]:
        if self._learner.generator == "coordinator":
            return self._judge(torch.tensor(inputs["fakes"], device=device()))
        if self._shared:
            load_vector(inputs["shared"], *self._shared)
        guesser = None
        if "guesser" in inputs:
            guesser = site_guesser(self._learner.layout, int(inputs["sites"][0]))
            load_vector(inputs["guesser"], guesser)
        losses = [self._train_both(inputs["counts"], guesser) for _ in range(self._learner.steps(len(self._batches)))]
        loss = float(np.mean(losses or [0]))
        if self._learner.generator == "shared":
            return vector_of(*self._shared), loss
        if "hand over" in inputs:
            return vector_of(self._generator), loss
        with torch.no_grad():
            shown = self._fakes(inputs["counts"])[0].rows
        return shown[:, : self._learner.layout.width].cpu().numpy().ravel(), loss

    def _fakes(self, counts: Singles) -> tuple[Fakes, Integers]:
        """In private, as many as the site's noisy size gives real rows: a surplus of either would bias the critic."""
        generator, plan = self._generator, self._learner.private
        if not plan:
            chosen = self._batches.rare_conditions(self._learner.batch)
            return fakes(generator, generator.blocks.conditions(chosen)), chosen
        most = min(MOST_FAKES, MOST_FAKE_CELLS // generator.blocks.width)
        count = int(np.clip(plan.rate * counts.sum(), FEWEST_FAKES, most))
        chosen, anchor = self._batches.public_conditions(count), ANCHOR * generator.shares
        return anchored_fakes(generator, generator.latent(count), generator.blocks.conditions(chosen), anchor), chosen

    def _train_both(self, counts: Singles, guesser: nn.Module | None) -> float:
        made, conditions = self._fakes(counts)
        self._train_critic(made.rows.detach(), conditions)
        loss = self._critic.generator_loss(made.rows) + made.penalty
        if guesser:
            loss = loss - CONFUSION * guesser(made.rows[:, : self._learner.layout.width]).log_softmax(1).mean()
        descend(self._for_generator, loss)
        return loss.item()

    def _train_critic(self, fake: Tensor, conditions: Integers) -> None:
        critic, learner = self._critic, self._learner
        if isinstance(critic, Critic):
            descend(self._for_critic, critic.wasserstein_loss(self._batches.meeting(conditions), fake))
            return
        assert self._private and learner.private
        parts = self._private.parts(len(self._batches), width=fake.shape[1], added=len(fake))
        real = (self._batches.rows(part) for part in parts)
        self._private.set(map(critic.row_losses, real, fake.tensor_split(len(parts))))
        noise = learner.private.multiplier
        critic.optimiser(learner.learning_rate, noise=noise, usual_batch=learner.batch, own_batch=len(fake)).step()

    def _judge(self, fake: Tensor) -> tuple[Singles, float]:
        """Train the critic on the coordinator's rows, and say how each should change."""
        width = self._learner.layout.width
        conditions = fake[:, width:].argmax(1).cpu().numpy() if fake.shape[1] > width else np.zeros(len(fake), int)
        for _ in range(self._learner.steps(min(len(self._batches), self._learner.batch))):
            self._train_critic(fake, conditions)
        loss = self._critic.generator_loss(fake.requires_grad_())
        return (torch.autograd.grad(loss, fake)[0] * len(fake)).cpu().numpy().ravel(), loss.item()
