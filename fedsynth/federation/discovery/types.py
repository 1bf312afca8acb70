"""Types and precisions, from noisy counts of how cells parse."""

import numpy as np

from fedsynth.arrays import Floats
from fedsynth.federation.discovery.spending import Need
from fedsynth.federation.federation import Federation
from fedsynth.queries.schema import CellKinds, DecimalPlaces
from fedsynth.queries.tallies import noisy_tables
from fedsynth.study.columns import (
    CategoryColumn,
    Column,
    DateColumn,
    DecimalColumn,
    IntegerColumn,
    UnknownColumn,
)
from fedsynth.tables.kinds import Kind

FOR_TYPES = Need(noise=0.02, most=0.06)
FOR_PRECISION = Need(noise=0.02, most=0.02)
SIGNIFICANT = 3.5
# Less text than this among numbers is taken for bad cells; more, for codes such as 250.01 beside V57.
TEXT_SHARE_OF_A_CATEGORY = 0.1


def with_types(federation: Federation, columns: dict[str, Column]) -> dict[str, Column]:
    unknown = {name: column for name, column in columns.items() if isinstance(column, UnknownColumn)}
    if not unknown:
        return columns
    measured = federation.sum(CellKinds(columns=tuple(unknown)), rho=FOR_TYPES.rho(federation, len(unknown)))
    return columns | {
        name: _type_of(counts, sigma)(required=column.required)
        for (name, column), (counts, sigma) in zip(unknown.items(), noisy_tables(measured), strict=True)
    }


def _type_of(counts: Floats, sigma: float) -> type[CategoryColumn | DateColumn | DecimalColumn | IntegerColumn]:
    integers, decimals, dates, texts = (counts[kind] for kind in (Kind.INTEGER, Kind.DECIMAL, Kind.DATE, Kind.TEXT))
    quantities = max(integers, decimals, integers + decimals, dates)
    if texts > quantities or texts > max(SIGNIFICANT * sigma, TEXT_SHARE_OF_A_CATEGORY * (texts + quantities)):
        return CategoryColumn
    if dates == quantities:
        return DateColumn
    return DecimalColumn if decimals > min(SIGNIFICANT * sigma, integers) else IntegerColumn


def with_precision(federation: Federation, columns: dict[str, Column]) -> dict[str, Column]:
    open_ = [name for name, column in columns.items() if isinstance(column, DecimalColumn) and column.decimals is None]
    if not open_:
        return columns
    measured = federation.sum(DecimalPlaces(columns=tuple(open_)), rho=FOR_PRECISION.rho(federation, len(open_)))
    return columns | {
        name: columns[name].model_copy(update={"decimals": _places(counts, sigma)})
        for name, (counts, sigma) in zip(open_, noisy_tables(measured), strict=True)
    }


def _places(counts: Floats, sigma: float) -> int:
    """The most places that a clear number of cells need. Noise alone must not make the column whole."""
    clear = np.flatnonzero(counts[1:] > (SIGNIFICANT + 0.5) * sigma)
    return 1 + int(clear[-1] if len(clear) else np.argmax(counts[1:5]))
