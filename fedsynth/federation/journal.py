"""Every question of a run, written down before it is sent, so that a resumed run asks the same ones."""

import io
import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fedsynth.arrays import Singles
from fedsynth.database import Database

FORMAT = 1
TABLES = [
    """questions (sequence INTEGER PRIMARY KEY, stage TEXT NOT NULL, rho REAL NOT NULL,
        question BLOB NOT NULL, replies TEXT)""",
    "checkpoints (first INTEGER PRIMARY KEY, next INTEGER NOT NULL, rounds INTEGER NOT NULL, state BLOB NOT NULL)",
]


@dataclass(frozen=True)
class Entry:
    question: bytes
    replies: dict[str, bytes] | None


@dataclass(frozen=True)
class Checkpoint:
    next_sequence: int
    rounds: int
    state: dict[str, Singles]


class Journal:
    def __init__(self, path: Path) -> None:
        self._database = Database(path, TABLES, FORMAT)

    def __len__(self) -> int:
        with self._database.transaction() as db:
            return int(db.execute("SELECT COUNT(*) FROM questions").fetchone()[0])

    def enter(self, sequence: int, stage: str, rho: float, question: bytes) -> Entry:
        """The entry with this number: the question given, unless one was journalled before."""
        with self._database.transaction() as db:
            db.execute("INSERT OR IGNORE INTO questions VALUES (?, ?, ?, ?, NULL)", (sequence, stage, rho, question))
            row = db.execute("SELECT * FROM questions WHERE sequence = ?", (sequence,)).fetchone()
        replies = row["replies"] and {site: reply.encode() for site, reply in json.loads(row["replies"]).items()}
        return Entry(row["question"], replies)

    def record_replies(self, sequence: int, replies: dict[str, bytes]) -> None:
        content = json.dumps({site: reply.decode() for site, reply in replies.items()})
        with self._database.transaction() as db:
            db.execute("UPDATE questions SET replies = ? WHERE sequence = ?", (content, sequence))

    def save(self, first: int, checkpoint: Checkpoint) -> None:
        """The training that began with question `first` has got this far, so its questions are not needed again."""
        state = io.BytesIO()
        np.savez(state, allow_pickle=False, **checkpoint.state)
        with self._database.transaction() as db:
            row = (first, checkpoint.next_sequence, checkpoint.rounds, state.getvalue())
            db.execute("INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?, ?)", row)
            db.execute(
                "UPDATE questions SET question = x'' WHERE sequence = ? AND sequence >= ?",
                (checkpoint.next_sequence - 1, first),
            )

    def checkpoint(self, first: int) -> Checkpoint | None:
        with self._database.transaction() as db:
            row = db.execute("SELECT * FROM checkpoints WHERE first = ?", (first,)).fetchone()
        return Checkpoint(row["next"], row["rounds"], dict(np.load(io.BytesIO(row["state"])))) if row else None

    def rho_by_stage(self) -> dict[str, float]:
        spent: dict[str, float] = defaultdict(float)
        with self._database.transaction() as db:
            for stage, rho in db.execute("SELECT stage, rho FROM questions WHERE rho > 0 ORDER BY sequence"):
                spent[stage] += rho
        return dict(spent)
