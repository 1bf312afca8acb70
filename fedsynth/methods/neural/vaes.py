"""VAEs, conditioned on the images' labels, or on a table's target if it has one."""

import math
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from fedsynth.errors import Refusal
from fedsynth.federation.federation import Federation, State
from fedsynth.federation.schedules import Schedule
from fedsynth.methods.method import Context, Method
from fedsynth.methods.neural.preparation import (
    Batch,
    Count,
    measured_layout,
    planned_noise,
    require_small_images,
    require_unmasked_replies,
    trained,
)
from fedsynth.models.autoencoding import encoder_for
from fedsynth.models.generator import Painter
from fedsynth.models.layout import Architecture, Layout
from fedsynth.models.networks import Decoder, vector_of
from fedsynth.models.neural import Decoders
from fedsynth.privacy.accounting import Allowance
from fedsynth.site.learners.catalogue import VaeLearner
from fedsynth.site.messages import SiteNoise
from fedsynth.study.study import Study
from fedsynth.tables.encoding import Encoding

MOMENTUM = 0.5
ROUGHNESS = 2.0
# Under site-level privacy, the noise along the mean update may be this large beside it.
MOST_NOISE = 0.25


class Vae(Method):
    takes_images: ClassVar[bool] = True

    rounds: Count = 20

    def check(self, study: Study) -> None:
        require_small_images(study)


class FedCvae(Vae):
    """Encoder and decoder, both averaged, without privacy."""

    private: ClassVar[bool] = False

    passes: Annotated[float, Field(gt=0, le=1000)] = 1
    batch: Batch = 50

    def train(self, federation: Federation, encoding: Encoding, context: Context) -> Decoders | Painter:
        layout = measured_layout(federation, encoding, numbers="bins", conditions="target")
        decoder = Architecture(layout=layout, latent=16, hidden=(128,), copies_condition=True)
        learner = VaeLearner(
            decoder=decoder, hidden=(128,), encoder="shared", learning_rate=3e-3, batch=self.batch, passes=self.passes
        )
        schedule = Schedule(federation, learner, context.record)
        return _averaged(schedule, learner, self.rounds, noise=None)


class PrivateVae(Vae):
    steps: Count = 10
    batch: Batch = 500

    def _learner(self, layout: Layout, **settings: Any) -> VaeLearner:
        hidden = (64 if layout.images else 32,)
        decoder = Architecture(layout=layout, latent=8, hidden=hidden, copies_condition=True, roughness=ROUGHNESS)
        return VaeLearner(decoder=decoder, hidden=hidden, learning_rate=1e-2, **{"batch": self.batch, **settings})

    def _with_dp_sgd(self, federation: Federation, layout: Layout, context: Context, **placement: Any) -> Schedule:
        plan, _, count_rho = planned_noise(
            federation, rho=federation.rho_left(), batch=self.batch, rounds=self.rounds, steps=self.steps
        )
        return Schedule(federation, self._learner(layout, private=plan, **placement), context.record, count_rho)


class Sgde(PrivateVae):
    """Lomurno et al. (2022): each site trains alone, and the decoders are pooled."""

    def check(self, study: Study) -> None:
        super().check(study)
        require_unmasked_replies(study)

    def train(self, federation: Federation, encoding: Encoding, context: Context) -> Decoders | Painter:
        layout = measured_layout(federation, encoding, numbers="bins", conditions="target")
        schedule = self._with_dp_sgd(federation, layout, context, decoder_placement="site")

        def advance(number: int, state: State) -> State:
            replies = schedule.collect(number, {}).values()
            decoders, counts = (
                np.stack(arrays) for arrays in zip(*((r.values, r.counts) for r in replies), strict=True)
            )
            if "decoders" in state:
                context.record("weight_change", float(np.linalg.norm(decoders - state["decoders"], axis=1).mean()))
            return {"decoders": decoders, "counts": counts}

        state = schedule.rounds(self.rounds, {}, advance)
        # Each class has its pooled share, and comes from the sites in proportion to their counts of it.
        choices = state["counts"] / state["counts"].sum(0) * layout.condition_shares
        return trained(Decoders(self._learner(layout).decoder, state["decoders"], choices))


class DpdFvae(PrivateVae):
    """Pfitzner and Arnrich (2022): only the decoder is shared. `encoder: shared` is the variant that it beat."""

    privacy: Literal["local", "central"] = "local"
    encoder: Literal["site", "shared"] = "site"
    clip: Annotated[float, Field(ge=1e-3, le=1e3)] = 1

    def check(self, study: Study) -> None:
        super().check(study)
        sites, privacy = len(study.site_names), study.privacy
        if self.privacy == "local" or privacy.epsilon is None:
            return
        multiplier = 2 * privacy.max_sites_per_person * math.sqrt(self.rounds / (2 * Allowance.of(study).rho))
        if sites < (needed := math.ceil(multiplier / MOST_NOISE)):
            raise Refusal(
                f"Central privacy hides a whole site among the others. With {sites} sites the noise would drown "
                f"the model: this epsilon and {self.rounds} rounds need {needed}. Use `privacy: local`."
            )

    def train(self, federation: Federation, encoding: Encoding, context: Context) -> Decoders | Painter:
        layout = measured_layout(federation, encoding, numbers="bins", conditions="target")
        learner = self._learner(layout, encoder=self.encoder, batch=20, passes=2)
        if self.privacy == "local":
            schedule, noise = self._with_dp_sgd(federation, layout, context, encoder=self.encoder), None
        else:
            schedule = Schedule(federation, learner, context.record)
            noise = SiteNoise(clip=self.clip, rho=federation.rho_left() / self.rounds)
        return _averaged(schedule, learner, self.rounds, noise)


def _averaged(schedule: Schedule, learner: VaeLearner, rounds: int, noise: SiteNoise | None) -> Decoders | Painter:
    def advance(number: int, state: State) -> State:
        shared = state["shared"]
        if noise:
            update = schedule.noisy_update(number, shared, noise).astype(np.float32)
        else:
            update = schedule.average(number, {"shared": shared}) - shared
        velocity = MOMENTUM * state["velocity"] + update
        return {"shared": shared + velocity, "velocity": velocity}

    decoder = vector_of(Decoder(learner.decoder))
    encoder = [vector_of(encoder_for(learner.decoder, learner.hidden))] if learner.encoder == "shared" else []
    shared = np.concatenate([decoder, *encoder])
    state = schedule.rounds(rounds, {"shared": shared, "velocity": np.zeros_like(shared)}, advance)
    return trained(Decoders.one(learner.decoder, state["shared"][: len(decoder)]))
