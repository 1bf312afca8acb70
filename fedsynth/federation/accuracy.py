"""A classifier's accuracy on the held-out people, from one noisy sum."""

from fedsynth.arrays import Singles
from fedsynth.evaluation import noisy
from fedsynth.evaluation.noisy import PooledEvidence
from fedsynth.federation.federation import Federation
from fedsynth.models.layout import Layout
from fedsynth.models.networks import cores_shared_among
from fedsynth.queries.accuracy import Accuracy
from fedsynth.study.images import Images

SCORES = {"accuracy": noisy.accuracy, "balanced_accuracy": noisy.balanced_accuracy}


def pooled_accuracy(federation: Federation, of: Images | Layout, weights: Singles, *, rho: float) -> PooledEvidence:
    evidence = PooledEvidence()
    if reason := federation.why_no_pooled_scores:
        evidence.gaps = dict.fromkeys(SCORES, reason)
        return evidence
    with cores_shared_among(len(federation.sharing)):
        measured = federation.sum(Accuracy(of=of, weights_of_network=weights), rho=rho, part="holdout")
    for name, score in SCORES.items():
        evidence.score(name, score, measured.values[:-1].reshape(-1, 2), measured.sigma * federation.allowance.private)
    return evidence
