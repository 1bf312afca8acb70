"""The closest row of another table.

The squared distance adds 1 for each label that differs, and for each number that only one row has, to the squared
differences of the numbers in standard deviations. A missing number stands at the mean.
"""

from collections.abc import Sequence

import numpy as np

from fedsynth.arrays import Floats, Integers
from fedsynth.evaluation.comparison import Comparison, Sample

MOST_COLUMNS = 50
MOST_CANDIDATES = 100_000
# Distances are worked out in blocks that fit a processor's cache.
BLOCK_PAIRS = 400_000


class Neighbours:
    def __init__(self, comparison: Comparison) -> None:
        self.columns = comparison.some_columns(MOST_COLUMNS)
        self._comparison, self._scales = comparison, {}
        for column in comparison.columns:
            if comparison.variables[column].ordered:
                real = np.concatenate([comparison.real.present(column), comparison.held_out.present(column)])
                self._scales[column] = (real.mean(), real.std() or 1) if len(real) else (0, 1)

    def nearest(self, rows: Sample, among: Sample, columns: Sequence[int]) -> Integers:
        return np.asarray(self._search(rows, among, columns, count=1, skip_own=False)[0][0])

    def distances(self, rows: Sample, among: Sample, count: int, skip_own: bool = False) -> Floats:
        return self._search(rows, among, self.columns, count, skip_own)[1]

    def _search(
        self, rows: Sample, among: Sample, columns: Sequence[int], count: int, skip_own: bool
    ) -> tuple[Integers, Floats]:
        (numbers, labels), (their_numbers, their_labels) = (
            self._coordinates(sample, columns[:MOST_COLUMNS]) for sample in (rows, among[:MOST_CANDIDATES])
        )
        varying = [k for k in range(len(labels)) if labels[k].any() or their_labels[k].any()]
        # |x - y|² is |y|² - 2 x·y, but for a term that is the same for every candidate.
        left = np.column_stack([-2 * numbers, np.ones(len(numbers))]).astype(np.float32)
        right = np.vstack([their_numbers.T, np.sum(their_numbers**2, axis=1)]).astype(np.float32, order="C")
        places, step = np.empty((count, len(rows)), int), max(1, BLOCK_PAIRS // len(their_numbers))
        for start in range(0, len(rows), step):
            block = slice(start, start + step)
            squares = left[block] @ right
            differing = np.zeros(squares.shape, np.uint8)
            for k in varying:
                differing += (labels[k, block, None] != their_labels[k]).view(np.uint8)
            squares += differing
            if skip_own:
                np.fill_diagonal(squares[:, block], np.inf)
            for found in places:
                found[block] = squares.argmin(1)
                squares[np.arange(len(squares)), found[block]] = np.inf
        exact = np.sum((numbers - their_numbers[places]) ** 2, 2) + np.sum(
            labels[:, None] != their_labels[:, places], 0
        )
        return places, np.sqrt(exact)

    def _coordinates(self, sample: Sample, columns: Sequence[int]) -> tuple[Floats, Integers]:
        sizes = [self._comparison.sizes[column] for column in columns]
        numbers, labels = [], np.empty((len(columns), len(sample)), np.min_scalar_type(max(sizes)))
        for place, column in enumerate(columns):
            if column in self._scales:
                mean, deviation = self._scales[column]
                numbers.append(np.nan_to_num((sample.values[:, column] - mean) / deviation))
                labels[place] = np.isnan(sample.values[:, column])
            else:
                labels[place] = sample.codes[:, column]
        return np.array(numbers).reshape(len(numbers), len(sample)).T, labels
