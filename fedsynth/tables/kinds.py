"""What a cell looks like, where no type is declared."""

from enum import IntEnum

import numpy as np

from fedsynth.arrays import Integers
from fedsynth.tables.cells import Texts, is_placeholder, matches
from fedsynth.tables.dates import parse_dates
from fedsynth.tables.numbers import parse_numbers


class Kind(IntEnum):
    INTEGER = 0
    DECIMAL = 1
    DATE = 2
    TEXT = 3
    BLANK = 4


def kinds_of(texts: Texts) -> Integers:
    numbers = parse_numbers(texts)
    zero_padded = matches(texts, "^0[0-9]")
    tests = {
        Kind.BLANK: is_placeholder(texts),
        Kind.DATE: ~np.isnan(parse_dates(texts)),
        Kind.TEXT: np.isnan(numbers) | zero_padded,
        Kind.INTEGER: numbers % 1 == 0,
    }
    return np.select(list(tests.values()), list(tests), Kind.DECIMAL)
