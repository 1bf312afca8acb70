"""SDV's synthesizers on the pooled rows, without privacy: what a central, trusted curator would run."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import Field

from fedsynth.errors import Refusal
from fedsynth.evaluation.variables import Variable, encoded_variables
from fedsynth.federation.federation import Federation
from fedsynth.methods.method import Context, Method
from fedsynth.models.pool import Pool
from fedsynth.progress import watcher
from fedsynth.queries.tallies import ColumnCounts
from fedsynth.tables.cells import as_cells, cells_of, per_row
from fedsynth.tables.encoding import Encoding

FEWEST_POOL_ROWS, MOST_POOL_ROWS = 10_000, 1_000_000
MISSING_LABEL = -1

Epochs = Annotated[int, Field(ge=1)]


class Baseline(Method):
    """A synthesizer can only be pickled, so the model keeps the bins of rows drawn from it."""

    private = False
    pools_rows = True
    synthesizer: ClassVar[str]

    def train(self, federation: Federation, encoding: Encoding, context: Context) -> Pool:
        tables = federation.pooled_rows()
        federation.sum(ColumnCounts(encoding=encoding), rho=federation.rho_left())  # For the report's plots.
        variables = encoded_variables(encoding, federation.terms.modelled)
        real = pd.concat([_as_numbers(table, variables) for table in tables], ignore_index=True)
        rows = int(np.clip(federation.terms.rows or 2 * len(real), FEWEST_POOL_ROWS, MOST_POOL_ROWS))
        watcher().detail(f"fitting SDV's {self.synthesizer}")
        made = self._drawn(real.dropna(axis=1, how="all"), variables, rows).reindex(columns=real.columns)
        shown = [
            variable.show(np.rint(numbers if variable.ordered else numbers.where(numbers != MISSING_LABEL)).to_numpy())
            for variable, (_, numbers) in zip(variables, made.astype(float).items(), strict=True)
        ]
        return Pool(encoding.encode(as_cells(pa.table(shown, [variable.name for variable in variables]))))

    def _drawn(self, real: pd.DataFrame, variables: list[Variable], rows: int) -> pd.DataFrame:
        kinds = {name: {"sdtype": "numerical" if variables[int(name)].ordered else "categorical"} for name in real}
        with _silenced():
            from sdv import single_table
            from sdv.metadata import Metadata

            try:
                metadata = Metadata.load_from_dict({"tables": {"rows": {"columns": kinds}}})
                synthesizer = getattr(single_table, self.synthesizer)(metadata, **self.model_dump())
                synthesizer.fit({"rows": real})
                return synthesizer.sample(rows)["rows"]
            except Exception as error:
                kind = type(error).__name__
        # Raised out here, so that SDV's error is not even its context.
        raise Refusal(f"SDV's {self.synthesizer} failed ({kind}). Its message may quote cells, so it is not kept.")


class Copula(Baseline):
    synthesizer = "GaussianCopulaSynthesizer"


class Ctgan(Baseline):
    synthesizer = "CTGANSynthesizer"
    epochs: Epochs = 300


class Tvae(Baseline):
    synthesizer = "TVAESynthesizer"
    epochs: Epochs = 300


def _as_numbers(table: pa.Table, variables: list[Variable]) -> pd.DataFrame:
    """SDV sees neither names nor labels."""
    columns = {}
    for place, variable in enumerate(variables):
        numbers = per_row(cells_of(table, variable.name), variable.read)
        columns[str(place)] = numbers if variable.ordered else np.nan_to_num(numbers, nan=MISSING_LABEL).astype(int)
    return pd.DataFrame(columns)


@contextmanager
def _silenced() -> Iterator[None]:
    """SDV's log has exact row counts, and its warnings quote cells."""
    logging.disable()
    try:
        with warnings.catch_warnings(record=True):
            yield
    finally:
        logging.disable(logging.NOTSET)
