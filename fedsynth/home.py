"""Where everything but releases is kept."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_data_path

from fedsynth.errors import Refusal


def home() -> Path:
    chosen = os.environ.get("FEDSYNTH_HOME")
    return private_folder(Path(chosen).expanduser().absolute() if chosen else user_data_path("fedsynth"))


def private_folder(path: Path) -> Path:
    """Create a folder that its owner alone can read."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def write_private(path: Path, content: bytes) -> None:
    """Write a file for its owner alone, whole or not at all."""
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    partial.touch(mode=0o600)
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


@contextmanager
def only_one(lock_file: Path, otherwise: str) -> Iterator[None]:
    """Refuse at once if another process is inside this block. A killed process lets go."""
    try:
        lock = FileLock(lock_file, mode=0o600).acquire(blocking=False)
    except Timeout:
        raise Refusal(otherwise) from None
    with lock:
        yield
