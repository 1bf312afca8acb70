"""One round of local training: what it costs, what leaves the site, and what is kept for the next."""

import hashlib
import math
from pkgutil import resolve_name

import numpy as np

from fedsynth.arrays import Floats, FloatsField, Integers, Singles, SinglesField, Words, WordsField
from fedsynth.errors import Refusal
from fedsynth.privacy.accounting import Allowance, Cost
from fedsynth.privacy.noise import AVERAGE_UNITS, NoisePlan, add_noise
from fedsynth.queries.query import Rows
from fedsynth.site import messages
from fedsynth.site.learners.catalogue import GanLearner, LocalTraining
from fedsynth.study.record import Record
from fedsynth.study.study import Terms

LARGEST_OUTPUT = 1e4


class Kept(Record):
    """Committed with the round's charge, so that no training outlives an answer that was not paid for."""

    learner: bytes
    sequence: int
    weights: SinglesField
    counts: FloatsField


class Round(Record):
    """`words` are to be masked. `values` and `counts` go in the clear."""

    kept: Kept
    words: WordsField | None = None
    values: SinglesField | None = None


def round_cost(question: messages.AskRound, terms: Terms) -> Cost:
    allowance, dp_sgd = Allowance.of(terms), question.learner.dp_sgd
    if question.site_noise:
        return allowance.cost(rho=question.site_noise.rho)
    if dp_sgd:
        return dp_sgd.cost(allowance, terms.privacy) + Cost.of(rho=question.count_rho or 0.0)
    if allowance.private:
        raise Refusal("This learner gives no differential privacy.")
    return Cost.of(rho=math.inf)


class Trainer:
    """Holds the networks and their optimisers between rounds. After a restart, optimisers start afresh."""

    def __init__(self, rows: Rows, terms: Terms, sites: int) -> None:
        self._rows, self._terms, self._sites = rows, terms, sites
        self._live: tuple[Kept, LocalTraining] | None = None

    def round(self, question: messages.AskRound, earlier: Kept | None) -> Round:
        # What was trained under one kind of privacy must not be sent under another.
        identity = hashlib.sha256(messages.serialised(question.learner) + bytes([not question.site_noise])).digest()
        earlier = earlier if earlier and earlier.learner == identity else None
        live, self._live = self._live, None
        if live and earlier and (live[0].learner, live[0].sequence) == (earlier.learner, earlier.sequence):
            training = live[1]
        else:
            training = resolve_name(question.learner.training)(
                question.learner, self._rows, earlier and earlier.weights
            )

        counts = self._counts(question, earlier)
        output, loss = training.step(question.inputs | {"counts": counts.astype(np.float32)})
        kept = Kept(
            learner=identity,
            sequence=question.sequence,
            weights=_bounded(training.kept()),
            counts=counts,
        )
        self._live = kept, training
        if question.site_noise:
            return Round(kept=kept, words=self._noisy_update(question, _bounded(output)))
        # A loss is an exact function of the rows.
        values = _bounded(np.append(output, np.float32(loss if self._terms.privacy.epsilon is None else 0)))
        if not question.averaged:
            return Round(kept=kept, values=values)
        weight = training.weight or float(kept.counts.sum())
        return Round(
            kept=kept, words=np.rint(np.append(values, 1.0) * weight * AVERAGE_UNITS).astype(np.int64).view("u8")
        )

    def _counts(self, question: messages.AskRound, earlier: Kept | None) -> Floats:
        """The site's rows in each class, which weigh it. In private they are noisy, and counted when paid for."""
        layout, privacy = question.learner.layout, self._terms.privacy
        # A GAN needs only the total, which noise on many empty classes would inflate.
        by_class = len(layout.conditions) == 1 and not isinstance(question.learner, GanLearner)
        size = layout.sizes[layout.conditions[0]] if by_class else 1
        if question.site_noise or (privacy.epsilon is not None and not question.count_rho):
            return earlier.counts if earlier else np.ones(size)
        classes = (
            self._rows.codes(layout.encoding)[:, layout.conditions[0]] if by_class else np.zeros(len(self._rows), int)
        )
        counts: Integers = np.bincount(classes, minlength=size)
        if privacy.epsilon is not None and question.count_rho:
            counts = add_noise(counts, scale=privacy.rows_per_unit / math.sqrt(2 * question.count_rho))
        return np.asarray(np.maximum(counts, 1e-3))

    def _noisy_update(self, question: messages.AskRound, output: Singles) -> Words:
        assert question.site_noise
        update = output.astype(float) - question.inputs["shared"]
        clipped = update / max(1.0, float(np.linalg.norm(update)) / question.site_noise.clip)
        return site_noise_plan(question.site_noise, len(update), self._terms, self._sites).noisy_share(clipped)


def site_noise_plan(noise: messages.SiteNoise, entries: int, terms: Terms, sites: int) -> NoisePlan:
    """Whatever changes at one site, its update moves by at most twice the clip."""
    privacy = terms.privacy.model_copy(update={"max_rows_per_person": 1})
    return NoisePlan.of(row_sensitivity=2 * noise.clip, entries=entries, rho=noise.rho, privacy=privacy, sites=sites)


def _bounded(values: Singles) -> Singles:
    """Training that diverged must not fail the round, since that would tell on the rows."""
    return np.nan_to_num(values).clip(-LARGEST_OUTPUT, LARGEST_OUTPUT)
