"""Great Expectations on one site's table, with a suite derived from the schema.

The library's cost is for each expectation, so all columns are stacked into one frame: a row for each
distinct text, weighted by the rows that hold it. Its own results quote cells and are not kept.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import great_expectations as gx
import numpy as np
import pandas as pd
import pyarrow as pa
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations import ExpectColumnValuesToBeBetween

from fedsynth.arrays import Flags, Floats, Integers
from fedsynth.study.columns import MANY_ROWS, CategoryColumn, Column, Modelled, QuantityColumn, UnknownColumn
from fedsynth.tables.categories import OTHER, find_labels
from fedsynth.tables.cells import SLICE, Texts, cells_of, is_empty, is_placeholder, listed_counts, text_counts
from fedsynth.tables.kinds import Kind, kinds_of
from fedsynth.tables.number_spellings import as_plain_numbers
from fedsynth.tables.quantities import scale_of


@dataclass(frozen=True)
class Check:
    """A measure of each cell, which is expected not to be above zero.

    It stops the run if over half of a column's cells fail, and at least `fewest_to_stop`.
    """

    problem: str
    treatment: str
    fewest_to_stop: float = math.inf


# A draft leaves out what fewer than MANY_ROWS share, and that may be all that a small site has.
TOO_LOW = Check("below `min`", "are raised to it", MANY_ROWS)
TOO_HIGH = Check("above `max`", "are lowered to it", MANY_ROWS)
TOO_PRECISE = Check("finer than the declared precision", "are rounded")
UNLISTED = Check("not among the declared `values`", "count as missing", fewest_to_stop=1)
COMMON_OTHER = Check("common labels outside the declared `values`", f'become "{OTHER}"', MANY_ROWS)
RARE_OTHER = Check("rare labels outside the declared `values`", f'become "{OTHER}"')
STRAY_TEXT = Check("text among numbers or dates", "count as missing, unless they are enough to make a category")
NOT_FILLED = Check("missing although the column is `required`", "are not generated", fewest_to_stop=1)


@dataclass(frozen=True)
class Finding:
    """One check's outcome on one column, in rows."""

    column: str
    problem: str
    treatment: str
    failed: int
    checked: int
    stops: bool
    examples: list[str]


@dataclass(frozen=True)
class _Piece:
    """Some distinct texts of one column. A measure is NaN where its check does not apply."""

    column: str
    texts: Texts
    counts: Integers
    measures: dict[Check, Floats]


def validate(table: pa.Table, columns: Mapping[str, Column]) -> list[Finding]:
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    frames = context.data_sources.add_pandas("site").add_dataframe_asset("distinct values")
    batches = frames.add_batch_definition_whole_dataframe("all columns")
    outcomes: dict[tuple[str, Check], list[tuple[int, int, list[str]]]] = defaultdict(list)
    for pieces in _bundles(table, columns):
        failures = _failures(batches, pieces)
        for piece, start in zip(pieces, np.cumsum([0, *(len(piece.texts) for piece in pieces)]), strict=False):
            for check, measure in piece.measures.items():
                failing = np.flatnonzero(failures[check][start : start + len(measure)])
                examples = piece.texts.take(failing[np.argsort(-piece.counts[failing])[:3]]).to_pylist()
                outcome = int(piece.counts[failing].sum()), int(piece.counts[~np.isnan(measure)].sum()), examples
                outcomes[piece.column, check].append(outcome)
    findings = []
    for (name, check), parts in outcomes.items():
        failed, checked = (sum(numbers) for numbers in zip(*(part[:2] for part in parts), strict=True))
        stops = failed > checked / 2 and failed >= check.fewest_to_stop
        examples = [text for part in parts for text in part[2] if text][:3]
        findings.append(Finding(name, check.problem, check.treatment, failed, checked, stops, examples))
    return findings


def _bundles(table: pa.Table, columns: Mapping[str, Column]) -> Iterator[list[_Piece]]:
    bundle: list[_Piece] = []
    for name, column in columns.items():
        all_texts, all_counts = (text_counts if isinstance(column, CategoryColumn) else listed_counts)(
            cells_of(table, name)
        )
        for start in range(0, len(all_texts), SLICE):
            texts, counts = all_texts.slice(start, SLICE), all_counts[start : start + SLICE]
            if measures := _measures(column, texts, counts):
                bundle.append(_Piece(name, texts, counts, measures))
            if sum(len(piece.texts) for piece in bundle) >= SLICE:
                yield bundle
                bundle = []
    if bundle:
        yield bundle


def _failures(batches: Any, pieces: list[_Piece]) -> dict[Check, Flags]:
    checks = {check.problem: check for piece in pieces for check in piece.measures}
    frame = pd.DataFrame(
        {
            problem: np.concatenate([piece.measures.get(check, np.full(len(piece.texts), np.nan)) for piece in pieces])
            for problem, check in checks.items()
        }
    )
    suite = gx.ExpectationSuite("schema", [ExpectColumnValuesToBeBetween(column=name, max_value=0) for name in checks])
    failures = {check: np.zeros(len(frame), bool) for check in checks.values()}
    for result in batches.get_batch({"dataframe": frame}).validate(suite, result_format="COMPLETE").results:
        failures[checks[result.expectation_config.kwargs["column"]]][result.result["unexpected_index_list"]] = True
    return failures


def _measures(column: Column, texts: Texts, counts: Integers) -> dict[Check, Floats]:
    if isinstance(column, UnknownColumn) and not column.required and as_plain_numbers(texts, ".") is not None:
        return {}
    blank = is_empty(texts) if isinstance(column, CategoryColumn) else is_placeholder(texts)
    measures: dict[Check, Any] = {}
    if isinstance(column, CategoryColumn) and column.values:
        unlisted, common = np.asarray(find_labels(texts, column.values).is_null()), counts >= MANY_ROWS
        other = {COMMON_OTHER: unlisted & common, RARE_OTHER: unlisted & ~common}
        measures = other if column.other else {UNLISTED: unlisted}
    elif isinstance(column, QuantityColumn):
        scale = scale_of(column)
        exact = scale.parse(texts) * scale.steps_per_unit
        steps = np.rint(exact)
        unreadable = Check(f"not readable as a {scale.noun}", "count as missing", fewest_to_stop=1)
        measures = {unreadable: np.isnan(exact), TOO_PRECISE: np.abs(exact - steps) - 1e-3}
        if column.min is not None:
            measures[TOO_LOW] = scale.step_of(column.min) - steps
        if column.max is not None:
            measures[TOO_HIGH] = steps - scale.step_of(column.max)
    elif isinstance(column, UnknownColumn):
        text = kinds_of(texts) == Kind.TEXT
        if 0 < counts[text].sum() < counts[~blank].sum() / 2:
            measures = {STRAY_TEXT: text}
    measures = {check: np.where(blank, np.nan, measure) for check, measure in measures.items()}
    if isinstance(column, Modelled) and column.required:
        measures[NOT_FILLED] = blank.astype(float)
    return measures
