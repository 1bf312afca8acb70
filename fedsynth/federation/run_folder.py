"""What the coordinator keeps of an unfinished run, and how its release reaches the output folder."""

import hashlib
import os
import secrets
import shutil
import time
from contextlib import AbstractContextManager
from pathlib import Path

from pydantic import Field

from fedsynth.errors import Refusal
from fedsynth.home import home, only_one, private_folder, write_private
from fedsynth.study.record import Record
from fedsynth.study.study import Study, Terms

# Written last, so a folder that has it holds a whole release.
STATEMENT = "privacy.json"


class RunRecord(Record):
    study: Study
    out: Path
    id: str = Field(default_factory=lambda: secrets.token_hex(16))
    # For fitting and sampling only. Noise, masks and the holdout never see a seed.
    seed: int = Field(default_factory=lambda: secrets.randbits(63))
    approved: Terms | None = None


def _runs() -> Path:
    return private_folder(home() / "runs")


def unfinished_runs() -> list[RunRecord]:
    return [RunRecord.model_validate_json(path.read_bytes()) for path in sorted(_runs().glob("*/run.json"))]


def next_dated_release(releases: Path) -> tuple[Path, bool]:
    """A schedule's next output folder, and whether a run that was writing to it is to be resumed."""
    for record in unfinished_runs():
        if record.out.parent == releases.resolve() and RunFolder(record.out).is_interrupted:
            return record.out, True
    return releases / time.strftime("%Y-%m-%d-%H%M%S"), False


def is_free(out: Path) -> bool:
    return not out.exists() or (out.is_dir() and not any(out.iterdir()))


class RunFolder:
    """Found by the output folder's path, which is how `--resume` names a run."""

    def __init__(self, out: Path) -> None:
        self.out = out.resolve()
        self.path = _runs() / hashlib.sha256(bytes(self.out)).hexdigest()[:16]
        self.journal = self.path / "journal.db"
        self.release = self.path / "release"

    def locked(self) -> AbstractContextManager[None]:
        otherwise = f"Another run is writing to {self.out}. Wait for it, or choose another --out."
        return only_one(self.path.with_suffix(".lock"), otherwise)

    def record(self) -> RunRecord | None:
        path = self.path / "run.json"
        return RunRecord.model_validate_json(path.read_bytes()) if path.exists() else None

    @property
    def is_interrupted(self) -> bool:
        """Whether a run has begun here and not ended, and no process is at work on it."""
        try:
            with self.locked():
                return self.record() is not None
        except Refusal:
            return False

    def save(self, record: RunRecord) -> None:
        write_private(private_folder(self.path) / "run.json", record.model_dump_json().encode())

    def require_free_output(self) -> None:
        if not is_free(self.out):
            raise Refusal(f"{self.out} is already in use, and is never overwritten. Choose another --out.")
        nearest = next(folder for folder in (self.out, *self.out.parents) if folder.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
            raise Refusal(f"Cannot write to {self.out}: {nearest} is no writable folder. Choose another --out.")

    @property
    def is_published(self) -> bool:
        ours, there = self.release / STATEMENT, self.out / STATEMENT
        return ours.is_file() and there.is_file() and ours.read_bytes() == there.read_bytes()

    def publish(self) -> None:
        """Copy the release next to its place, then move it in."""
        in_place = self.out.is_dir()
        partial = (self.out if in_place else self.out.parent) / f".{self.path.name}.partial"
        if not partial.exists():
            self.require_free_output()
        shutil.copytree(self.release, partial, dirs_exist_ok=True)
        if not in_place:
            partial.rename(self.out)
            return
        # An existing folder may be a mount point or someone's working directory, so it is kept.
        for entry in sorted(partial.iterdir(), key=lambda entry: entry.name == STATEMENT):
            if not (self.out / entry.name).exists():
                entry.rename(self.out / entry.name)
        shutil.rmtree(partial)

    def delete(self) -> None:
        (self.path / "run.json").unlink()
        shutil.rmtree(self.path)
