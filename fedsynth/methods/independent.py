"""The baseline: every column on its own."""

import numpy as np

from fedsynth.federation.federation import Federation
from fedsynth.methods.marginals import column_shares
from fedsynth.methods.method import Context, Method
from fedsynth.models.mixture import Mixture
from fedsynth.tables.encoding import Encoding


class Independent(Method):
    def train(self, federation: Federation, encoding: Encoding, context: Context) -> Mixture:
        shares = column_shares(federation, encoding, rho=federation.rho_left())
        return Mixture(np.ones(1), [column[None] for column in shares])
