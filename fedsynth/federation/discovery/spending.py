"""How much of the budget one step of discovery takes."""

from dataclasses import dataclass

from fedsynth.federation.federation import Federation
from fedsynth.queries.tallies import RowCount


@dataclass(frozen=True)
class Need:
    """Spend until the noise is `noise` of the rows, but no more than `most` of the run's budget.

    A step that concerns under half of the columns may take only a part of `most`.
    """

    noise: float
    most: float

    def rho(self, federation: Federation, tables: int) -> float:
        whole = federation.allowance.rho
        sigma_for_whole = federation.sigma(RowCount(), rho=whole / tables)
        share = (sigma_for_whole / (self.noise * federation.noisy_rows())) ** 2
        most = self.most * min(max(2 * tables / len(federation.terms.modelled), 0.25), 1)
        # A generous budget buys a sharper schema too, at a price that training does not notice.
        return whole * min(max(share, most / 5), most)
