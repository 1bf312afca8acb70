"""Great Expectations on one site's table, with suites derived from the schema.

Each column's distinct values are validated once and weighted by their rows, so the cost does not
grow with the table. The library's own results quote cells and are not kept.
"""

from dataclasses import dataclass
from typing import Any

import great_expectations as gx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from great_expectations import expectations
from great_expectations.data_context.types.base import ProgressBarsConfig

from fedsynth.arrays import Flags
from fedsynth.study.columns import CategoryColumn, Column, Modelled, QuantityColumn
from fedsynth.tables.categories import find_labels
from fedsynth.tables.cells import Texts, cells_of, is_empty, is_placeholder, text_counts
from fedsynth.tables.quantities import scale_of


@dataclass(frozen=True)
class Finding:
    """One expectation's outcome, in rows."""

    column: str
    expectation: str
    problem: str
    treatment: str
    failed: int
    checked: int
    examples: list[str]


def validate(table: pa.Table, columns: dict[str, Column]) -> list[Finding]:
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    frames = context.data_sources.add_pandas("site").add_dataframe_asset("distinct values")
    batches = frames.add_batch_definition_whole_dataframe("column")
    findings = []
    for name, column in columns.items():
        texts, counts = text_counts(cells_of(table, name))
        blank, values, suite = _suite(column, texts)
        if not suite:
            continue
        frame = pd.DataFrame({"value": values, "cell": np.where(blank, np.nan, 1)})
        batch = batches.get_batch({"dataframe": frame})
        for result in batch.validate(gx.ExpectationSuite(name, suite), result_format="COMPLETE").results:
            meta, failing = result.expectation_config.meta, result.result["unexpected_index_list"]
            if not meta["counts_blanks"]:
                failing = [index for index in failing if not blank[index]]
            findings.append(
                Finding(
                    column=name,
                    expectation=result.expectation_config.type,
                    problem=meta["problem"],
                    treatment=meta["treatment"],
                    failed=int(counts[failing].sum()),
                    checked=int(counts.sum() if meta["counts_blanks"] else counts[~blank].sum()),
                    examples=[texts[index].as_py() for index in sorted(failing, key=lambda i: -counts[i])[:3]],
                )
            )
    return findings


def _suite(column: Column, texts: Texts) -> tuple[Flags, Any, list[Any]]:
    """Which texts are blank, their values on the column's scale, and what is expected of them."""
    blank, values, suite = is_empty(texts), None, []
    if isinstance(column, CategoryColumn) and column.values:
        labels = pa.array(column.values).take(find_labels(texts, column.values))
        values = pc.coalesce(labels, texts).to_numpy(zero_copy_only=False)
        meta = _meaning("not among the declared `values`", "count as missing")
        suite.append(expectations.ExpectColumnValuesToBeInSet(column="value", value_set=column.values, meta=meta))
    elif isinstance(column, QuantityColumn):
        scale = scale_of(column)
        blank, values = is_placeholder(texts), scale.steps(texts)
        meta = _meaning(f"not readable as a {scale.type}", "count as missing")
        suite.append(expectations.ExpectColumnValuesToNotBeNull(column="value", meta=meta))
        low, high = (None if bound is None else scale.step_of(bound) for bound in (column.min, column.max))
        if (low, high) != (None, None):
            meta = _meaning("outside `min` and `max`", "are moved to the nearer bound")
            suite.append(
                expectations.ExpectColumnValuesToBeBetween(column="value", min_value=low, max_value=high, meta=meta)
            )
    if isinstance(column, Modelled) and column.required:
        meta = _meaning("missing although the column is `required`", "are not generated", counts_blanks=True)
        suite.append(expectations.ExpectColumnValuesToNotBeNull(column="cell", meta=meta))
    return blank, values, suite


def _meaning(problem: str, treatment: str, counts_blanks: bool = False) -> dict[str, Any]:
    return {"problem": problem, "treatment": treatment, "counts_blanks": counts_blanks}
