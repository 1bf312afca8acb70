"""Which methods may ask which questions. A site that allows a method allows no more than these."""

from fedsynth.site import messages
from fedsynth.site.learners.catalogue import ClassifierLearner
from fedsynth.study.study import Terms

# Questions that are not listed here are plain counts, which discovery and evaluation ask for every method.
ASKED_BY = {
    "pair products": {"moments"},
    "triple products": {"moments"},
    "image norms": {"moments"},
    "image sums": {"moments"},
    "image scatters": {"moments"},
    "image tones": {"moments"},
    "leaf counts": {"cart", "bayes-net"},
    "candidate scores": {"genetic"},
    "GAN": {"fdp-ctgan", "dpgan", "ht-fed-gan", "fed-tgan", "fed-gan"},
    "distances": {"fed-tgan"},
    "split GAN": {"gtv"},
    "VAE": {"sgde", "dpd-fvae", "fed-cvae"},
}


def may_ask(terms: Terms, question: messages.AnyQuestion) -> bool:
    method = terms.method.name
    match question:
        case messages.AskRound(learner=ClassifierLearner()):
            return terms.augmentation is not None
        case messages.AskRound():
            return method in ASKED_BY[question.learner.kind]
        case messages.AskSum():
            return method in ASKED_BY.get(question.query.kind, {method})
    return True
