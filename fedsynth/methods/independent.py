"""The baseline: every column on its own."""

import numpy as np

from fedsynth.arrays import Flags, Floats, nearest_counts
from fedsynth.federation.federation import Federation
from fedsynth.methods.method import Context, Method
from fedsynth.models.mixture import Mixture
from fedsynth.queries.tallies import ColumnCounts, noisy_tables
from fedsynth.tables.coding import Coding
from fedsynth.tables.encoding import Encoding

# An optional state is generated only if its noisy count is this many standard deviations above zero.
CLEARLY_PRESENT = 4.0


class Independent(Method):
    def train(self, federation: Federation, encoding: Encoding, context: Context) -> Mixture:
        shares = noisy_shares(federation, encoding, rho=federation.rho_left())
        return Mixture(np.ones(1), [column[None] for column in shares])


def noisy_shares(federation: Federation, encoding: Encoding, *, rho: float) -> list[Floats]:
    measured = federation.sum(ColumnCounts(encoding=encoding), rho=rho)
    tables = zip(encoding.codings, noisy_tables(measured), strict=True)
    return [_shares(coding, *table, federation.noisy_rows()) for coding, table in tables]


def generated_states(coding: Coding, noisy: Floats, sigma: float) -> Flags:
    generated = np.ones(coding.size, bool)
    generated[coding.optional_states] = noisy[coding.optional_states] > CLEARLY_PRESENT * sigma
    generated[coding.barred_states] = False
    generated[0] |= not generated.any()
    return generated


def _shares(coding: Coding, noisy: Floats, sigma: float, rows: float) -> Floats:
    generated = generated_states(coding, noisy, sigma)
    shares = np.zeros(coding.size)
    shares[generated] = nearest_counts(noisy[generated], rows) / rows
    return shares
