"""Measured sums as the means that the mixture should have, and how precisely each is known.

Clipping shrinks unusual rows. Rows drawn from the model tell by how much, at no cost in privacy.
"""

import numpy as np

from fedsynth.arrays import Floats, Integers, Singles
from fedsynth.methods.moments.margins import Margins
from fedsynth.models.moment_losses import LinkPrior, PairLoss, TripleLoss, triple_means
from fedsynth.queries.products import PairProducts, Products, TripleProducts
from fedsynth.queries.query import Measurement

# How quickly links are expected to fade toward a column's smaller features, as a power of their variance.
ORDERED_FADING, LABEL_FADING = 0.7, 0.4
# The common variance of three-way effects counts as this many observations for each three columns.
COMMON_VARIANCE_WEIGHT = 2.0


def _unclipped_means(measured: Measurement[Products], rows: float, model_rows: Integers) -> Floats:
    query = measured.query
    return query.symmetric(measured.values / rows + query.clipped_off(model_rows) / len(model_rows))


class PairRounds:
    """Rounds that share their features, pooled entry by entry, in units that give each feature a variance of one."""

    def __init__(self, first: Measurement[PairProducts], margins: Margins, caution: float) -> None:
        self.query, self._margins, self._caution = first.query, margins, caution
        self.shares = np.concatenate([column.shares for column in margins.columns])
        features = margins.of_groups(self.query.features)
        self._variances = np.r_[self.shares @ features[:, :-1] ** 2, 1]
        self.whitened = features / np.sqrt(self._variances)
        self.scales = np.sqrt(np.outer(self._variances, self._variances))
        self.precisions = np.zeros(self.scales.shape)
        self._rounds: list[tuple[Measurement[PairProducts], Floats]] = []
        self.add(first)

    def add(self, measured: Measurement[PairProducts]) -> None:
        weights = measured.query.entry_weights
        units = (weights + weights.T) * self.scales
        precision = (self._margins.rows / (self._caution * measured.sigma)) ** 2
        self._rounds.append((measured, units * precision))
        self.precisions += units**2 * precision

    def link_prior(self) -> LinkPrior:
        owners, variances = self.query.owners[:-1], self._variances[:-1]
        largest = variances[np.searchsorted(owners, owners)]
        fading = np.array([ORDERED_FADING if column.ordered else LABEL_FADING for column in self._margins.columns])
        return LinkPrior(owners, (variances / largest) ** fading[owners])

    def loss(self, prior: LinkPrior, model_rows: Integers) -> PairLoss:
        rows = self._margins.rows
        weighted = sum(weight * _unclipped_means(measured, rows, model_rows) for measured, weight in self._rounds)
        return PairLoss(self.whitened, prior, weighted / np.maximum(self.precisions, 1e-30), self.precisions)


class TripleRound:
    """Most three-way means follow from the pairs, so each is shrunk toward what the fit expected before it."""

    def __init__(
        self,
        measured: Measurement[TripleProducts],
        margins: Margins,
        caution: float,
        chances: Singles,
        model_rows: Integers,
    ) -> None:
        query = measured.query
        self._measured, self._rows = measured, margins.rows
        self._features = margins.of_groups(query.features)
        self._expected = triple_means(self._features, chances)
        precision = (margins.rows / (caution * measured.sigma)) ** 2
        self._precisions = query.symmetric(np.full(query.entries, precision))

        surprises = (_unclipped_means(measured, margins.rows, model_rows) - self._expected)[query.sent]
        factors = np.argwhere(query.sent)
        shares = np.concatenate([column.shares for column in margins.columns])
        sizes = (shares @ self._features**2)[factors].prod(1)
        # Products with the constant are pairs, which have a prior of their own.
        three_way = factors[:, 2] < len(query.owners) - 1
        _, tables = np.unique(query.owners[factors[three_way]], axis=0, return_inverse=True)
        trust = np.ones(query.entries)
        trust[three_way] = _trust(surprises[three_way] * precision**0.5, sizes[three_way] * precision, tables)
        self._trust = query.symmetric(trust)

    def loss(self, model_rows: Integers) -> TripleLoss:
        surprises = _unclipped_means(self._measured, self._rows, model_rows) - self._expected
        return TripleLoss(self._features, self._expected + self._trust * surprises, self._precisions)


def _trust(surprises: Floats, sizes: Floats, tables: Integers) -> Floats:
    """The part of each surprise that is signal, given noise of variance one (empirical Bayes).

    The signal's variance is the entry's size times a variance that each table of three columns has to itself.
    """
    common = max(((surprises**2 - 1) * sizes).sum() / (sizes**2).sum(), 1e-5)
    variances = np.full(tables.max() + 1, common)
    for _ in range(15):
        trust = 1 - 1 / (1 + variances[tables] * sizes)
        squares = np.bincount(tables, (trust * surprises) ** 2 / sizes) + COMMON_VARIANCE_WEIGHT * common
        variances = squares / (np.bincount(tables, trust) + COMMON_VARIANCE_WEIGHT)
    return np.asarray(trust)
