"""A classifier's local steps, on the site's rows and a top-up of synthetic ones."""

import numpy as np
import torch

from fedsynth.arrays import Floats, Integers, Singles
from fedsynth.errors import Refusal
from fedsynth.models.classifiers import row_classifier, row_errors, row_inputs
from fedsynth.models.layout import Layout
from fedsynth.models.networks import Blocks, descend, load_vector, vector_of
from fedsynth.privacy.private_gradients import PrivateGradients
from fedsynth.queries.query import Rows
from fedsynth.site.learners.catalogue import ClassifierLearner, Inputs

# Plain gradient descent, as in FedAvg. Clipped gradients are short, so private steps are longer.
RATE, PRIVATE_RATE = 0.1, 2.0
MOST_STEPS = 1000


def top_up_shares(counts: Floats, favours: str) -> Floats:
    """Even over the classes, or by each one's shortfall from the commonest."""
    weights = counts.max() - counts if favours == "minority" else np.ones(len(counts))
    return np.asarray((weights + 1e-9) / (weights + 1e-9).sum())


def _require_whole_rows(layout: Layout, inputs: Inputs) -> None:
    """Which rows are drawn depends on the site's counts, so a bad one must fail before any is."""
    states, offsets = (inputs.get(name, np.zeros(0)) for name in ("states", "offsets"))
    ends = layout.starts + layout.sizes
    ends[layout.conditions[0]] -= 1  # Every row has a class.
    shapes = (len(states), len(ends)), (len(states), layout.width - len(layout.shares))
    if (states.shape, offsets.shape) != shapes or not (
        len(states) and ((states >= layout.starts) & (states < ends)).all()
    ):
        raise Refusal("The synthetic rows do not fit the classifier.")


class ClassifierTraining:
    """Inputs are the `shared` weights, and synthetic `states` and `offsets`. In private, `counts` are noisy."""

    weight: float | None = None

    def __init__(self, learner: ClassifierLearner, rows: Rows, kept: Singles | None) -> None:
        self._learner, self._blocks, self._rng = learner, Blocks(learner.layout), np.random.default_rng()
        self._states, self._offsets = learner.layout.encode(rows.table, np.random.default_rng())
        self._network = row_classifier(learner.layout)
        self._private = learner.private and PrivateGradients(learner.private, [self._network])
        rate = PRIVATE_RATE / learner.batch if learner.private else RATE
        self._optimiser = torch.optim.SGD(self._network.parameters(), rate)

    def kept(self) -> Singles:
        return np.zeros(0, np.float32)

    def step(self, inputs: Inputs) -> tuple[Singles, float]:
        load_vector(inputs["shared"], self._network)
        learner, count, losses = self._learner, len(self._states), [0.0]
        chances, plan = self._chances(inputs), learner.private
        steps = plan.steps if plan else min(MOST_STEPS, -(-(count + learner.top_up) // learner.batch))
        for _ in range(steps):
            if plan and self._private:
                added = min(round(plan.rate * learner.top_up), 10 * learner.batch)
                parts = self._private.parts(count, width=self._blocks.width, added=added)
            else:
                added = self._rng.binomial(learner.batch, learner.top_up / (count + learner.top_up))
                parts = [self._rng.integers(max(count, 1), size=learner.batch - added)]
            made = self._rng.choice(len(chances), added, p=chances) if added else np.zeros(0, int)
            batches = zip(parts, np.array_split(made, len(parts)), strict=True)
            errors = (row_errors(self._network, *self._batch(*batch, inputs)) for batch in batches)
            if self._private:
                self._private.set(errors)
                self._optimiser.step()
            else:
                descend(self._optimiser, loss := next(errors).mean())
                losses.append(loss.item())
        return vector_of(self._network), sum(losses) / max(steps, 1)

    def _chances(self, inputs: Inputs) -> Floats:
        """Of each synthetic row, so that the classes get their shares of the top-up."""
        if not self._learner.top_up:
            return np.zeros(0)
        layout = self._learner.layout
        _require_whole_rows(layout, inputs)
        classes = inputs["states"][:, layout.conditions[0]].astype(int) - layout.condition_states[0]
        shares = top_up_shares(inputs["counts"][:-1].astype(float), self._learner.favours)
        chances = shares[classes] / np.bincount(classes)[classes]
        return np.asarray(chances / chances.sum())

    def _batch(self, real: Integers, made: Integers, inputs: Inputs) -> tuple[torch.Tensor, torch.Tensor]:
        states, offsets = self._states[real], self._offsets[real]
        if len(made):
            states = np.vstack([states, inputs["states"][made].astype(int)])
            offsets = np.vstack([offsets, inputs["offsets"][made]])
        return row_inputs(self._blocks, states, offsets)
