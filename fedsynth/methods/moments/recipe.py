"""Counts, pairs, pairs again where error remains, then triples; the mixture is refitted after each."""

from typing import ClassVar

from threadpoolctl import threadpool_limits

from fedsynth.federation.federation import Federation
from fedsynth.methods.method import Context, Method
from fedsynth.methods.moments.allocation import even_weights, reweighted_by_error
from fedsynth.methods.moments.estimate import Estimate
from fedsynth.methods.moments.features import pair_features, triple_features
from fedsynth.methods.moments.margins import Margins, column_counts
from fedsynth.methods.moments.plan import FIRST_COUNT_SHARE, FIRST_PAIR_SHARE, Plan
from fedsynth.models.generator import Painter
from fedsynth.models.mixture import Mixture
from fedsynth.queries.products import PairProducts, TripleProducts
from fedsynth.queries.tallies import RowCount
from fedsynth.tables.encoding import Encoding


class Moments(Method):
    takes_images: ClassVar[bool] = True

    def train(self, federation: Federation, encoding: Encoding, context: Context) -> Mixture | Painter:
        # The matrices are small: more threads would spend their time waiting for each other.
        with threadpool_limits(1, "blas"):
            if images := federation.terms.images:
                from fedsynth.methods.moments.images import gaussian_images  # Tables need no torch.

                return gaussian_images(federation, encoding, images, context)
            return _train(federation, encoding, context)


def _train(federation: Federation, encoding: Encoding, context: Context) -> Mixture:
    rho = federation.rho_left()
    row_sigma = federation.sigma(RowCount(), rho=rho)
    counts = [federation.sum(column_counts(encoding), rho=FIRST_COUNT_SHARE * rho)]
    plan = Plan(encoding.sizes, signal=federation.noisy_rows() / row_sigma)
    counts.append(federation.sum(column_counts(encoding), rho=(plan.count_share - FIRST_COUNT_SHARE) * rho))
    margins = Margins.of(counts, federation.noisy_rows(), plan)

    features = pair_features(margins, plan)
    if not PairProducts.possible(features):
        counts.append(federation.sum(column_counts(encoding), rho=federation.rho_left()))
        return Margins.of(counts, federation.noisy_rows(), plan).independent()

    target = federation.terms.evaluation.target
    for_triples = plan.triple_share * federation.rho_left() if TripleProducts.possible(features) else 0.0
    for_pairs = federation.rho_left() - for_triples

    weights = even_weights(features, margins, plan, target)
    pairs = PairProducts(encoding=encoding, features=features, weights=weights)
    pairs = pairs.clipping(margins.independent().stratified(plan.model_rows, context.rng)[1], plan.clip_quantile)
    estimate = Estimate(federation.sum(pairs, rho=FIRST_PAIR_SHARE * for_pairs), margins, plan, context)
    estimate.refit()

    pairs = reweighted_by_error(estimate.pairs, estimate.link_variances, more=1 / FIRST_PAIR_SHARE - 1)
    pairs = pairs.clipping(estimate.rows(), plan.clip_quantile)
    estimate.pairs.add(federation.sum(pairs, rho=federation.rho_left() - for_triples))

    if for_triples:
        estimate.refit()
        strongest = triple_features(estimate.pairs, estimate.chances, plan, target)
        triples = TripleProducts(encoding=encoding, features=strongest).clipping(estimate.rows(), plan.clip_quantile)
        estimate.add_triples(federation.sum(triples, rho=federation.rho_left()))
    return estimate.finish()
