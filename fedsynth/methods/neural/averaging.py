"""Training a GAN whose generator all sites share."""

import numpy as np

from fedsynth.federation.federation import State
from fedsynth.federation.schedules import Schedule
from fedsynth.models.networks import Decoder, vector_of
from fedsynth.models.neural import Decoders
from fedsynth.site.learners.catalogue import GanLearner
from fedsynth.site.learners.gan import critic_of

# The share of the rounds after which generators enter the mean.
SETTLING = 0.6


def averaged_gan(
    schedule: Schedule, learner: GanLearner, rounds: int, *, momentum: float = 0.0, serial: bool = False
) -> Decoders:
    """Without momentum the coordinator only passes the mean on; with it, it steps a GAN of its own."""
    generator = vector_of(Decoder(learner.decoder))
    critic = [vector_of(critic_of(learner))] if learner.critic == "shared" else []
    is_variance = Decoder(learner.decoder).variances()

    def advance(number: int, state: State) -> State:
        trained = (schedule.in_turn if serial else schedule.average)(number, {"shared": state["shared"]})
        velocity = momentum * state["velocity"] + trained - state["shared"] if momentum else trained - state["shared"]
        shared = state["shared"] + velocity
        # Batch normalisation's variances must stay positive, so they take no momentum.
        shared[: len(generator)][is_variance] = trained[: len(generator)][is_variance]
        # A GAN circles its goal, so the mean of the later generators is better than the last.
        settled = state["settled"] + (shared[: len(generator)] - state["settled"]) / max(
            1, number + 1 - int(turns * SETTLING)
        )
        return {
            "shared": shared,
            "settled": settled.astype(np.float32),
            "velocity": velocity if momentum else state["velocity"],
        }

    turns = rounds * len(schedule.federation.sharing) if serial else rounds
    state = schedule.rounds(
        turns,
        {"shared": np.concatenate([generator, *critic]), "settled": generator, "velocity": np.zeros(1, np.float32)},
        advance,
    )
    return Decoders.one(learner.decoder, state["settled"])
