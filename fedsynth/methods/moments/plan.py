"""Every setting of the method that depends on how much noise there is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# Enough to learn the number of rows, from which the rest is planned.
FIRST_COUNT_SHARE = 0.03
FIRST_PAIR_SHARE = 0.35
# Past this clarity the mixture's own limits outweigh the noise, and a tighter fit is only harder to find.
HIGHEST_CLARITY = 30.0


@dataclass(frozen=True)
class Plan:
    """`signal` is the number of rows over the noise on one count that is given the whole budget."""

    sizes: Sequence[int]
    signal: float

    @property
    def clarity(self) -> float:
        """How well pairs can be seen. It is 1 for about 40,000 rows of 15 columns at epsilon 1."""
        return min(self.signal / (400 * len(self.sizes)), HIGHEST_CLARITY)

    @property
    def caution(self) -> float:
        """The fit takes the noise to be this many times as large as it is."""
        return self.signal / (400 * len(self.sizes)) / self.clarity

    @property
    def count_share(self) -> float:
        """Of the whole budget. Links are worth little while the columns' own shares are far off."""
        error = np.mean(np.minimum(self.sizes, 20)) * len(self.sizes) ** 0.5 / self.signal
        return float(np.clip(2 * error ** (2 / 3), FIRST_COUNT_SHARE + 0.01, 0.85))

    @property
    def constant_weight(self) -> float:
        """How much of a pair round goes on the columns' own shares, through products with the constant."""
        return float(np.clip(25 * self.count_share, 1.2, 6))

    @property
    def triple_share(self) -> float:
        """Of what the counts leave."""
        return 0.0 if self.clarity < 0.25 else min(0.14 * self.clarity**0.35, 0.3)

    @property
    def triple_features(self) -> int:
        return round(min(21 * self.clarity**0.3, 44))

    @property
    def rarest_share(self) -> float:
        """Labels rarer than this are lost in a pair's noise, and are modelled as one."""
        return 0.2 * len(self.sizes) / self.signal

    @property
    def roughness(self) -> float:
        """How quickly the features of an ordered column change along its scale."""
        return float(np.clip(8 * self.clarity**0.3, 3, 20))

    @property
    def clip_quantile(self) -> float:
        """Clipping trades noise for a bias that the model can correct only in part."""
        return float(np.clip(0.25 + 0.55 * np.log10(self.clarity), 0.25, 0.95))

    @property
    def model_rows(self) -> int:
        """How many rows are drawn to estimate that bias."""
        return int(np.clip(20_000 * self.clarity**0.5, 5000, 60_000))

    @property
    def pull(self) -> float:
        return 0.09 * self.signal / self.caution

    @property
    def components(self) -> int:
        return int(np.clip(min(1024 * self.clarity**0.5, 6 * sum(self.sizes)), 128, 1024))
