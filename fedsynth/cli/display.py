"""What a run shows in the terminal."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.status import Status
from rich.text import Text

from fedsynth.progress import WATCHER, Watcher

if TYPE_CHECKING:
    from fedsynth.evaluation.verdict import Verdict

VERDICT_STYLES = {"pass": "bold green", "fail": "bold red", "undecided": "bold yellow"}

# Users' names and labels are printed as they are, never as Rich markup.
console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def log_line(text: str) -> None:
    """For commands that run for days."""
    console.print(time.strftime("%Y-%m-%d %H:%M:%S"), text)


class _Stages(Watcher):
    def __init__(self, status: Status) -> None:
        self._status, self._stage = status, ""

    def run_started(self, name: str) -> None:
        console.print(f"\n{name}", style="bold")

    def stage_started(self, name: str) -> None:
        self._stage = name
        self._status.update(Text(name))

    def stage_finished(self, name: str, seconds: float) -> None:
        console.print(Text.assemble(("done", "green"), f"  {name:<10}", (f"{seconds:6.1f} s", "dim")))

    def detail(self, text: str) -> None:
        self._status.update(Text.assemble(self._stage, (f": {text}", "dim")))

    def note(self, text: str) -> None:
        console.print(text, style="yellow")


def show_verdict(subject: str, verdict: "Verdict") -> None:
    console.print(Text.assemble(f"{subject}: ", (verdict.word, VERDICT_STYLES[verdict.word]), f". {verdict.reason}"))


def comma_list(option: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, option.split(",")))))


@contextmanager
def showing_progress() -> Iterator[None]:
    with console.status("starting") as status:
        token = WATCHER.set(_Stages(status))
        try:
            yield
        finally:
            WATCHER.reset(token)
