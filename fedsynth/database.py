"""The SQLite files behind ledgers and journals."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from fedsynth.errors import Refusal


class Database:
    def __init__(self, path: Path, tables: list[str], version: int, durable: bool = True) -> None:
        self.path, self._durable = path, durable
        path.touch(mode=0o600)
        with self.transaction() as db:
            found = db.execute("PRAGMA user_version").fetchone()[0]
            if found > version:
                raise Refusal(f"{path} was written by a newer fedsynth. Upgrade to open it.")
            if found == 0:
                for table in tables:
                    db.execute(f"CREATE TABLE {table}")
                db.execute(f"PRAGMA user_version = {version}")

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Holds the write lock from the first read, so that a check and its write cannot be split."""
        try:
            with closing(sqlite3.connect(self.path, timeout=600, isolation_level=None)) as db:
                db.row_factory = sqlite3.Row
                if not self._durable:
                    db.execute("PRAGMA synchronous = OFF")
                db.execute("BEGIN IMMEDIATE")
                yield db
                db.execute("COMMIT")
        except sqlite3.DatabaseError as error:
            raise Refusal(f"Cannot use {self.path.name}: {error}.") from error
