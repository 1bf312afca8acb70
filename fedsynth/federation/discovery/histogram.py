"""One column's noisy histogram, refined round by round where it has rows to spare."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.interpolate import PchipInterpolator

from fedsynth.arrays import Floats, nearest_counts

# In standard deviations of a round's noise.
THIN = 2.0
PIECE = 1.5
CLEAR = 4.5
CLEAR_END = 3.5

MARGIN_CELLS = 3
TAIL_REACH = 3
MOST_PIECES = 32
# A cell with over one part in COARSE of the weight or the range is drawn from in SMOOTH_PIECES.
COARSE, SMOOTH_PIECES = 20, 6
MOST_NEW_CELLS = 400


@dataclass(frozen=True)
class Histogram:
    """Edges are whole steps of the column's scale. Counts may be negative."""

    edges: Floats
    counts: Floats
    variances: Floats

    @classmethod
    def measured(cls, edges: Floats, counts: Floats, sigma: float) -> "Histogram":
        return cls(edges, counts, np.full(len(counts), sigma**2))

    def cells(self, start: int, stop: int) -> "Histogram":
        return Histogram(self.edges[start : stop + 1], self.counts[start:stop], self.variances[start:stop])

    def around_its_values(self, open_below: bool, open_above: bool) -> "Histogram | None":
        """Cut an undeclared end back to the clear cells and a margin. None if no cell is clear.

        Values beyond the margin are counted in it, so later rounds see a thin tail as a whole.
        """
        evidence = self.counts / np.sqrt(self.variances)
        clear = np.flatnonzero((evidence > CLEAR) | ((evidence == evidence.max()) & (evidence > CLEAR_END)))
        if not len(clear):
            return None
        # A margin stops at zero, so that noise alone gives no column a value of the other sign.
        zero = int(np.searchsorted(self.edges, 0))
        start = max(clear[0] - MARGIN_CELLS, zero if clear[0] >= zero else 0)
        stop = min(clear[-1] + 1 + MARGIN_CELLS, zero + 1 if clear[-1] < zero else len(evidence))
        return self.cells(start if open_below else 0, stop if open_above else len(evidence))

    def with_settled_ends(self, open_below: bool, open_above: bool) -> "Histogram":
        """Noise must not put values far beyond the real ones at an undeclared end."""
        histogram = self._with_settled_top() if open_above else self
        return histogram._mirrored()._with_settled_top()._mirrored() if open_below else histogram

    def _mirrored(self) -> "Histogram":
        return Histogram(-self.edges[::-1], self.counts[::-1], self.variances[::-1])

    def _with_settled_top(self) -> "Histogram":
        """End at the last cell that is clear, or whose whole tail is. Such a tail is drawn in."""
        tails, tail_variances = (np.cumsum(values[::-1])[::-1] for values in (self.counts, self.variances))
        alone = self.counts > CLEAR_END * np.sqrt(self.variances)
        clear = np.flatnonzero(alone | (tails > CLEAR_END * np.sqrt(tail_variances)))
        last = int(clear[-1] if len(clear) else np.argmax(self.counts))
        kept = self.cells(0, last + 1)
        edges, counts = kept.edges.copy(), kept.counts.copy()
        if len(clear) and not alone[last]:
            counts[last] = tails[last]
            # The filled cells say how far the tail goes; the empty margin beyond them does not.
            filled = np.flatnonzero(self.counts[last:] > THIN * np.sqrt(self.variances[last:]))
            edges[-1] = self.edges[last + 1 + (filled[-1] if len(filled) else 0)]
        if last > 0 and counts[last - 1] > 0:
            reach = TAIL_REACH * (edges[-2] - edges[-3]) * max(counts[last], 1) / counts[last - 1]
            edges[-1] = min(edges[-1], edges[-2] + np.ceil(reach))
        return Histogram(edges, counts, kept.variances)

    def with_thin_cells_merged(self, sigma: float) -> "Histogram":
        """A run of nearly empty cells is measured again as one, which pays for the noise once."""
        starts, run = [], None
        for cell, count in enumerate(self.counts):
            thin = count < THIN * sigma
            if run is None or not thin or run >= 2 * THIN * sigma:
                starts.append(cell)
                run = 0.0
            run = run + count if thin else None
        counts, variances = (np.add.reduceat(values, starts) for values in (self.counts, self.variances))
        return Histogram(self.edges[[*starts, -1]], counts, variances)

    def finer_edges(self, sigma: float) -> Floats:
        """Cut each cell into as many pieces as its count can fill. Round values, where heaps are, stand alone."""
        piece = max(PIECE * sigma, self.counts[np.diff(self.edges) > 1].sum() / MOST_NEW_CELLS)
        edges = [self.edges]
        for (low, high), count in zip(pairwise(self.edges), self.counts, strict=True):
            pieces = min(int(count / piece), MOST_PIECES)
            if pieces >= 2 and high - low > 1:
                pieces = int(high - low) if high - low <= 2 * pieces else pieces
                heap = _roundest(low, high)
                edges += [np.floor(np.linspace(low, high, pieces + 1)[1:-1]), np.array([heap, heap + 1])]
        return np.unique(np.concatenate(edges))

    def refined(self, edges: Floats, noisy: Floats, sigma: float) -> "Histogram":
        """Take in a measurement on finer edges. Pieces follow a smooth curve unless they clearly do not."""
        curve = PchipInterpolator(self.edges, np.cumsum([0, *np.maximum(self.counts, sigma / 100)]))
        smooth = np.maximum(np.diff(curve(edges)), 1e-9)
        counts, variances = np.empty(len(noisy)), np.empty(len(noisy))
        for cell, (start, stop) in enumerate(pairwise(np.searchsorted(edges, self.edges))):
            pieces, size = slice(start, stop), stop - start
            variance = 1 / (1 / self.variances[cell] + 1 / (size * sigma**2))
            total = variance * (self.counts[cell] / self.variances[cell] + noisy[pieces].mean() / sigma**2)
            if size == 1:
                counts[pieces], variances[pieces] = total, variance
                continue
            expected = total * smooth[pieces] / smooth[pieces].sum()
            surprise = noisy[pieces] - expected - (noisy[pieces].sum() - total) / size
            trust = max(0.0, 1 - size * sigma**2 / max(surprise @ surprise, 1e-12))
            counts[pieces] = nearest_counts(expected + trust * surprise, total)
            variances[pieces] = max(trust, 1 / size) * sigma**2
        return Histogram(edges, counts, variances)

    def smoothed(self) -> tuple[Floats, Floats]:
        """Edges and weights to draw from: noise around zero is dropped, and heavy or wide cells follow a curve."""
        widths = np.diff(self.edges)
        weights = self._without_noise_around_zero()
        if not weights.any():
            weights = widths * np.sqrt(self.variances.sum()) / widths.sum()
        coarse = (weights > 0) & ((weights > weights.sum() / COARSE) | (widths > widths.sum() / COARSE))
        inner = np.linspace(self.edges[:-1][coarse], self.edges[1:][coarse], SMOOTH_PIECES + 1)
        edges = np.union1d(self.edges, np.floor(inner))
        return edges, np.maximum(np.diff(PchipInterpolator(self.edges, np.cumsum([0, *weights]))(edges)), 0).round(6)

    def _without_noise_around_zero(self) -> Floats:
        """A faint cell between filled ones is a gap only if it is clearly emptier than they are."""
        widths, sigmas = np.diff(self.edges), np.sqrt(self.variances)
        filled = self.counts > sigmas
        densities, after = np.pad((self.counts / widths)[filled], 1), np.cumsum(filled) + 1
        expected = widths * np.minimum(densities[after - 1], densities[after])
        # Between two faint neighbours, all three may be noise.
        neighbours = np.pad((self.counts / sigmas)[filled], 1)
        plausible = (expected - self.counts < CLEAR_END * sigmas) & (neighbours[after - 1] + neighbours[after] > CLEAR)
        return np.where(filled, self.counts, plausible * np.minimum(expected / 2, sigmas))


def _roundest(low: float, high: float) -> float:
    """The value in [low, high) that is a multiple of the largest of 1, 5, 10, 50, 100, ..."""
    units = [factor * 10.0**power for power in range(30, -1, -1) for factor in (5, 1)]
    return next((value for unit in units if low <= (value := np.ceil(low / unit) * unit) < high), low)
