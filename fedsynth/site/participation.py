"""One site in one run: what it charges for each question, and what it answers."""

import hashlib
import math
from collections.abc import Callable

import numpy as np

from fedsynth.arrays import Words, WordsField
from fedsynth.errors import KeysNeeded, Refusal
from fedsynth.privacy.accounting import Allowance, Cost
from fedsynth.privacy.ledger import MASKED_SUM, TRAINING, WITHOUT_ROWS, Charge, Part
from fedsynth.privacy.masking import KeyOffer, Masks, Roster, run_context
from fedsynth.privacy.noise import NoisePlan
from fedsynth.privacy.thresholds import Threshold
from fedsynth.site import messages
from fedsynth.site.folder import SiteFolder
from fedsynth.site.metadata import common_labels, exact_labels, exact_ranges
from fedsynth.site.permissions import may_ask
from fedsynth.site.scoring import Scoring
from fedsynth.site.snapshot import Snapshot
from fedsynth.site.training import Round, Trainer, round_cost
from fedsynth.study.record import Record
from fedsynth.study.sites import Sharing

MAX_ENTRIES = 5_000_000


class NoisyShare(Record):
    """Never sent as it is."""

    words: WordsField


class Participation:
    def __init__(self, run: str, folder: SiteFolder, share: Sharing, roster: Roster) -> None:
        self._run, self._folder, self._share, self._roster = run, folder, share, roster
        self._snapshot = Snapshot.open(folder.snapshot(run), folder.name)
        self._terms = self._snapshot.terms
        self._allowance = Allowance.of(self._terms)
        self._context = run_context(run, roster, self._terms.model_dump_json())
        self._trainer = Trainer(self._snapshot.parts["training"], self._terms, len(roster))
        self._offer: KeyOffer | None = None
        self._masks: Masks | None = None
        self._answered = 0

    def reserve(self, request: messages.Reserve) -> messages.Reserved:
        if request.terms != self._terms:
            raise Refusal("These are not the terms that it approved.")
        self._folder.ledger.reserve(self._run, self._terms.name, self._allowance)
        answered = self._folder.ledger.rounds_answered(self._run)
        self._offer, self._masks = KeyOffer(self._folder.name, self._folder.identity, self._context, answered), None
        return messages.Reserved(key=self._offer.signed, share=self._share)

    def take_keys(self, request: messages.ShareKeys) -> messages.Done:
        if self._offer is None:
            raise KeysNeeded
        self._masks = self._offer.agree(request.keys, self._roster)
        return messages.Done()

    def answer(self, question: messages.AnyQuestion) -> bytes:
        if not may_ask(self._terms, question):
            raise Refusal(f"That is not a question of {self._terms.method.name}, the method of this run.")
        # A ledger that is restored under a running site would draw new noise, and send it under a used mask.
        if self._folder.ledger.rounds_answered(self._run) < self._answered:
            raise Refusal("Its ledger has forgotten answers of this run, as after a restore. Abandon the run.")
        reply = self._reply_to(question)
        self._answered = self._folder.ledger.rounds_answered(self._run)
        return reply

    def _reply_to(self, question: messages.AnyQuestion) -> bytes:
        match question:
            case messages.AskSum():
                return self._masked_sum(question)
            case messages.AskRound():
                return self._round(question)
            case messages.AskLabels():
                return self._labels(question)
            case messages.AskPseudonyms():
                return self._pseudonyms(question)
            case messages.AskRanges():
                return self._ranges(question)
            case messages.AskScores():
                return self._scores(question)

    def _charged(
        self,
        question: messages.Question,
        what: str,
        cost: Cost,
        reply: Callable[[], Record],
        part: Part = "training",
    ) -> bytes:
        charge = Charge(self._run, question.sequence, _hash(question), part, what, cost)
        return self._folder.ledger.answer_once(charge, lambda _: messages.serialised(reply()))

    def _masked_sum(self, question: messages.AskSum) -> bytes:
        """The ledger keeps the noisy share, so new keys change its masks but never its noise."""
        if self._masks is None:
            raise KeysNeeded
        # A site that keeps its metrics to itself still adds its noise, which the others rely on.
        withheld = question.part == "holdout" and self._share.metrics == "none"
        what = f"{MASKED_SUM}: {question.query.kind}{WITHOUT_ROWS * withheld}"
        cost = self._allowance.cost(rho=question.rho)
        stored = self._charged(question, what, cost, lambda: self._noisy_share(question, withheld), question.part)
        return _masked(self._masks, NoisyShare.model_validate_json(stored).words, question.sequence, _hash(question))

    def _round(self, question: messages.AskRound) -> bytes:
        if self._masks is None:
            raise KeysNeeded
        if question.only not in (None, self._folder.name):
            return messages.serialised(messages.Trained(values=np.zeros(0), counts=np.zeros(0), loss=0))
        masked = question.site_noise or question.averaged
        if not masked and self._share.metadata == "none":
            raise Refusal("It sends nothing but masked sums, and this method asks for its own network.")

        def train(last: bytes | None) -> bytes:
            return messages.serialised(
                self._trainer.round(question, Round.model_validate_json(last).kept if last else None)
            )

        what = f"{MASKED_SUM}: " * bool(masked) + f"{question.learner.kind} {TRAINING}"
        cost = round_cost(question, self._terms)
        charge = Charge(self._run, question.sequence, _hash(question), "training", what, cost, recurring=True)
        done = Round.model_validate_json(self._folder.ledger.answer_once(charge, train))
        if done.words is not None:
            return _masked(self._masks, done.words, question.sequence, charge.question_hash)
        assert done.values is not None
        return messages.serialised(
            messages.Trained(values=done.values[:-1], counts=done.kept.counts, loss=done.values[-1])
        )

    def _noisy_share(self, question: messages.AskSum, withheld: bool) -> NoisyShare:
        query = question.query
        if query.entries > MAX_ENTRIES:
            raise Refusal(f"A sum may have {MAX_ENTRIES:,} entries, not {query.entries:,}.")
        plan = NoisePlan.of(
            row_sensitivity=query.sensitivity,
            entries=query.entries,
            rho=question.rho,
            privacy=self._terms.privacy,
            sites=len(self._roster),
        )
        total = np.zeros(query.entries) if withheld else query.total(self._snapshot.parts[question.part])
        return NoisyShare(words=plan.noisy_share(total))

    def _labels(self, question: messages.AskLabels) -> bytes:
        rows, columns = self._snapshot.parts["training"], question.columns
        if self._share.metadata == "none":
            return messages.serialised(messages.Labels(labels={}))
        if self._share.metadata == "exact":
            return self._charged(
                question, "exact labels", Cost(), lambda: messages.Labels(labels=exact_labels(rows, columns))
            )
        delta = self._allowance.threshold_delta
        if not delta:
            raise Refusal("The approved terms leave no labels to discover.")
        threshold = Threshold.of(columns=len(columns), rho=question.rho, delta=delta, privacy=self._terms.privacy)
        return self._charged(
            question,
            "labels above a noisy threshold",
            self._allowance.cost(rho=question.rho, threshold_delta=delta),
            lambda: messages.Labels(labels=common_labels(rows, columns, threshold)),
        )

    def _ranges(self, question: messages.AskRanges) -> bytes:
        if self._share.metadata != "exact":
            raise Refusal("It does not share exact metadata.")
        rows = self._snapshot.parts["training"]
        return self._charged(
            question,
            "exact ranges",
            Cost(),
            lambda: messages.Ranges(steps=exact_ranges(rows, question.scales)),
        )

    def _pseudonyms(self, question: messages.AskPseudonyms) -> bytes:
        match = self._snapshot.parts["training"].match
        if match is None:
            raise Refusal("It sends pseudonyms only in a vertical study.")
        cost = Cost.of(rho=math.inf)
        return self._charged(question, "pseudonyms", cost, lambda: messages.Pseudonyms(pseudonyms=match.pseudonyms))

    def _scores(self, question: messages.AskScores) -> bytes:
        scoring = Scoring(self._folder, self._snapshot, question, len(self._roster))
        reply = messages.serialised(messages.Scores(scores={}))
        if self._share.metrics == "exact":
            reply = self._charged(question, "exact scores", Cost(), lambda: messages.Scores(scores=scoring.figures))
        scoring.write_page(self._share)
        return reply


def _masked(masks: Masks, share: Words, sequence: int, question_hash: bytes) -> bytes:
    words = masks.masked(share, sequence, question_hash)
    return messages.serialised(messages.MaskedShare(words=words, key_set=masks.key_set))


def _hash(question: messages.Question) -> bytes:
    return hashlib.sha256(messages.serialised(question)).digest()
