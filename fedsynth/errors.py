"""The errors that users are meant to read."""

from collections.abc import Iterable


class Refusal(Exception):
    """Says where, what and what to do. `str()` of it holds nothing computed from real rows."""

    @property
    def for_holder(self) -> str:
        return str(self)


class CheckFailed(Refusal):
    """The local check stopped. Its problems may quote cells, so only the holder's terminal shows them."""

    def __init__(self, problems: Iterable[str]) -> None:
        super().__init__("The local check stopped the run. Nothing was spent.")
        self.problems = list(problems)

    @property
    def for_holder(self) -> str:
        return "\n".join(self.problems)


class CapReached(Refusal):
    """A site's cap leaves no room for the run."""


class KeysNeeded(Refusal):
    """A site was restarted, and lost its mask keys. The coordinator has all sites agree on new ones."""

    def __init__(self, reason: str = "It does not hold the keys of this run.") -> None:
        super().__init__(reason)


def printable(text: str, most: int = 500) -> str:
    """Someone else's text for a message: short, and with nothing that a terminal would act on."""
    shown = "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text[:most])
    return shown + "…" * (len(text) > most)


def quoted(names: Iterable[str], most: int = 6) -> str:
    """Names for a message: "a", "b" and 3 more."""
    listed = [f'"{name}"' for name in names]
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest
