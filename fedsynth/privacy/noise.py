"""Discrete Gaussian noise from OpenDP, and each site's share of it."""

import math
from dataclasses import dataclass

import numpy as np
from opendp.domains import atom_domain, vector_domain
from opendp.measurements import make_gaussian
from opendp.metrics import l2_distance
from opendp.mod import enable_features

from fedsynth.arrays import Floats, Integers, Words
from fedsynth.study.study import Privacy

# A sum of discrete Gaussians costs more than one by a term in exp(-pi² scale²) (Kairouz, Liu and
# Steinke 2021, Proposition 14). From this scale on, that term is zero in float64.
SMALLEST_SCALE = 16.0
# Rounding a site's total moves each entry's difference by at most one unit; float64 is allowed another.
ROUNDING_UNITS = 2.0
# The grid is so fine that rounding adds one part in this many to the sensitivity.
GRID_FINENESS = 1024.0
# The grid of weighted network weights, which bring their own noise.
AVERAGE_UNITS = 2.0**20


def add_noise(counts: Integers, *, scale: float) -> Integers:
    """OpenDP draws from the operating system's randomness; there is no seed."""
    enable_features("contrib")
    mechanism = make_gaussian(vector_domain(atom_domain(T="i64")), l2_distance(T="i64"), scale)
    return np.array(mechanism(np.ascontiguousarray(counts, np.int64)), np.int64)


@dataclass(frozen=True)
class NoisePlan:
    """How one sum is put on a grid and noised. Sites and coordinator each derive it from public values."""

    units: float  # grid units in one unit of the query
    site_scale: float  # in grid units
    sites: int
    private: bool

    @classmethod
    def of(cls, *, row_sensitivity: float, entries: int, rho: float, privacy: Privacy, sites: int) -> "NoisePlan":
        rounding = ROUNDING_UNITS * math.sqrt(entries)
        sensitivity = rounding * (GRID_FINENESS * privacy.rows_per_unit + privacy.max_sites_per_person)
        honest_sites = max(1, sites - privacy.colluding_sites)
        site_scale = max(SMALLEST_SCALE, sensitivity / math.sqrt(2 * rho * honest_sites))
        return cls(GRID_FINENESS * rounding / row_sensitivity, site_scale, sites, privacy.epsilon is not None)

    @property
    def sigma(self) -> float:
        """The standard deviation of the noise on the total, in the query's units."""
        return self.site_scale * math.sqrt(self.sites) / self.units

    def noisy_share(self, site_total: Floats) -> Words:
        on_grid = np.rint(site_total * self.units).astype(np.int64)
        return (add_noise(on_grid, scale=self.site_scale) if self.private else on_grid).astype(np.uint64)

    def total(self, masked_shares: list[Words]) -> Floats:
        return np.asarray(unmasked(masked_shares) / self.units)


def unmasked(masked_shares: list[Words]) -> Integers:
    """Masks cancel modulo 2⁶⁴."""
    return np.asarray(np.sum(masked_shares, axis=0, dtype=np.uint64).astype(np.int64))
