"""What a column type has to say about itself. Discovery, methods, reports and files follow from that."""

from collections.abc import Mapping
from typing import Protocol


class Notation(Protocol):
    @property
    def bounds(self) -> tuple[str, str]:
        """The lowest and the highest value."""

    @property
    def sdv(self) -> Mapping[str, str]:
        """The column's entry in SDV's metadata."""

    def step(self, text: str) -> int | None:
        """None if the text is no such value. It must not raise: a site never fails on a cell."""

    def text(self, step: int) -> str:
        """Without a separator or a quotation mark, and not beginning like a formula."""
