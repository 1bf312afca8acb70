"""Features under which neighbouring bins are alike, which spends a budget on smooth links."""

import numpy as np

from fedsynth.arrays import Floats


def smooth_features(places: Floats, roughness: float) -> Floats:
    """A unit vector for each place. Their products fall off exponentially with distance."""
    values, vectors = np.linalg.eigh(np.exp(-roughness * np.abs(places[:, None] - places)))
    # The symmetric root is the same on every machine, whatever signs the eigenvectors get there.
    return np.asarray(vectors * np.sqrt(values.clip(0)) @ vectors.T)
