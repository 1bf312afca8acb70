"""Array types, and their form in messages."""

from typing import Annotated, Any

import numpy as np
import pybase64
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Pixels = NDArray[np.uint8]
Words = NDArray[np.uint64]

LARGEST_PARAMETER = 1e30
MOST_SIDES, LONGEST_EMPTY = 8, 20_000


def _pack(array: NDArray[Any]) -> dict[str, Any]:
    return {"shape": array.shape, "data": pybase64.b64encode_as_string(array.tobytes())}


def _reader(dtype: str) -> PlainValidator:
    def read(value: Any) -> NDArray[Any]:
        match value:
            case {"shape": [*shape], "data": str(data)} if all(type(side) is int for side in shape):
                # An array without entries could have sides of any length.
                if len(shape) > MOST_SIDES or not all(0 <= side <= max(len(data), LONGEST_EMPTY) for side in shape):
                    raise ValueError("must have the shape of its data")
                array = np.frombuffer(pybase64.b64decode(data, validate=True), dtype).reshape(shape)
            case np.ndarray():
                array = value.astype(dtype)
            case _:
                raise ValueError("must be an array")
        if array.dtype.kind == "f" and not (np.abs(array) < LARGEST_PARAMETER).all():
            raise ValueError("must hold finite numbers of a sane size")
        return array

    return PlainValidator(read)


FloatsField = Annotated[Floats, _reader("<f8"), PlainSerializer(_pack)]
SinglesField = Annotated[Singles, _reader("<f4"), PlainSerializer(_pack)]
IntegersField = Annotated[Integers, _reader("<i8"), PlainSerializer(_pack)]
WordsField = Annotated[Words, _reader("<u8"), PlainSerializer(_pack)]


def nearest_counts(noisy: Floats, total: float) -> Floats:
    """The closest non-negative counts that add up to `total`."""
    if total <= 0:
        return np.zeros_like(noisy)
    excess = (np.cumsum(np.sort(noisy)[::-1]) - total) / np.arange(1, len(noisy) + 1)
    return np.asarray(np.maximum(noisy - excess.max(), 0))
