"""The one GAN step, for every placement of generator and critic, with or without privacy."""

import numpy as np
import torch
from torch import Tensor, nn

from fedsynth.arrays import Integers, Singles
from fedsynth.models.adversarial import Critic, fakes, site_guesser
from fedsynth.models.networks import Decoder, adam, descend, device, load_vector, vector_of
from fedsynth.privacy.private_gradients import PrivateGradients
from fedsynth.queries.query import Rows
from fedsynth.site.learners.batches import Batches
from fedsynth.site.learners.catalogue import GanLearner, Inputs
from fedsynth.site.learners.distances import similarity_weight

CONFUSION = 0.1
# A noisy critic needs longer steps than the generator, to stay ahead of it.
CRITIC_LEAD = 5


class GanTraining:
    """Inputs are the `shared` weights; or `fakes` from a generator at the coordinator; or its `guesser`."""

    def __init__(self, learner: GanLearner, rows: Rows, kept: Singles | None) -> None:
        self._learner, self._batches = learner, Batches(rows, learner.layout)
        self._generator, self._critic = Decoder(learner.decoder), Critic(learner.layout, learner.hidden, learner.pack)
        placed = [(self._generator, learner.generator), (self._critic, learner.critic)]
        self._shared, self._own = ([net for net, place in placed if place == here] for here in ("shared", "site"))
        if kept is not None:
            load_vector(kept, *self._own)
        self._for_generator = adam([self._generator], learner.learning_rate)
        self._for_critic = adam([self._critic], learner.learning_rate * (CRITIC_LEAD if learner.private else 1))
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
        steps = self._learner.steps(len(self._batches))
        losses = [self._train_both(step, step == steps - 1, guesser) for step in range(steps)]
        loss = float(np.mean(losses or [0]))
        if self._learner.generator == "shared":
            return vector_of(*self._shared), loss
        if "hand over" in inputs:
            return vector_of(self._generator), loss
        with torch.no_grad():
            shown = fakes(self._generator, self._generator.blocks.conditions(self._conditions())).rows
        return shown[:, : self._learner.layout.width].cpu().numpy().ravel(), loss

    def _conditions(self) -> Integers:
        draw = self._batches.public_conditions if self._private else self._batches.rare_conditions
        return draw(self._learner.batch)

    def _train_both(self, step: int, last: bool, guesser: nn.Module | None) -> float:
        conditions, generator_turn = self._conditions(), (step + 1) % self._learner.critic_steps == 0 or last
        with torch.set_grad_enabled(generator_turn):
            made = fakes(self._generator, self._generator.blocks.conditions(conditions))
        self._train_critic(made.rows.detach(), conditions)
        if not generator_turn:
            return 0.0
        loss = self._generator_loss(made.rows) + made.disobedience
        if guesser:
            loss = loss - CONFUSION * guesser(made.rows[:, : self._learner.layout.width]).log_softmax(1).mean()
        descend(self._for_generator, loss)
        return loss.item() * self._learner.critic_steps

    def _train_critic(self, fake: Tensor, conditions: Integers) -> None:
        if self._private:
            real = self._batches.rows(self._private.batch(len(self._batches)))
            self._private.set(lambda: self._critic.row_losses(real, fake))
            self._for_critic.step()
        else:
            descend(self._for_critic, self._critic.wasserstein_loss(self._batches.meeting(conditions), fake))

    def _generator_loss(self, fake: Tensor) -> Tensor:
        scores = self._critic(fake)
        return (nn.functional.softplus(-scores) if self._private else -scores).mean()

    def _judge(self, fake: Tensor) -> tuple[Singles, float]:
        """Train the critic on the coordinator's rows, and say how each should change."""
        width = self._learner.layout.width
        conditions = fake[:, width:].argmax(1).cpu().numpy() if fake.shape[1] > width else np.zeros(len(fake), int)
        for _ in range(self._learner.steps(min(len(self._batches), self._learner.batch))):
            self._train_critic(fake, conditions)
        loss = self._generator_loss(fake.requires_grad_())
        return (torch.autograd.grad(loss, fake)[0] * len(fake)).cpu().numpy().ravel(), loss.item()
