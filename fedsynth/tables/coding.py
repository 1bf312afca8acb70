"""What the coding of any modelled column provides: cells to states, and states to values."""

from abc import abstractmethod

import numpy as np
import pyarrow as pa

from fedsynth.arrays import Floats, Integers
from fedsynth.study.record import Record
from fedsynth.tables.cells import Texts


class Coding(Record):
    """A column's states are 0 to `size - 1`, and the last one is "missing"."""

    name: str
    required: bool = False

    @property
    @abstractmethod
    def size(self) -> int: ...

    @property
    def ordered(self) -> int:
        """How many of the first states lie on a scale."""
        return 0

    @property
    def missing(self) -> int:
        return self.size - 1

    @property
    def optional_states(self) -> list[int]:
        """States that are not generated when their noisy count is within noise of zero."""
        return [self.missing]

    @property
    def barred_states(self) -> list[int]:
        """States that are never generated, although a bad cell may be counted in one."""
        return [self.missing] if self.required else []

    @abstractmethod
    def state_names(self) -> list[str]: ...

    @abstractmethod
    def encode(self, texts: Texts) -> Integers: ...

    @abstractmethod
    def decode(self, states: Integers, rng: np.random.Generator) -> pa.Array: ...

    @abstractmethod
    def condition(self, text: str) -> tuple[Floats, pa.Array]:
        """The chance that each state decodes to `text`, and that value as an array of one."""
