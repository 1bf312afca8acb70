"""What the plots of a report show."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fedsynth.arrays import Floats
from fedsynth.evaluation.comparison import Comparison
from fedsynth.evaluation.distances import cell_shares


@dataclass(frozen=True)
class Profile:
    """One column's shares by bin. `margin` is half the 95% interval of real shares that carry noise."""

    name: str
    ordered: bool
    bins: list[str]
    real: Floats | None
    synthetic: Floats
    margin: float = 0.0


@dataclass(frozen=True)
class Links:
    """The strength of the link between each two columns, and NaN where it is not known."""

    names: list[str]
    real: Floats
    synthetic: Floats


def profile(comparison: Comparison, column: int) -> Profile:
    variable, bins = comparison.variables[column], comparison.sizes[column] - 1
    shares = cell_shares(comparison.real.codes, comparison.synthetic.codes, comparison.sizes, [column])
    ends = np.full((2, bins + 1), np.nan)
    for sample in (comparison.real, comparison.synthetic):
        np.fmin.at(ends[0], sample.codes[:, column], sample.values[:, column])
        np.fmax.at(ends[1], sample.codes[:, column], sample.values[:, column])
    lows, highs = (variable.show(end[:-1]).cast(pa.string()).to_pylist() for end in ends)
    names = [*(low if low == high else f"{low} to {high}" for low, high in zip(lows, highs, strict=True)), "(missing)"]
    used = np.flatnonzero(shares.any(0))
    return Profile(variable.name, variable.ordered, [names[k] for k in used], shares[0, used], shares[1, used])
