"""Images in few numbers: their smoothest cosines, which depend on no data."""

from functools import lru_cache

import numpy as np
from scipy.fft import dct

from fedsynth.arrays import Floats

Shape = tuple[int, int, int]

# Colour varies more slowly than brightness, so its frequencies count as this many times higher.
COLOUR_HANDICAP = 2.0


@lru_cache(maxsize=4)
def cosine_basis(shape: Shape, count: int) -> Floats:
    """Orthonormal rows, each a flattened image, from the smoothest on."""
    down, across, channel = (places.ravel() for places in np.indices(shape))
    roughness = np.hypot((down + 0.5) / shape[0], (across + 0.5) / shape[1]) * np.where(channel, COLOUR_HANDICAP, 1)
    chosen = np.argsort(roughness, kind="stable")[:count]
    waves = (
        dct(np.eye(side), norm="ortho", axis=0)[places[chosen]]
        for side, places in zip(shape, (down, across, channel), strict=True)
    )
    return np.asarray(np.einsum("kh,kw,kc->khwc", *waves).reshape(len(chosen), -1))
