"""What a run tells the person who is watching it. None of it is stored."""

from contextvars import ContextVar


class Watcher:
    """Ignores everything; the CLI puts a display in its place."""

    def run_started(self, name: str) -> None:
        """One of several runs begins."""

    def stage_started(self, name: str) -> None: ...

    def stage_finished(self, name: str, seconds: float) -> None: ...

    def detail(self, text: str) -> None:
        """What the current stage is doing now."""

    def note(self, text: str) -> None:
        """Something that the data holder should know. It may be an exact function of real rows."""


WATCHER: ContextVar[Watcher] = ContextVar("watcher")


def watcher() -> Watcher:
    return WATCHER.get(Watcher())
