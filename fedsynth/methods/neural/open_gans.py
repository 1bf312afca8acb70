"""Federated CTGANs, without privacy."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import torch
from pydantic import Field, model_validator

from fedsynth.federation.federation import Federation, State
from fedsynth.federation.schedules import Schedule
from fedsynth.methods.method import Context, Method
from fedsynth.methods.neural.averaging import averaged_gan
from fedsynth.methods.neural.preparation import (
    Batch,
    Count,
    measured_layout,
    require_small_images,
    require_unmasked_replies,
    trained,
)
from fedsynth.models.adversarial import fakes, site_guesser
from fedsynth.models.generator import Painter
from fedsynth.models.layout import Architecture, Layout
from fedsynth.models.networks import Decoder, adam, descend, device, load_vector, vector_of
from fedsynth.models.neural import Decoders
from fedsynth.site.learners.catalogue import DistanceLearner, GanLearner, Similarity
from fedsynth.study.study import Study
from fedsynth.tables.encoding import Encoding

GUESSER_STEPS = 20

Width = Annotated[int, Field(ge=2, le=1024)]
Pack = Annotated[int, Field(ge=1, le=10)]
Rate = Annotated[float, Field(gt=0, le=1)]


class FederatedCtgan(Method):
    private: ClassVar[bool] = False

    rounds: Count = 30
    passes: Annotated[float, Field(gt=0, le=1000)] = 2
    batch: Batch = 200
    width: Width = 128
    pack: Pack = 2
    learning_rate: Rate = 1e-3

    @model_validator(mode="after")
    def _whole_packs(self) -> Self:
        if self.batch % self.pack:
            raise ValueError("`pack` must divide `batch`")
        return self

    def _learner(self, layout: Layout, **placement: Any) -> GanLearner:
        return GanLearner(
            decoder=Architecture(
                layout=layout, latent=self.width // 2, hidden=(self.width,) * 2, residual=True, copies_condition=True
            ),
            hidden=(self.width,) * 2,
            pack=self.pack,
            batch=self.batch,
            learning_rate=self.learning_rate,
            **{"passes": self.passes, **placement},
        )


class FedTgan(FederatedCtgan):
    """Zhao et al. (2021)."""

    width: Width = 64
    pack: Pack = 1
    learning_rate: Rate = 3e-3

    def train(self, federation: Federation, encoding: Encoding, context: Context) -> Decoders:
        layout, sites = (
            measured_layout(federation, encoding, numbers="modes", conditions="categories"),
            len(federation.sharing),
        )
        measuring = Schedule(federation, DistanceLearner(pooled=layout), context.record)
        distances = measuring.rounds(1, {}, lambda number, _: {"mean": measuring.average(number, {})})["mean"]
        similarity = Similarity(mean_distances=distances, rows=federation.noisy_rows(), sites=sites)
        learner = self._learner(layout, similarity=similarity)
        return averaged_gan(Schedule(federation, learner, context.record), learner, self.rounds)


class FedGan(FederatedCtgan):
    """The configurations of Little, Elliot and Allmendinger's review (2023), and Weldon et al.'s serial schedule."""

    takes_images: ClassVar[bool] = True

    configuration: Literal["A", "B", "C", "D", "E"] = "A"
    schedule: Literal["parallel", "serial"] = "parallel"

    @model_validator(mode="after")
    def _serial_needs_a_travelling_generator(self) -> Self:
        if self.schedule == "serial" and self.configuration in "DE":
            raise ValueError("the serial schedule passes a generator from site to site, so it needs A, B or C")
        return self

    def check(self, study: Study) -> None:
        require_small_images(study)
        if self.schedule == "serial" or self.configuration == "E":
            require_unmasked_replies(study)

    def train(self, federation: Federation, encoding: Encoding, context: Context) -> Decoders | Painter:
        return trained(self._decoders(federation, encoding, context))

    def _decoders(self, federation: Federation, encoding: Encoding, context: Context) -> Decoders:
        layout, sites = (
            measured_layout(federation, encoding, numbers="modes", conditions="categories"),
            len(federation.sharing),
        )
        if self.configuration == "D":
            learner = self._learner(layout, generator="coordinator", critic="site", passes=1)
            steps = self.rounds * learner.model_copy(update={"passes": self.passes}).steps(
                round(federation.noisy_rows() / sites)
            )
            return _generator_at_coordinator(Schedule(federation, learner, context.record), learner, steps, context)
        if self.configuration == "E":
            learner = self._learner(layout, generator="site", critic="site")
            return _guesser_at_coordinator(Schedule(federation, learner, context.record), learner, self.rounds)
        serial = self.schedule == "serial"
        learner = self._learner(layout, critic="site" if self.configuration == "C" else "shared")
        momentum = 0.5 if self.configuration == "B" and not serial else 0.0
        schedule = Schedule(federation, learner, context.record)
        return averaged_gan(schedule, learner, self.rounds, momentum=momentum, serial=serial)


def _generator_at_coordinator(schedule: Schedule, learner: GanLearner, steps: int, context: Context) -> Decoders:
    """Fake rows go out, and the mean of the critics' gradients on them comes back."""
    generator, shares = Decoder(learner.decoder), learner.layout.condition_shares
    optimiser = adam([generator], learner.learning_rate)

    def advance(number: int, state: State) -> State:
        load_vector(state["generator"], generator)
        made = fakes(generator, generator.blocks.conditions(context.rng.choice(len(shares), learner.batch, p=shares)))
        slopes = torch.tensor(schedule.average(number, {"fakes": made.rows.detach().cpu().numpy()}), device=device())
        descend(optimiser, (made.rows * slopes.view_as(made.rows)).sum(1).mean() + made.penalty)
        return {"generator": vector_of(generator)}

    return Decoders.one(
        learner.decoder, schedule.rounds(steps, {"generator": vector_of(generator)}, advance)["generator"]
    )


def _guesser_at_coordinator(schedule: Schedule, learner: GanLearner, rounds: int) -> Decoders:
    """Sites send fake rows, and learn to make rows whose site the coordinator cannot guess."""
    sites = len(schedule.federation.sharing)
    guesser = site_guesser(learner.layout, sites)
    optimiser, makers = (
        adam([guesser], learner.learning_rate),
        torch.arange(sites, device=device()).repeat_interleave(learner.batch),
    )

    def advance(number: int, state: State) -> State:
        inputs = {"guesser": state["guesser"], "sites": np.array([sites], np.float32)}
        if number == rounds - 1:
            replies = schedule.collect(number, inputs | {"hand over": np.zeros(0, np.float32)}).values()
            sizes = np.array([reply.counts.sum() for reply in replies], np.float32)
            return {"generators": np.stack([reply.values for reply in replies]), "sizes": sizes}
        shown = np.concatenate([reply.values for reply in schedule.collect(number, inputs).values()])
        rows = torch.tensor(shown, device=device()).view(len(makers), -1)
        load_vector(state["guesser"], guesser)
        for _ in range(GUESSER_STEPS):
            descend(optimiser, torch.nn.functional.cross_entropy(guesser(rows), makers))
        return {"guesser": vector_of(guesser)}

    state = schedule.rounds(rounds, {"guesser": vector_of(guesser)}, advance)
    return Decoders(learner.decoder, state["generators"], np.outer(state["sizes"], learner.layout.condition_shares))
