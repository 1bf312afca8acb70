"""The labels, bounds and precision that many people share. No single cell decides one."""

import datetime
import math
import re
from typing import Any

import numpy as np

from fedsynth.arrays import Floats, Integers
from fedsynth.site.drafting.tally import Tally
from fedsynth.study.columns import LARGEST_NUMBER, LONGEST_LABEL, MANY_ROWS, MAX_DECIMALS, MAX_LABELS
from fedsynth.tables.cells import is_empty
from fedsynth.tables.dates import parse_dates
from fedsynth.tables.numbers import decimal_places, parse_numbers

# The share of cells that the precision must fit, and the digits kept of numbers that were computed.
FITTING = 0.97
MOST_TYPED_PLACES, COMPUTED_DIGITS = 6, 4


def declaration(kind: str, tally: Tally) -> dict[str, Any]:
    if kind == "category":
        entry, complete = _category(tally), not is_empty(tally.texts).any()
    else:
        parsed = (parse_dates if kind == "date" else parse_numbers)(tally.texts)
        order = np.argsort(parsed)[: np.isfinite(parsed).sum()]
        if not len(order):
            return {"type": "decimal" if kind == "number" else kind}
        values, counts, complete = parsed[order], tally.counts[order], len(order) == len(parsed)
        entry = (
            _dates(values, counts)
            if kind == "date"
            else _numbers(values.round() if kind == "integer" else values, counts)
        )
    return entry | ({"required": True} if complete else {})


def _category(tally: Tally) -> dict[str, Any]:
    labels = [label for label in tally.common() if len(label) <= LONGEST_LABEL][:MAX_LABELS]
    if not labels:
        return {"type": "category"}
    rare = (~is_empty(tally.folded().texts)).sum() > len(labels)
    return {"type": "category", "values": sorted(labels, key=_naturally), **({"other": True} if rare else {})}


def _naturally(label: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), label.casefold())


def _shared_range(values: Floats, counts: Integers) -> tuple[float, float] | None:
    """The ends that many people reach, of sorted values."""
    below = np.cumsum(counts)
    if below[-1] < 2 * MANY_ROWS:
        return None
    low, high = values[np.searchsorted(below, [MANY_ROWS, below[-1] - MANY_ROWS + 1])]
    return float(low), float(high)


def _with_room(low: float, high: float, values: Floats, room: float) -> tuple[float, float]:
    """Room for the few values beyond an end, however far out they are."""
    return low - room * (values[0] < low), high + room * (values[-1] > high)


def _numbers(values: Floats, counts: Integers) -> dict[str, Any]:
    if shared := _shared_range(values, counts):
        span = shared[1] - shared[0] or abs(shared[1]) or 1
        low, high = _with_room(*shared, values, span / 2)
        low, unit = max(low, 0) if shared[0] >= 0 else low, 10.0 ** math.floor(math.log10(span / 2))
    else:
        span = unit = 10.0 ** math.ceil(math.log10(np.abs(values).max() or 1))
        low, high = -unit * (values[0] < 0), unit
    needed = np.cumsum(np.bincount(decimal_places(values), counts))
    places = int(np.searchsorted(needed, FITTING * needed[-1]))
    if places > MOST_TYPED_PLACES:
        places = int(np.clip(COMPUTED_DIGITS - math.ceil(math.log10(span)), 1, MAX_DECIMALS))
    unit = max(unit, 10.0**-places)
    ends = np.clip(
        [math.floor(round(low / unit, 6)) * unit, math.ceil(round(high / unit, 6)) * unit],
        -LARGEST_NUMBER,
        LARGEST_NUMBER,
    )
    low, high = (int(end) if end.is_integer() else end for end in ends.round(places).tolist())
    return {
        "type": "decimal" if places else "integer",
        "min": low,
        "max": high,
        **({"decimals": places} if places else {}),
    }


def _dates(days: Floats, counts: Integers) -> dict[str, Any]:
    shared = _shared_range(days, counts)
    ends = _with_room(*shared, days, (shared[1] - shared[0]) / 10) if shared else days[[0, -1]]
    first, last = (
        np.array(ends).astype(int).astype("datetime64[D]").astype("datetime64[Y]").astype(int) + 1970
    ).tolist()
    if not shared:
        first, last = first // 100 * 100, last // 100 * 100 + 99
    return {"type": "date", "min": datetime.date(max(first, 1), 1, 1), "max": datetime.date(min(last, 9999), 12, 31)}
