"""Does synthetic data help a federated classifier? The same one is trained by FedAvg in each of several ways."""

from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass

import numpy as np
import pyarrow as pa
import torch

from fedsynth.arrays import Integers, Singles
from fedsynth.errors import Refusal
from fedsynth.evaluation.learning import Curve
from fedsynth.evaluation.risk import Estimate
from fedsynth.federation.accuracy import SCORES, pooled_accuracy
from fedsynth.federation.federation import Federation, State
from fedsynth.federation.schedules import Schedule
from fedsynth.methods.neural.preparation import planned_noise
from fedsynth.models.classifiers import row_classifier, row_errors, row_inputs
from fedsynth.models.layout import Layout
from fedsynth.models.model import Model
from fedsynth.models.networks import Blocks, cores_shared_among, descend, vector_of
from fedsynth.site.learners.catalogue import ClassifierLearner
from fedsynth.site.learners.classifier import RATE
from fedsynth.tables.cells import as_cells

BATCH, PRIVATE_BATCH, PRIVATE_STEPS = 50, 500, 5
POINTS = 5
# The last point of a curve decides, so it gets this share of the curve's budget.
FOR_LAST_POINT = 0.5
POOL, SENT_EACH_ROUND, MOST_POOLED_VALUES = 20_000, 1000, 2 * 10**7
PRETRAINING_STEPS, PRETRAINING_BATCH = 600, 100


@dataclass(frozen=True)
class Way:
    name: str
    top_up: int = 0


class Experiment:
    """Spends `rho` on the people trained on, and again on those held out."""

    def __init__(self, federation: Federation, model: Model, rng: np.random.Generator, *, rho: float) -> None:
        terms, encoding = federation.terms, model.encoding
        assert terms.augmentation and terms.target
        self._federation, self._rng, self._rounds = federation, rng, terms.augmentation.rounds
        shares = np.repeat(1 / np.array(encoding.sizes), encoding.sizes)
        target = encoding.names.index(terms.target)
        self._layout = Layout(encoding=encoding, shares=tuple(shares), conditions=(target,), images=terms.images)
        self._states, self._offsets = self._layout.encode(pa.concat_tables(self._pool(model, target)), rng)
        top_ups = terms.augmentation.top_ups or [max(1, round(federation.noisy_rows() / len(federation.sharing) / 2))]
        topped = [Way(name, rows) for rows in dict.fromkeys(top_ups) for name in ("uniform", "minority")]
        self.ways = [Way("real only"), *topped, Way("pre-trained")]
        self._rho = rho / len(self.ways)
        self._first = vector_of(row_classifier(self._layout))

    def curve(self, way: Way, record: Callable[[str, float], None]) -> Curve:
        federation, count_rho, settings = self._federation, None, {"batch": BATCH}
        if federation.allowance.private:
            plan, batch, count_rho = planned_noise(
                federation, rho=self._rho, batch=PRIVATE_BATCH, rounds=self._rounds, steps=PRIVATE_STEPS
            )
            settings = {"batch": batch, "private": plan}  # type: ignore[dict-item]
        favours = {"favours": way.name} if way.top_up else {}
        learner = ClassifierLearner.model_validate({"of": self._layout, "top_up": way.top_up, **settings, **favours})
        schedule = Schedule(federation, learner, record, count_rho)
        scored = sorted({self._rounds * point // POINTS for point in range(POINTS)})

        def advance(number: int, state: State) -> State:
            if number in scored:
                point = self._scores(state["shared"], (1 - FOR_LAST_POINT) / len(scored))
                state = state | {"points": np.concatenate([state["points"], point])}
            inputs = {"shared": state["shared"], **(self._top_up() if way.top_up else {})}
            return state | {"shared": schedule.average(number, inputs)}

        first = self._pretrained() if way.name == "pre-trained" else self._first
        state = schedule.rounds(self._rounds, {"shared": first, "points": np.zeros((0, 2, 3), np.float32)}, advance)
        points = np.concatenate([state["points"], self._scores(state["shared"], FOR_LAST_POINT)])
        scores = {
            name: {
                number: Estimate(*point.tolist())
                for number, point in zip([*scored, self._rounds], points[:, place], strict=True)
                if not np.isnan(point).any()
            }
            for place, name in enumerate(SCORES)
        }
        return Curve(way.name, way.top_up, self._rounds, scores)

    def _pool(self, model: Model, target: int) -> Iterator[pa.Table]:
        """As many synthetic rows of each class, but for those that the model never generates."""
        coding = model.encoding.codings[target]
        rows = max(1, min(POOL, MOST_POOLED_VALUES // self._layout.width) // coding.missing)
        for label in coding.state_names()[:-1]:
            try:
                yield from map(as_cells, model.batches(rows, {coding.name: label}, int(self._rng.integers(2**63))))
            except Refusal:
                continue

    def _some(self, count: int) -> tuple[Integers, Singles]:
        chosen = self._rng.choice(len(self._states), min(count, len(self._states)), replace=False)
        return self._states[chosen], self._offsets[chosen]

    def _top_up(self) -> State:
        states, offsets = self._some(SENT_EACH_ROUND)
        return {"states": states.astype(np.float32), "offsets": offsets}

    @cores_shared_among()
    def _pretrained(self) -> Singles:
        network, blocks = row_classifier(self._layout), Blocks(self._layout)
        # The sites' own optimiser: after Adam, their plain steps learn more slowly than from nothing.
        optimiser = torch.optim.SGD(network.parameters(), RATE)
        for _ in range(PRETRAINING_STEPS):
            descend(optimiser, row_errors(network, *row_inputs(blocks, *self._some(PRETRAINING_BATCH))).mean())
        return vector_of(network)

    def _scores(self, weights: Singles, share: float) -> Singles:
        found = pooled_accuracy(self._federation, self._layout, weights, rho=share * self._rho).scores
        return np.array([[astuple(found[name]) if name in found else [np.nan] * 3 for name in SCORES]], np.float32)
