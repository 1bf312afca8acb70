"""Made-up people who fit a study's columns."""

import numpy as np
import pandas as pd

from fedsynth.arrays import Floats, Pixels
from fedsynth.study.columns import CategoryColumn, Column, DateColumn, DecimalColumn, IntegerColumn, NotatedColumn
from fedsynth.study.images import LABEL, Images
from fedsynth.study.study import Terms
from fedsynth.tables.pixels import PIXELS
from fedsynth.tables.quantities import scale_of

# Stand-ins for what a study leaves to discovery.
LABELS = ("first", "second", "third", "fourth")
SPAN, DECIMALS = 1000, 2
MISSING_SHARE = 0.02


def usual_people(terms: Terms, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Skewed and linked, so that a method finds something to ask about, and some rows are rare."""
    shared = rng.beta(1, 4, count)
    places = {name: np.where(rng.random(count) < 0.5, shared, rng.beta(1, 4, count)) for name in terms.columns}
    return _people(terms, places, MISSING_SHARE, rng)


def odd_people(terms: Terms, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """With values that few of the usual people have."""
    return _people(terms, {name: rng.beta(2, 0.7, count) for name in terms.columns}, 5 * MISSING_SHARE, rng)


def copies(terms: Terms, person: pd.DataFrame, people: int, rows: int) -> pd.DataFrame:
    """Different people, each with this one row several times over."""
    table = person.iloc[np.zeros(people * rows, int)]
    ids = [f"canary {number // rows}" for number in range(len(table))]
    return table.assign(**{terms.privacy.person: ids}) if terms.privacy.person else table


def _people(terms: Terms, places: dict[str, Floats], missing: float, rng: np.random.Generator) -> pd.DataFrame:
    table = pd.DataFrame({name: _cells(column, places[name]) for name, column in terms.columns.items()}, dtype=str)
    table = table.mask(rng.random(table.shape) < missing, "")
    if terms.images:
        table[PIXELS] = list(_images(terms.images, places[LABEL], rng))
    ids = [f"person {number}" for number in range(len(table))]
    return table.assign(**{terms.privacy.person: ids}) if terms.privacy.person else table


def _images(images: Images, places: Floats, rng: np.random.Generator) -> Pixels:
    """Blotches, of more contrast the odder the person."""
    height, width, channels = images.shape
    blotches = 127 + 200 * places[:, None, None, None] * rng.standard_normal((len(places), 4, 4, channels))
    coarse = blotches.clip(0, 255).astype(np.uint8)
    return np.asarray(coarse[:, np.arange(height) * 4 // height][:, :, np.arange(width) * 4 // width])


def _cells(column: Column, places: Floats) -> np.ndarray:
    """`places` run from 0, the column's lowest value, to 1."""
    match column:
        case CategoryColumn():
            labels = column.values or LABELS
            return np.take(labels, (places * len(labels)).astype(int), mode="clip")
        case DateColumn() | NotatedColumn():
            scale = scale_of(column)
            low, high = _ends(*(scale.step_of(bound) if bound else None for bound in (column.min, column.max)))
            return np.array(scale.values(np.rint(low + places * (high - low))).to_pylist(), str)
        case IntegerColumn() | DecimalColumn():
            low, high = _ends(column.min, column.max)
            decimals = getattr(column, "decimals", 0)
            return np.char.mod(f"%.{DECIMALS if decimals is None else decimals}f", low + places * (high - low))
    return np.asarray((places * SPAN).astype(int))


def _ends(low: float | None, high: float | None) -> tuple[float, float]:
    if low is None:
        low = 0 if high is None else high - SPAN
    return low, low + SPAN if high is None else high
