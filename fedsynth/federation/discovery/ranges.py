"""Ranges and bins: a histogram on a grid that depends on no data, then finer ones inside it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fedsynth.arrays import Floats
from fedsynth.federation.discovery.bins import FEW_VALUES, bin_cuts
from fedsynth.federation.discovery.histogram import Histogram
from fedsynth.federation.discovery.spending import Need
from fedsynth.federation.federation import Federation
from fedsynth.queries.schema import Grid, Histograms
from fedsynth.queries.tallies import RowCount, noisy_tables
from fedsynth.study.columns import QuantityColumn
from fedsynth.tables.quantities import QuantityCoding, Scale, scale_of

FOR_FIRST_ROUND = Need(noise=0.0003, most=0.05)
FOR_FIRST_ROUND_WITHOUT_BOUNDS = Need(noise=0.002, most=0.1)
FOR_REFINING = Need(noise=0.0003, most=0.04)
REFINEMENTS = 2
# With this many rows to each unit of noise, one more round finds the smaller point masses.
PLENTY = 1000
MOST_FIRST_CELLS = 64


@dataclass(frozen=True)
class Extent:
    """The steps from `low` up to, but without, `high`. An undeclared end is infinite."""

    scale: Scale
    low: float
    high: float

    @classmethod
    def declared(cls, column: QuantityColumn) -> "Extent":
        scale = scale_of(column)
        low = -math.inf if column.min is None else math.ceil(scale.step_of(column.min))
        high = math.inf if column.max is None else math.floor(scale.step_of(column.max)) + 1
        return cls(scale, low, _above(low, high))

    @property
    def open_ends(self) -> tuple[bool, bool]:
        return math.isinf(self.low), math.isinf(self.high)

    def first_edges(self, cells: int) -> Floats:
        survey = self.scale.survey_edges()
        if any(self.open_ends):
            edges = np.concatenate([survey, [0, 1], survey[[0, -1]] * 2])
        elif self.high - self.low <= 2 * cells:
            edges = np.arange(self.low, self.high)
        else:
            # With rows to spare, look also for a long tail and for heaps at the bounds.
            detail = [*survey, self.low + 1, self.high - 1] if cells >= MOST_FIRST_CELLS / 4 else []
            edges = np.concatenate([np.floor(np.linspace(self.low, self.high, cells + 1)), [0, 1], detail])
        edges = np.unique(np.clip([*edges, self.low, self.high], self.low, self.high))
        return np.asarray(edges[np.isfinite(edges)], float)


def _above(low: float, high: float) -> float:
    return max(high, low + 1, math.nextafter(low, math.inf))


def quantity_codings(federation: Federation, columns: dict[str, QuantityColumn]) -> dict[str, QuantityCoding]:
    extents = {name: Extent.declared(column) for name, column in columns.items()}
    unbounded = {name: extent.scale for name, extent in extents.items() if any(extent.open_ends)}
    for name, (low, high) in federation.exact_ranges(unbounded).items():
        extent, (open_below, open_above) = extents[name], extents[name].open_ends
        low = min(low, extent.high - 1) if open_below else extent.low
        extents[name] = replace(extent, low=low, high=_above(low, high + 1 if open_above else extent.high))

    wide = {name: extent for name, extent in extents.items() if extent.high - extent.low > FEW_VALUES}
    histograms, sigma = _histograms(federation, wide) if wide else ({}, 0.0)
    codings = {}
    for name, extent in extents.items():
        if name in histograms:
            edges, weights = histograms[name].with_settled_ends(*extent.open_ends).smoothed()
        elif name in wide:
            codings[name] = QuantityCoding(name=name, scale=extent.scale)
            continue
        else:
            edges = extent.first_edges(FEW_VALUES)
            weights = np.diff(edges)
        codings[name] = QuantityCoding(
            name=name,
            required=columns[name].required,
            scale=extent.scale,
            edges=tuple(edges),
            weights=tuple(weights),
            cuts=bin_cuts(edges, weights, sigma),
        )
    return codings


def _histograms(federation: Federation, extents: dict[str, Extent]) -> tuple[dict[str, Histogram], float]:
    """The histograms of the columns in which values were found, and the noise of the first round."""

    def measure(edges: dict[str, Floats], rho: float) -> dict[str, tuple[Floats, Floats, float]]:
        grids = tuple(Grid(column=name, scale=extents[name].scale, edges=edges[name]) for name in edges)
        measured = federation.sum(Histograms(grids=grids), rho=rho)
        tables = zip(measured.query.grids, noisy_tables(measured), strict=True)
        return {grid.column: (grid.edges, counts[:-1], sigma) for grid, (counts, sigma) in tables}

    unbounded = any(any(extent.open_ends) for extent in extents.values())
    rho = (FOR_FIRST_ROUND_WITHOUT_BOUNDS if unbounded else FOR_FIRST_ROUND).rho(federation, len(extents))
    first_sigma = federation.sigma(RowCount(), rho=rho / len(extents))
    cells = int(np.clip(federation.noisy_rows() / (3 * first_sigma), 4, MOST_FIRST_CELLS))
    histograms = {}
    for name, result in measure({name: extent.first_edges(cells) for name, extent in extents.items()}, rho).items():
        first, open_ends = Histogram.measured(*result), extents[name].open_ends
        if found := first.around_its_values(*open_ends) if any(open_ends) else first:
            histograms[name] = found

    rows_to_spare = federation.noisy_rows() > PLENTY * first_sigma
    for _ in range(REFINEMENTS + unbounded + rows_to_spare):
        coarse = [name for name, histogram in histograms.items() if np.diff(histogram.edges).max() > 1]
        if not coarse:
            break
        rho = FOR_REFINING.rho(federation, len(coarse))
        sigma = federation.sigma(RowCount(), rho=rho / len(coarse))
        merged = {name: histograms[name].with_thin_cells_merged(sigma) for name in coarse}
        for name, result in measure({name: merged[name].finer_edges(sigma) for name in coarse}, rho).items():
            histograms[name] = merged[name].refined(*result)
    return histograms, first_sigma
