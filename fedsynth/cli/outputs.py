"""Where commands write."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

from fedsynth.errors import Refusal


def numbered(stem: str, suffix: str = "") -> Iterator[Path]:
    return (Path(f"{stem}{suffix}" if number == 1 else f"{stem}-{number}{suffix}") for number in count(1))


def require_new(path: Path, remedy: str = "Choose another --out.") -> None:
    if path.exists():
        raise Refusal(f"{path} exists, and is never overwritten. {remedy}")
