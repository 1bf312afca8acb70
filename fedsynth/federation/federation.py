"""All the sites of one run, as one thing to ask."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Protocol, TypeVar, cast, runtime_checkable

import numpy as np
import pyarrow as pa

from fedsynth.arrays import Singles, Words
from fedsynth.errors import KeysNeeded, Refusal
from fedsynth.federation.journal import Checkpoint, Journal
from fedsynth.federation.replies import replies_of, require_fitting
from fedsynth.privacy.accounting import Allowance, Guarantee
from fedsynth.privacy.ledger import Part
from fedsynth.privacy.masking import key_set_id
from fedsynth.privacy.noise import NoisePlan
from fedsynth.progress import watcher
from fedsynth.queries.catalogue import AnyQuery
from fedsynth.queries.query import Measurement, Query
from fedsynth.queries.tallies import ColumnCounts, RowCount, Tallies, noisy_tables
from fedsynth.site import messages
from fedsynth.site.training import round_cost
from fedsynth.study.record import Record
from fedsynth.study.sites import Sharing
from fedsynth.study.study import Terms
from fedsynth.tables.encoding import Encoding
from fedsynth.tables.quantities import Scale
from fedsynth.tables.streams import to_bytes

R = TypeVar("R", bound=Record)
Q = TypeVar("Q", bound=Query)
T = TypeVar("T")
State = dict[str, Singles]
Asked = TypeVar("Asked", bound=messages.Question)

ROW_COUNT_SHARE = 0.005
MOST_RESTARTS_IN_A_ROUND = 5
# Shares that add up to one must not pass the reservation by a rounding error.
SLACK = 1 - 1e-9
SPENT = "(spent)"
# Held-out people have a budget of their own, so what they pay is stated apart, whichever stage asks.
HOLDOUT_STAGE = "evaluate"


class Transport(Protocol):
    def exchange(self, message: bytes) -> dict[str, bytes]:
        """Send one message to every site, and return every site's reply."""


@runtime_checkable
class LocalFiles(Protocol):
    def training_rows(self, run: str) -> list[pa.Table]: ...


class Federation:
    def __init__(self, run: str, terms: Terms, transport: Transport, journal: Journal) -> None:
        """Reserves the run at every site, before any of them spends."""
        self.terms = terms
        self.allowance = Allowance.of(terms)
        self.stage = "train"
        self.column_counts: Measurement[ColumnCounts] | None = None  # the first ones measured, for the report
        self.run, self._transport, self._journal = run, transport, journal
        self._sequence = 0
        self._spent: dict[Part, float] = {"training": 0.0, "holdout": 0.0}
        self._held_back = 0.0
        self._row_counts: list[tuple[float, float]] = []
        self._sent_exactly: dict[str, None] = {}
        self._key_set: bytes | None = None
        self.sharing: dict[str, Sharing] = {}
        self._with_keys(lambda: None)

    def sum(self, query: Q, *, rho: float, part: Part = "training") -> Measurement[Q]:
        """The noisy total over all sites. Use the measurement's query: a resumed run replays its journal."""
        watcher().detail(f"asking for {query.kind}")
        question = messages.AskSum(run=self.run, query=cast(AnyQuery, query), rho=rho, part=part)
        asked, shares = self._ask(question, messages.MaskedShare, rho)
        self._spent[part] += asked.rho
        plan = self._noise_plan(asked.query, asked.rho)
        values = plan.total([share.words for share in shares.values()])
        if isinstance(asked.query, Tallies) and part == "training":
            tables = noisy_tables(Measurement(asked.query, values, plan.sigma))
            self._row_counts += [(counts.sum(), len(counts) * sigma**2) for counts, sigma in tables]
        if isinstance(asked.query, ColumnCounts) and part == "training":
            self.column_counts = self.column_counts or Measurement(asked.query, values, plan.sigma)
        return Measurement(cast(Q, asked.query), values, plan.sigma)

    def sigma(self, query: Query, *, rho: float) -> float:
        """The noise that `sum` would bring. Asks nothing."""
        return self._noise_plan(query, rho).sigma

    def rho_left(self, part: Part = "training") -> float:
        return (self.allowance.rho - self._spent[part] - self._held_back) * SLACK

    @contextmanager
    def holding_back(self, rho: float) -> Iterator[None]:
        """Keep a part of the budget from whatever spends `rho_left`."""
        self._held_back = rho
        try:
            yield
        finally:
            self._held_back = 0.0

    def noisy_rows(self) -> float:
        """The training rows of all sites, estimated from every count so far; measured if there is none."""
        if not self._row_counts:
            self.sum(RowCount(), rho=ROW_COUNT_SHARE * self.allowance.rho)
        precision = sum(1 / variance for _, variance in self._row_counts)
        return max(1.0, sum(count / variance for count, variance in self._row_counts) / precision)

    def train(self, question: messages.AskRound, reply: type[R]) -> dict[str, R]:
        """One round of local training. Its replies are too large to journal; the checkpoint stands for them."""
        rho = round_cost(question, self.terms).share_of(self.allowance.whole) * self.allowance.rho
        self._spent["training"] += rho
        return self._ask(question, reply, rho, journal_replies=False)[1]

    def checkpointed(self, rounds: int, state: State, advance: Callable[[int, State], State]) -> State:
        """Advance a state round by round, from the last round that an interrupted run finished."""
        first = self._sequence
        if (checkpoint := self._journal.checkpoint(first)) is None:
            # The first weights are random, and a resumed run must start from those that it sent.
            self._journal.save(first, checkpoint := self._checkpoint(0, state))
        self._sequence, state = checkpoint.next_sequence, dict(checkpoint.state)
        self._spent = dict(zip(self._spent, state.pop(SPENT).tolist(), strict=True))
        for number in range(checkpoint.rounds, rounds):
            watcher().detail(f"round {number + 1} of {rounds}")
            state = advance(number, state)
            self._journal.save(first, self._checkpoint(number + 1, state))
        return state

    def _checkpoint(self, rounds: int, state: State) -> Checkpoint:
        return Checkpoint(self._sequence, rounds, state | {SPENT: np.array([*self._spent.values()])})

    def labels(self, columns: Sequence[str], *, rho: float) -> dict[str, set[str]]:
        """The labels that any site names. This spends the run's delta for thresholds, so ask once."""
        watcher().detail("asking for labels")
        charged = any(share.metadata == "private" for share in self.sharing.values())
        question = messages.AskLabels(run=self.run, columns=tuple(columns), rho=rho)
        asked, replies = self._ask(question, messages.Labels, rho * charged)
        self._spent["training"] += asked.rho * charged
        for site, share in self.sharing.items():
            if share.metadata == "exact":
                self._sent_exactly[f"Site {site} sent its exact labels of: {', '.join(columns)}."] = None
        return {name: {label for reply in replies.values() for label in reply.labels.get(name, ())} for name in columns}

    def exact_ranges(self, scales: Mapping[str, Scale]) -> dict[str, tuple[float, float]]:
        """The lowest and highest step of each column, if every site shares exact metadata."""
        if not scales or any(share.metadata != "exact" for share in self.sharing.values()):
            return {}
        _, replies = self._ask(messages.AskRanges(run=self.run, scales=dict(scales)), messages.Ranges)
        self._sent_exactly[f"Every site sent its exact minimum and maximum of: {', '.join(scales)}."] = None
        ends = {name: [end for reply in replies.values() for end in reply.steps.get(name, ())] for name in scales}
        return {name: (min(found), max(found)) for name, found in ends.items() if found}

    def pseudonyms(self) -> dict[str, Words]:
        replies = self._ask(messages.AskPseudonyms(run=self.run), messages.Pseudonyms)[1]
        self._sent_exactly["Each site sent a pseudonym for each person, and features of single rows."] = None
        return {site: reply.pseudonyms for site, reply in replies.items()}

    def count_as_rows(self, people: int) -> None:
        """Sums over a vertical study's sites count each person many times, and the others' columns as missing."""
        self._row_counts, self.column_counts = [(people, 1.0)], None

    def pooled_rows(self) -> list[pa.Table]:
        """Every site's training rows, for a baseline without privacy."""
        assert isinstance(self._transport, LocalFiles), "such a method is refused for sites on other machines"
        rows = self._transport.training_rows(self.run)
        self._sent_exactly[f"The sites' rows were pooled, to train {self.terms.method.name}."] = None
        return rows

    def site_scores(
        self, synthetic: pa.Table, encoding: Encoding, classifier: Singles | None = None
    ) -> dict[str, dict[str, float]]:
        """Have every site score the table. Returns the scores of those that share them exactly."""
        watcher().detail("each site scores the table")
        # Never replayed: a resumed run must be judged on the table that it releases.
        self._sequence = len(self._journal)
        question = messages.AskScores(
            run=self.run, encoding=encoding, synthetic=to_bytes(synthetic), classifier=classifier
        )
        replies = self._ask(question, messages.Scores)[1]
        shared = {site: reply.scores for site, reply in replies.items() if self.sharing[site].metrics == "exact"}
        for site in shared:
            self._sent_exactly[f"Site {site} sent its exact scores to MLflow. They are not in the release."] = None
        return shared

    def cumulative(self) -> dict[str, Guarantee]:
        replies = self._request(messages.AskCumulative(run=self.run), messages.Cumulative)
        return {site: reply.spent for site, reply in replies.items()}

    def rho_by_stage(self) -> dict[str, float]:
        return self._journal.rho_by_stage()

    @property
    def why_no_pooled_scores(self) -> str | None:
        if not self.terms.evaluation.holdout:
            return "nobody was held out"
        if self.terms.vertical:
            return "no site holds whole rows"
        return None if any(share.metrics != "none" for share in self.sharing.values()) else "no site shares metrics"

    @property
    def outside_guarantee(self) -> list[str]:
        everything = [] if self.allowance.private else ["Everything: the run was made without privacy."]
        return [*everything, *self._sent_exactly]

    def _noise_plan(self, query: Query, rho: float) -> NoisePlan:
        return NoisePlan.of(
            row_sensitivity=query.sensitivity,
            entries=query.entries,
            rho=rho,
            privacy=self.terms.privacy,
            sites=len(self.sharing),
        )

    def _with_keys(self, act: Callable[[], T]) -> T:
        """Sites keep mask keys in memory only, so after one restarts, all agree on new ones."""
        for _ in range(MOST_RESTARTS_IN_A_ROUND):
            try:
                if self._key_set is None:
                    reserved = self._request(messages.Reserve(run=self.run, terms=self.terms), messages.Reserved)
                    self.sharing = {site: reply.share for site, reply in reserved.items()}
                    keys = {site: reply.key for site, reply in reserved.items()}
                    self._request(messages.ShareKeys(run=self.run, keys=keys), messages.Done)
                    self._key_set = key_set_id(keys)
                return act()
            except KeysNeeded as lost:
                self._key_set, reason = None, str(lost)
        raise Refusal(reason)

    def _send(self, question: bytes, asked: Record, reply: type[R]) -> tuple[dict[str, bytes], dict[str, R]]:
        raw = self._transport.exchange(question)
        replies = replies_of(reply, raw)
        require_fitting(asked, replies)
        for site, share in replies.items():
            if isinstance(share, messages.MaskedShare) and share.key_set != self._key_set:
                raise KeysNeeded(f"Site {site} answered under other keys.")
        return raw, replies

    def _request(self, request: messages.Request, reply: type[R]) -> dict[str, R]:
        return replies_of(reply, self._transport.exchange(messages.serialised(request)))

    def _ask(
        self, question: Asked, reply: type[R], rho: float = 0.0, journal_replies: bool = True
    ) -> tuple[Asked, dict[str, R]]:
        numbered = question.model_copy(update={"sequence": self._sequence})
        stage = HOLDOUT_STAGE if getattr(question, "part", None) == "holdout" else self.stage
        entry = self._journal.enter(self._sequence, stage, rho, messages.serialised(numbered))
        asked = messages.REQUESTS.validate_json(entry.question)
        if _subject(asked) != _subject(question):
            raise Refusal("This run cannot be resumed: it was begun by another version of fedsynth.")
        if entry.replies:
            replies = replies_of(reply, entry.replies)
        else:
            raw, replies = self._with_keys(lambda: self._send(entry.question, asked, reply))
            if journal_replies:
                self._journal.record_replies(self._sequence, raw)
        self._sequence += 1
        return cast(Asked, asked), replies


def _subject(request: Record) -> type:
    return type(request.query if isinstance(request, messages.AskSum) else request)
