"""The ways in which rounds of local training are put together: averaged, one site after another, or collected."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from fedsynth.arrays import Floats, Singles
from fedsynth.federation.federation import Federation, State
from fedsynth.models.networks import cores_shared_among
from fedsynth.privacy.noise import AVERAGE_UNITS, unmasked
from fedsynth.site import messages
from fedsynth.site.learners.catalogue import AnyLearner, Inputs
from fedsynth.site.training import site_noise_plan


@dataclass(frozen=True)
class Schedule:
    """`count_rho` pays for each site's noisy size, in the first round of a private training."""

    federation: Federation
    learner: AnyLearner
    record: Callable[[str, float], None]
    count_rho: float | None = None

    def rounds(self, count: int, state: State, advance: Callable[[int, State], State]) -> State:
        with cores_shared_among(len(self.federation.sharing)):
            return self.federation.checkpointed(count, state, advance)

    def average(self, number: int, inputs: Inputs) -> Singles:
        """The weighted mean of the sites' outputs, through a masked sum."""
        shares = self.federation.train(self._question(number, inputs), messages.MaskedShare)
        *totals, weight = np.split(unmasked([share.words for share in shares.values()]) / AVERAGE_UNITS, [-2, -1])
        mean, loss = (total / max(weight[0], 1e-9) for total in totals)
        self._record(inputs, mean, loss[0])
        return np.asarray(mean, np.float32)

    def noisy_update(self, number: int, shared: Singles, noise: messages.SiteNoise) -> Floats:
        """The plain mean of the sites' clipped updates, with noise that hides any one site."""
        question = self._question(number, {"shared": shared}).model_copy(update={"site_noise": noise})
        shares = self.federation.train(question, messages.MaskedShare)
        plan = site_noise_plan(noise, len(shared), self.federation.terms, len(shares))
        update = plan.total([share.words for share in shares.values()]) / len(shares)
        self._record({"shared": shared}, shared + update, 0.0)
        return update

    def collect(self, number: int, inputs: Inputs, only: str | None = None) -> dict[str, messages.Trained]:
        """Each site's own output, or that of `only`, in the clear."""
        question = self._question(number, inputs).model_copy(update={"averaged": False, "only": only})
        replies = self.federation.train(question, messages.Trained)
        trained = {site: reply for site, reply in replies.items() if only in (None, site)}
        self._record({}, np.zeros(0), float(np.mean([reply.loss for reply in trained.values()])))
        return trained

    def in_turn(self, number: int, inputs: Inputs) -> Singles:
        """Round `number` goes to the next site alone."""
        sites = list(self.federation.sharing)
        (reply,) = self.collect(number, inputs, only=sites[number % len(sites)]).values()
        return reply.values

    def _question(self, number: int, inputs: Inputs) -> messages.AskRound:
        count_rho = self.count_rho if number == 0 else None
        return messages.AskRound(
            run=self.federation.run, learner=self.learner, inputs=dict(inputs), count_rho=count_rho
        )

    def _record(self, inputs: Mapping[str, Singles], after: Floats, loss: float) -> None:
        if "shared" in inputs:
            self.record("weight_change", float(np.linalg.norm(after - inputs["shared"])))
        if loss:
            self.record("loss", float(loss))
