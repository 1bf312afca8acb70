"""The labels and ranges that a site may name."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow.compute as pc

from fedsynth.arrays import Integers
from fedsynth.privacy.thresholds import Threshold
from fedsynth.queries.query import Rows
from fedsynth.study.columns import MAX_LABELS
from fedsynth.tables.cells import Texts, flags, is_empty, text_counts
from fedsynth.tables.quantities import Scale

LONGEST_LABEL = 200


def _label_counts(rows: Rows, column: str) -> tuple[Texts, Integers]:
    texts, counts = text_counts(rows.cells(column))
    labels = ~is_empty(texts) & flags(pc.less_equal(pc.utf8_length(texts), LONGEST_LABEL))
    return texts.filter(labels), counts[labels]


def common_labels(rows: Rows, columns: Sequence[str], threshold: Threshold) -> dict[str, list[str]]:
    """Sorted, because the order in which labels first appear is a function of the rows."""
    counted = {column: _label_counts(rows, column) for column in columns}
    return {
        column: sorted(texts.filter(threshold.passed(counts)).to_pylist())
        for column, (texts, counts) in counted.items()
    }


def exact_labels(rows: Rows, columns: Sequence[str]) -> dict[str, list[str]]:
    """A column of mostly distinct texts holds names, ids or free text, and is not sent even so."""
    counted = {column: _label_counts(rows, column) for column in columns}
    return {
        column: sorted(texts.to_pylist()) if len(texts) <= min(MAX_LABELS, counts.sum() / 5) else []
        for column, (texts, counts) in counted.items()
    }


def exact_ranges(rows: Rows, scales: Mapping[str, Scale]) -> dict[str, tuple[float, float]]:
    steps = {column: scale.steps(text_counts(rows.cells(column))[0]) for column, scale in scales.items()}
    return {
        column: (float(np.nanmin(values)), float(np.nanmax(values)))
        for column, values in steps.items()
        if not np.isnan(values).all()
    }
