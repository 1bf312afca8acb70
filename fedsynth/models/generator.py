"""What a method returns."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from fedsynth.arrays import Floats, Integers, Pixels
from fedsynth.study.images import Images

Arrays = Mapping[str, NDArray[Any]]
# For some columns, by their place: how likely what is known is under each state.
Evidence = Mapping[int, Floats]


class Impossible(Exception):
    """The generator gives the evidence no probability."""


class Generator(Protocol):
    kind: ClassVar[str]

    def sample(self, count: int, rng: np.random.Generator, evidence: Evidence) -> Integers:
        """Codes of `count` rows in random order, given the evidence. Raises `Impossible`."""

    def arrays(self) -> Arrays: ...

    @classmethod
    def from_arrays(cls, arrays: Arrays, sizes: Sequence[int]) -> Self:
        """Raises ValueError or KeyError if the arrays do not describe a generator of columns of these sizes."""


@runtime_checkable
class Painter(Protocol):
    """A generator of images."""

    kind: ClassVar[str]

    @property
    def shares(self) -> Floats:
        """Of the classes."""

    def paint(self, labels: Integers, rng: np.random.Generator) -> Pixels: ...

    def arrays(self) -> Arrays: ...

    @classmethod
    def from_arrays(cls, arrays: Arrays, images: Images) -> Self: ...
