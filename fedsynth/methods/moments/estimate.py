"""The mixture that best explains everything measured so far."""

import numpy as np

from fedsynth.arrays import Floats, Integers, Singles
from fedsynth.methods.method import Context
from fedsynth.methods.moments.margins import Margins
from fedsynth.methods.moments.plan import Plan
from fedsynth.methods.moments.targets import PairRounds, TripleRound
from fedsynth.models.mixture import Mixture
from fedsynth.models.mixture_fit import Loss, MixtureFit
from fedsynth.models.moment_losses import ShareLoss
from fedsynth.progress import watcher
from fedsynth.queries.products import PairProducts, TripleProducts
from fedsynth.queries.query import Measurement

RATE = 0.25
STEPS_BETWEEN_ROUNDS, LAST_STEPS = 100, 250
STEPS_PER_CLIP_CORRECTION, STEPS_PER_PRIOR_UPDATE = 50, 10
# Links take this long to form. A prior learned sooner would hold them at zero.
STEPS_BEFORE_LEARNING = 40


class Estimate:
    def __init__(self, first: Measurement[PairProducts], margins: Margins, plan: Plan, context: Context) -> None:
        self._margins, self._plan, self._context = margins, plan, context
        self._fit = MixtureFit([column.shares for column in margins.columns], plan.components, plan.pull, context.rng)
        self._steps = 0
        self._shares = ShareLoss(
            np.concatenate([column.measured for column in margins.columns]),
            1 / np.concatenate([column.variances for column in margins.columns]) / plan.caution**2,
        )
        self.pairs = PairRounds(first, margins, plan.caution)
        self._prior = self.pairs.link_prior()
        self._triples: TripleRound | None = None

    @property
    def chances(self) -> Singles:
        return self._fit.chances

    @property
    def link_variances(self) -> Floats:
        return self._prior.variances

    def add_triples(self, measured: Measurement[TripleProducts]) -> None:
        self._triples = TripleRound(measured, self._margins, self._plan.caution, self.chances, self.rows())

    def rows(self) -> Integers:
        """Rows of the model, with one state standing for each group."""
        _, codes = self._fit.mixture().stratified(self._plan.model_rows, self._context.rng)
        for place, column in enumerate(self._margins.columns):
            codes[:, place] = column.representatives[codes[:, place]]
        return codes

    def refit(self) -> None:
        self._descend(np.full(STEPS_BETWEEN_ROUNDS, RATE))

    def finish(self) -> Mixture:
        self._descend(RATE * np.linspace(3.3, 0.05, LAST_STEPS).clip(max=1))
        fitted = self._fit.mixture()
        columns = zip(self._margins.columns, fitted.columns, strict=True)
        return Mixture(fitted.weights, [column.spread(chances) for column, chances in columns])

    def _descend(self, rates: Floats) -> None:
        watcher().detail("fitting the model")
        self._fit.restart()
        for stretch in rates.reshape(-1, STEPS_PER_CLIP_CORRECTION):
            rows = self.rows()
            pairs = self.pairs.loss(self._prior, rows)
            losses: list[Loss] = [self._shares, pairs, *([self._triples.loss(rows)] if self._triples else [])]
            for rate in stretch.tolist():
                self._fit.step(losses, rate)
                self._steps += 1
                if self._steps > STEPS_BEFORE_LEARNING and self._steps % STEPS_PER_PRIOR_UPDATE == 0:
                    self._prior.learn(pairs.precisions[:-1, :-1])
            self._context.record("pair_misfit", pairs.misfit(self.chances))
