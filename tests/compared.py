"""Data frames as the measures read them."""

import pandas as pd
import pyarrow as pa

from fedsynth.evaluation.comparison import Comparison
from fedsynth.evaluation.variables import date_variable, label_variable, number_variable
from fedsynth.study.study import Evaluation
from fedsynth.tables.cells import as_cells, cells_of

COLUMNS = ["age", "sex", "smoker", "diagnosis", "ward", "systolic", "cholesterol", "icu_days", "readmitted"]


def cells(frame):
    return as_cells(pa.table(dict(frame)))


def comparison(real, synthetic, held_out=None, marked=(), **roles):
    tables = tuple(cells(frame) for frame in (real, real if held_out is None else held_out, synthetic))
    variables = [_variable(real[name], tables) for name in real]
    tables = (tables[0], tables[1].slice(0, 0 if held_out is None else None), tables[2])
    return Comparison.of(variables, Evaluation(**roles), tables, marked)


def _variable(column, tables):
    if pd.api.types.is_datetime64_any_dtype(column):
        return date_variable(column.name)
    if pd.api.types.is_numeric_dtype(column):
        return number_variable(column.name)
    return label_variable(column.name, [cells_of(table, column.name) for table in tables])


def with_copies(fresh, real, rng, jitter=0.0):
    """A fresh sample, and 5% of the real rows. `jitter` is in standard deviations."""
    copies = real.sample(frac=0.05, random_state=rng).copy()
    for name in copies.select_dtypes("number"):
        moved = copies[name] + rng.normal(0, jitter * real[name].std(), len(copies))
        copies[name] = moved.round(1) if copies[name].dtype == float else moved.round().astype(int)
    return pd.concat([fresh, copies], ignore_index=True)
