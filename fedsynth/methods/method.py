"""What every method is."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fedsynth.federation.federation import Federation
from fedsynth.models.generator import Generator, Painter
from fedsynth.study.record import Record
from fedsynth.study.study import Study
from fedsynth.tables.encoding import Encoding


@dataclass(frozen=True)
class Context:
    """`rng` is for fitting only. `record` adds a point to a named curve, such as the loss."""

    rng: np.random.Generator
    record: Callable[[str, float], None]


class Method(Record):
    """A method's fields are its options in the study file. It never sees a row."""

    private: ClassVar[bool] = True
    pools_rows: ClassVar[bool] = False
    vertical: ClassVar[bool] = False
    takes_images: ClassVar[bool] = False

    def check(self, study: Study) -> None:
        """Refuse a study that the method cannot serve, before anything is spent."""

    @abstractmethod
    def train(self, federation: Federation, encoding: Encoding, context: Context) -> Generator | Painter:
        """Spend `federation.rho_left()`, and return a generator of codes, or of images."""
