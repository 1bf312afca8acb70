"""A site's record of what it has spent, over all studies and runs."""

import sqlite3
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Literal

import numpy as np

from fedsynth.database import Database
from fedsynth.errors import Refusal
from fedsynth.privacy.accounting import Allowance, Cost, Guarantee
from fedsynth.privacy.totals import Total, enforce_cap, plus_all
from fedsynth.study.sites import Cap

FORMAT = 1
TABLES = [
    "cap (epsilon REAL, delta REAL NOT NULL)",
    """runs (run TEXT PRIMARY KEY, study TEXT NOT NULL, started TEXT DEFAULT CURRENT_TIMESTAMP,
        curve BLOB NOT NULL, threshold_delta REAL NOT NULL, conversion_delta REAL NOT NULL,
        open INTEGER NOT NULL DEFAULT 1)""",
    """charges (run TEXT REFERENCES runs, sequence INTEGER, time TEXT DEFAULT CURRENT_TIMESTAMP,
        part TEXT NOT NULL, what TEXT NOT NULL, curve BLOB NOT NULL, threshold_delta REAL NOT NULL,
        rounds INTEGER NOT NULL, question_hash BLOB NOT NULL, reply BLOB, PRIMARY KEY (run, sequence))""",
]

MASKED_SUM, TRAINING, WITHOUT_ROWS = "masked sum", "training", ", without rows"
MOST_RUNS_COUNTED = 10**6

# The two parts hold disjoint people.
Part = Literal["training", "holdout"]


@dataclass(frozen=True)
class Charge:
    """The rounds of one training are `recurring`: each takes the place of the last, and carries its cost on."""

    run: str
    sequence: int
    question_hash: bytes
    part: Part
    what: str
    cost: Cost
    recurring: bool = False


@dataclass(frozen=True)
class Entry:
    """One thing that left the site, and the cost that its run had reserved."""

    time: str
    study: str
    run: str
    part: Part
    what: str
    cost: Cost
    reserved: Cost
    rounds: int
    reply: bytes


@dataclass(frozen=True)
class Balance:
    spent: Guarantee
    committed: Guarantee  # spent, or reserved by a run that has not ended
    cap: Cap | None
    runs: int
    next_run_epsilon: float | None  # the most that one more run may take; None without a cap


class Ledger:
    def __init__(self, path: Path, durable: bool = True) -> None:
        self._database = Database(path, TABLES, FORMAT, durable)

    def set_cap(self, cap: Cap) -> None:
        """The cap stays until another is set, so a study that omits it does not lift it."""
        with self._database.transaction() as db:
            db.execute("DELETE FROM cap")
            db.execute("INSERT INTO cap VALUES (?, ?)", (cap.epsilon, cap.delta))

    def reserve(self, run: str, study: str, allowance: Allowance) -> None:
        with self._database.transaction() as db:
            db.execute(
                "INSERT OR IGNORE INTO runs (run, study, curve, threshold_delta, conversion_delta) "
                "VALUES (?, ?, ?, ?, ?)",
                (run, study, *_stored(allowance.whole), allowance.conversion_delta),
            )
            if db.total_changes:
                enforce_cap(_cap(db), _total(db, with_reservations=True), allowance.private, "This run")

    def answer_once(self, charge: Charge, answer: Callable[[bytes | None], bytes]) -> bytes:
        """Commit the charge together with its reply. A repeat gets the same bytes and costs nothing.

        `answer` is given the reply of the last round, if there was one.
        """
        with self._database.transaction() as db:
            run = db.execute("SELECT * FROM runs WHERE run = ? AND open", (charge.run,)).fetchone()
            if run is None:
                raise Refusal("This run is not reserved in the ledger, or has ended.")
            key = (charge.run, charge.sequence)
            if earlier := db.execute("SELECT * FROM charges WHERE run = ? AND sequence = ?", key).fetchone():
                if earlier["question_hash"] != charge.question_hash:
                    raise Refusal(f"Question {charge.sequence} of this run was asked before, in other words.")
                return bytes(earlier["reply"])
            if not (_by_part(db, charge.run)[charge.part] + charge.cost).within(_cost(run)):
                raise Refusal("This question would spend more than the run reserved.")
            cost, rounds = charge.cost, 1
            if last := _last_round(db, charge):
                if last["sequence"] > charge.sequence:
                    raise Refusal(f"Round {charge.sequence} of this run is over.")
                cost, rounds = cost + _cost(last), rounds + last["rounds"]
                db.execute("DELETE FROM charges WHERE run = ? AND sequence = ?", (charge.run, last["sequence"]))
            reply = answer(last["reply"] if last else None)
            db.execute(
                "INSERT INTO charges (run, sequence, part, what, curve, threshold_delta, rounds, question_hash, reply) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (*key, charge.part, charge.what, *_stored(cost), rounds, charge.question_hash, reply),
            )
            return reply

    def close(self, run: str) -> None:
        """Free what the run reserved and did not spend. Of its sums and weights, only the sizes are kept."""
        with self._database.transaction() as db:
            db.execute("UPDATE runs SET open = 0 WHERE run = ?", (run,))
            db.execute(
                "UPDATE charges SET reply = CAST(json_remove(CAST(reply AS TEXT), '$.words.data', '$.values.data', "
                "'$.pseudonyms.data', '$.kept') AS BLOB) WHERE run = ? AND json_valid(CAST(reply AS TEXT))",
                (run,),
            )
            db.execute("DELETE FROM runs WHERE run = ? AND run NOT IN (SELECT run FROM charges)", (run,))

    def open_runs(self, study: str) -> list[str]:
        with self._database.transaction() as db:
            return [row["run"] for row in db.execute("SELECT run FROM runs WHERE open AND study = ?", (study,))]

    def rounds_answered(self, run: str) -> int:
        """Sums and rounds of training. Without a fault, no site is more than one ahead of another."""
        with self._database.transaction() as db:
            count = "SELECT TOTAL(rounds) FROM charges WHERE run = ? AND (what LIKE ? OR what LIKE ?)"
            return int(db.execute(count, (run, f"{MASKED_SUM}%", f"%{TRAINING}")).fetchone()[0])

    def runs_allowed(self, allowance: Allowance) -> int | None:
        """How many more runs of this size the cap allows; None without a cap."""
        with self._database.transaction() as db:
            cap, total = _cap(db), _total(db, with_reservations=True)
        if cap is None or cap.epsilon is None:
            return None
        counts = range(1, MOST_RUNS_COUNTED)
        return bisect_left(counts, True, key=lambda runs: total.plus(allowance, runs).is_past(cap))

    def total_after(self, allowances: Sequence[Allowance], cap: Cap | None) -> Guarantee:
        """What these runs would bring the site to. Refuses as it would refuse them, under `cap` or else its own."""
        with self._database.transaction() as db:
            cap, total = cap or _cap(db), plus_all(_total(db, with_reservations=True), allowances)
        subject = "These runs" if len(allowances) > 1 else "This run"
        enforce_cap(cap, total, private=all(allowance.private for allowance in allowances), subject=subject)
        return total.guarantee

    def entries(self, run: str | None = None) -> list[Entry]:
        """Everything that left the site, in one run or in all, oldest first."""
        with self._database.transaction() as db:
            runs = {row["run"]: row for row in db.execute("SELECT * FROM runs")}
            rows = db.execute("SELECT * FROM charges WHERE run = COALESCE(?, run) ORDER BY rowid", (run,))
            return [
                Entry(
                    **{column: row[column] for column in ("time", "run", "part", "what", "rounds", "reply")},
                    study=runs[row["run"]]["study"],
                    cost=_cost(row),
                    reserved=_cost(runs[row["run"]]),
                )
                for row in rows
            ]

    def balance(self) -> Balance:
        with self._database.transaction() as db:
            cap, committed = _cap(db), _total(db, with_reservations=True)
            return Balance(
                spent=_total(db, with_reservations=False).guarantee,
                committed=committed.guarantee,
                cap=cap,
                runs=db.execute("SELECT COUNT(DISTINCT run) FROM charges").fetchone()[0],
                next_run_epsilon=committed.room_under(cap.epsilon) if cap and cap.epsilon else None,
            )


def _total(db: sqlite3.Connection, *, with_reservations: bool) -> Total:
    total, deltas = Cost(), []
    for run in db.execute("SELECT * FROM runs").fetchall():
        reserved = with_reservations and run["open"]
        if costs := [_cost(run)] if reserved else _by_part(db, run["run"]).values():
            total += reduce(or_, costs)
            deltas.append(run["conversion_delta"])
    return Total(total, min(deltas, default=1e-6))


def _cap(db: sqlite3.Connection) -> Cap | None:
    row = db.execute("SELECT * FROM cap").fetchone()
    return Cap(**row) if row else None


def _last_round(db: sqlite3.Connection, charge: Charge) -> sqlite3.Row | None:
    same = "SELECT * FROM charges WHERE run = ? AND what = ?"
    return db.execute(same, (charge.run, charge.what)).fetchone() if charge.recurring else None


def _by_part(db: sqlite3.Connection, run: str) -> dict[str, Cost]:
    costs: dict[str, Cost] = defaultdict(Cost)
    for row in db.execute("SELECT part, curve, threshold_delta FROM charges WHERE run = ?", (run,)):
        costs[row["part"]] += _cost(row)
    return costs


def _stored(cost: Cost) -> tuple[bytes, float]:
    return cost.curve.astype("<f8").tobytes(), cost.threshold_delta


def _cost(row: sqlite3.Row) -> Cost:
    return Cost(np.frombuffer(row["curve"], "<f8"), row["threshold_delta"])
