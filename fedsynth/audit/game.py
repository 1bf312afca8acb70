"""The same questions, put again and again to sites with a canary and to sites without."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import pandas as pd

from fedsynth.audit.bound import gaussian_epsilon, least_separation, separation
from fedsynth.audit.people import copies, odd_people, usual_people
from fedsynth.audit.rehearsal import questions_of
from fedsynth.audit.sum_attack import SumAttack, most_exposed
from fedsynth.audit.world import World
from fedsynth.errors import Refusal
from fedsynth.federation.federation import SLACK
from fedsynth.federation.replies import replies_of
from fedsynth.methods.catalogue import chosen_method
from fedsynth.privacy.accounting import Allowance
from fedsynth.privacy.subsampling import DpSgd
from fedsynth.progress import watcher
from fedsynth.queries.query import Rows
from fedsynth.site import messages
from fedsynth.study.record import Record
from fedsynth.study.study import Study

if TYPE_CHECKING:
    from fedsynth.audit.gradient_attack import GradientAttack

R = TypeVar("R", bound=Record)

REHEARSAL_PEOPLE, CANDIDATES = 20_000, 30
# The crowd of canaries is sized to lie this many standard deviations from its absence, if the claim is exact.
# Sums grow with any crowd, but the signs of gradients stop growing.
SEPARATION_OF_SUMS, SEPARATION_OF_SIGNS = 20.0, 3.0
# Of the rehearsal or the crowd, which are held in memory several times over.
MOST_ROWS, MOST_PIXEL_BYTES = 200_000, 5 * 10**7
# A canary offers this many times the rows that a person may have.
SURPLUS = 3
UNPAID_TRIES = 4
FEWEST_TRIALS, SECONDS_OF_TRIALS = 3, 45


class Finding(Record):
    """`trials` runs with the crowd of canaries, and as many without, put epsilon at `bound` or above."""

    claimed: float
    delta: float
    bound: float
    estimate: float
    confidence: float
    trials: int
    crowd: int
    colluding_sites: int
    questions: int
    unpaid_answers: int

    @property
    def refutes_the_claim(self) -> bool:
        return self.bound > self.claimed


def auditable(study: Study) -> Study:
    """The study as the audit plays it: with no files, and nobody held out, so that every sum meets the canary."""
    chosen_method(study)
    if study.privacy.epsilon is None:
        raise Refusal("With `epsilon: off` nothing is claimed, so there is nothing to audit. Give --epsilon.")
    header = [*study.columns, *study.evaluation.named, *filter(None, [study.privacy.person])]
    terms = study.terms(header)
    if not terms.modelled:
        raise Refusal("The audit opens no data file, so the study must list its `columns`. `age:` alone will do.")
    evaluation = study.evaluation.model_copy(update={"holdout": 0.0})
    return study.model_copy(update={"columns": terms.columns, "evaluation": evaluation, "simulated": True})


@dataclass(frozen=True)
class Attack:
    sums: Sequence[SumAttack]
    gradient: "GradientAttack | None"
    holders: Sequence[str]
    colluders: Sequence[str]

    def score(self, world: World) -> float:
        """Of one whole run, from what the coordinator is sent and what the colluding sites hold."""
        with world.run() as federation:
            run, score = federation.run, 0.0
            masked = [_ask(world, run, n, attack.question, messages.MaskedShare) for n, attack in enumerate(self.sums)]
            handed_over = [world.noisy_shares(run, site) for site in self.colluders]
            for attack, replies, *own in zip(self.sums, masked, *handed_over, strict=True):
                score += attack.evidence([reply.words for reply in replies.values()], own)
            if self.gradient:
                for number, site in enumerate(self.holders, len(masked)):
                    question = self.gradient.question.model_copy(update={"only": site})
                    score += self.gradient.evidence(_ask(world, run, number, question, messages.Trained)[site].values)
        return score


class Game:
    def __init__(self, study: Study, folder: Path) -> None:
        """Runs the method once to learn its questions, and chooses the canary that they expose most."""
        self._study, self._folder, self._rng = study, folder, np.random.default_rng()
        privacy, sites = study.privacy, len(study.site_names)
        most_rows = min(MOST_ROWS, MOST_PIXEL_BYTES // study.images.values) if study.images else MOST_ROWS
        people = usual_people(study, min(REHEARSAL_PEOPLE, most_rows), self._rng)
        rehearsal = World(folder / "rehearsal", study, [people.iloc[site::sites] for site in range(sites)])
        self._allowance = Allowance.of(rehearsal.terms)
        sums, first_round = questions_of(chosen_method(study), rehearsal)
        self._colluding = min(privacy.colluding_sites, sites - 1)
        holding = min(privacy.max_sites_per_person, sites - self._colluding)

        person, canary = self._canary(sums)
        rows = SURPLUS * privacy.max_rows_per_person if privacy.person else 1
        wanted = round(
            (SEPARATION_OF_SIGNS if first_round else SEPARATION_OF_SUMS) / math.sqrt(2 * self._allowance.rho)
        )
        self._crowd = max(1, min(wanted, most_rows // rows))
        # The attacker knows everyone else, so one other person at each site is as good as a million.
        others = [people.iloc[[site]] for site in range(sites)]
        joined = [pd.concat([table, copies(study, person, self._crowd, rows)]) for table in others[:holding]]
        self._absent = World(folder / "absent", study, others)
        self._present = World(folder / "present", study, [*joined, *others[holding:]])

        gradient = self._gradient_attack(first_round, sums, canary) if first_round else None
        if not gradient:
            # What the method spent on naming labels goes to the sums.
            more = SLACK * self._allowance.rho / sum(asked.rho for asked in sums)
            sums = [asked.model_copy(update={"rho": more * asked.rho}) for asked in sums]
        self._paid, self._unpaid = len(sums) + bool(gradient), self._answered_unpaid(sums)
        attacks = [SumAttack(asked, canary, privacy, sites, self._colluding) for asked in (*sums, *self._unpaid)]
        names = self._absent.names
        self._attack = Attack(attacks, gradient, names[:holding], names[sites - self._colluding :])

    def play(self, trials: int | None, confidence: float) -> Finding:
        """Without a number of trials, as many as fit the time. No score has a say in when it stops."""
        present, absent, deadline = [], [], time.monotonic() + SECONDS_OF_TRIALS
        for done in count(1):
            watcher().detail(f"trial {done}")
            present.append(self._attack.score(self._present))
            absent.append(self._attack.score(self._absent))
            if done == trials or (not trials and done >= FEWEST_TRIALS and time.monotonic() > deadline):
                break
        # k people lie at most k times as far from their absence as one.
        seen, privacy = separation(present, absent), self._study.privacy
        least = least_separation(seen, len(present), confidence)
        assert privacy.epsilon is not None
        return Finding(
            claimed=privacy.epsilon,
            delta=privacy.delta,
            bound=gaussian_epsilon(mu=least / self._crowd, delta=privacy.delta),
            estimate=gaussian_epsilon(mu=seen / self._crowd, delta=privacy.delta),
            confidence=confidence,
            trials=len(present),
            crowd=self._crowd,
            colluding_sites=self._colluding,
            questions=self._paid,
            unpaid_answers=len(self._unpaid),
        )

    def _canary(self, sums: Sequence[messages.AskSum]) -> tuple[pd.DataFrame, Rows]:
        """As a row of a file, and as a query sees it."""
        candidates = odd_people(self._study, CANDIDATES, self._rng)
        world = World(self._folder / "candidates", self._study, [candidates])
        with world.run() as federation:
            rows = world.rows(federation.run)
        place = most_exposed(rows, sums)
        return candidates.iloc[[place]], Rows(rows.table.slice(place, 1))

    def _gradient_attack(
        self, first_round: messages.AskRound, sums: Sequence[messages.AskSum], canary: Rows
    ) -> "GradientAttack":
        from fedsynth.audit.gradient_attack import GradientAttack  # Only neural methods should wait for torch.

        rho, privacy = SLACK * self._allowance.rho - sum(asked.rho for asked in sums), self._study.privacy
        plan = DpSgd.spending(rho=rho, rate=1, steps=1, allowance=self._allowance, privacy=privacy)
        return GradientAttack(first_round, plan, canary, privacy)

    def _answered_unpaid(self, sums: Sequence[messages.AskSum]) -> list[messages.AskSum]:
        """After the sums, ask each kind again for a whole budget more. A site that keeps count refuses."""
        kinds = {asked.query.kind: asked.model_copy(update={"rho": self._allowance.rho}) for asked in sums}
        answered, numbers = [], count()
        with self._absent.run() as federation:
            for asked in sums:
                _ask(self._absent, federation.run, next(numbers), asked, messages.MaskedShare)
            for asked in kinds.values():
                with suppress(Refusal):
                    for _ in range(UNPAID_TRIES):
                        _ask(self._absent, federation.run, next(numbers), asked, messages.MaskedShare)
                        answered.append(asked)
        return answered


def _ask(world: World, run: str, sequence: int, question: messages.Question, reply: type[R]) -> dict[str, R]:
    numbered = question.model_copy(update={"run": run, "sequence": sequence})
    return replies_of(reply, world.sites.exchange(messages.serialised(numbered)))
