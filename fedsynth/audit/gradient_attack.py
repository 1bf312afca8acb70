"""What one step of DP-SGD says about a canary.

A coordinator need not train as the method does. This one spends the training's whole budget on one step over
all rows, from weights of its choice, and asks for each site's own weights back.
"""

import math
from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from fedsynth.arrays import Singles
from fedsynth.privacy.subsampling import DpSgd
from fedsynth.queries.query import Rows
from fedsynth.site.learners.catalogue import AnyLearner, LocalTraining
from fedsynth.site.messages import AskRound
from fedsynth.study.study import Privacy

SMALLEST_BATCH = 10
# So many copies of the canary drown the least noise that a plan can have, and a GAN's fakes.
COPIES = 500
LEAST_NOISE = DpSgd(rate=1, multiplier=0.1, steps=1)
# Zero weights make a VAE's gradient the same in every draw; large ones give gradients that the clip has to hold.
MAGNIFICATIONS = (0, 1, 2, 4)


class GradientAttack:
    def __init__(self, first_round: AskRound, plan: DpSgd, canary: Rows, privacy: Privacy) -> None:
        learner, copies = first_round.learner, Rows(canary.table.take(np.zeros(COPIES, int)))
        fresh = _training(_with(learner, "site", LEAST_NOISE), copies).kept()
        starts = [fresh * factor for factor in MAGNIFICATIONS]
        tried = [(start, _gradient(_with(learner, "shared", LEAST_NOISE), start, copies) / COPIES) for start in starts]
        self._start, gradient = max(tried, key=lambda pair: float(np.linalg.norm(pair[1])))
        self._weights = math.sqrt(2 / math.pi) * privacy.max_rows_per_person * gradient / plan.multiplier
        self.question = AskRound(
            run=first_round.run, learner=_with(learner, "shared", plan), inputs={"shared": self._start}, averaged=False
        )

    def evidence(self, trained: Singles) -> float:
        """A first step shows the sign of each noisy gradient. This is their log-likelihood ratio, nearly."""
        return float(self._weights @ np.sign(self._start - trained))


def _with(learner: AnyLearner, placement: str, plan: DpSgd) -> AnyLearner:
    placed = {name: placement for name, value in learner if value in ("shared", "site")}
    return learner.model_copy(update={**placed, "private": plan, "batch": SMALLEST_BATCH})


def _training(learner: AnyLearner, rows: Rows) -> LocalTraining:
    training: LocalTraining = resolve_name(learner.training)(learner, rows, None)
    return training


def _gradient(learner: AnyLearner, start: Singles, rows: Rows) -> Singles:
    """From the attacker's own copy of the learner, whose private step is made to add its gradient to the weights."""
    stepped: list[torch.optim.Optimizer] = []

    def add_gradient(optimiser: torch.optim.Optimizer, *_: Any) -> None:
        for group in () if stepped else optimiser.param_groups:
            for parameter in group["params"]:
                parameter.data += parameter.grad
        stepped.append(optimiser)

    with register_optimizer_step_post_hook(add_gradient):
        return np.asarray(_training(learner, rows).step({"shared": start, "counts": np.ones(1, np.float32)})[0] - start)
