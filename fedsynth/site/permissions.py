"""Which methods may ask which questions. A site that allows a method allows no more than these."""

from fedsynth.site import messages

# Questions that are not listed here are plain counts, which discovery and evaluation ask for every method.
ASKED_BY = {
    "pair products": {"moments"},
    "triple products": {"moments"},
    "leaf counts": {"cart", "bayes-net"},
    "candidate scores": {"genetic"},
    "GAN": {"fdp-ctgan", "dpgan", "ht-fed-gan", "fed-tgan", "fed-gan"},
    "distances": {"fed-tgan"},
    "split GAN": {"gtv"},
    "VAE": {"sgde", "dpd-fvae"},
}


def may_ask(method: str, question: messages.AnyQuestion) -> bool:
    match question:
        case messages.AskRound():
            return method in ASKED_BY[question.learner.kind]
        case messages.AskSum():
            return method in ASKED_BY.get(question.query.kind, {method})
    return True
