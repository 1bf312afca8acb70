"""Sums of products of features that belong to different columns."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fedsynth.arrays import Flags, Floats, FloatsField, Integers
from fedsynth.queries.query import Query, Rows
from fedsynth.tables.encoding import Encoding

LARGEST_FACTOR = 1e4
SMALLEST_CLIP = 1e-6
# Few enough for a chunk's features to stay in the processor's cache.
CHUNK_ROWS = 1024


class Products(Query):
    """`features[j][s]` is the vector of state s of column j. A last, constant column has the one feature 1.

    Sensitivity: a row whose vector of products is longer than `clip` is scaled down to that length.
    """

    order: ClassVar[int]
    most_features: ClassVar[int]

    encoding: Encoding
    features: tuple[FloatsField, ...]
    clip: Annotated[float, Field(ge=SMALLEST_CLIP, le=1e9)] = 1.0

    @abstractmethod
    def _squared_length(self, by_column: Floats) -> Floats:
        """Of each row's vector, given the squared length of its features in each column (rows by columns)."""

    @abstractmethod
    def _summed(self, features: Floats, scales: Floats) -> Floats:
        """A tensor that holds the scaled sum over rows wherever `sent` is true."""

    @model_validator(mode="after")
    def _features_fit_the_encoding(self) -> Self:
        if [table.shape[:-1] for table in self.features] != [(size,) for size in self.encoding.sizes]:
            raise ValueError("each column needs one row of features for each state")
        if sum(table.shape[1] for table in self.features) > self.most_features:
            raise ValueError(f"there may be {self.most_features} features at most")
        if any((np.abs(table) > LARGEST_FACTOR).any() for table in self.features):
            raise ValueError("a feature is too large")
        if not self.possible(self.features):
            raise ValueError(f"{self.order} columns or more must have features")
        return self

    @classmethod
    def possible(cls, features: Sequence[Floats]) -> bool:
        return sum(table.shape[1] > 0 for table in features) >= cls.order

    def clipping(self, codes: Integers, quantile: float) -> Self:
        """This query with a clip that leaves that share of these rows whole."""
        lengths = self.lengths(codes)
        # Where most rows are alike, the quantile is near zero, and would erase the few that differ.
        clip = max(np.quantile(lengths, quantile), lengths.mean() / 2, SMALLEST_CLIP)
        return self.model_copy(update={"clip": float(clip)})

    @property
    def owners(self) -> Integers:
        """The column of each feature, the constant included."""
        widths = [*(table.shape[1] for table in self.features), 1]
        return np.repeat(np.arange(len(widths)), widths)

    @property
    def sent(self) -> Flags:
        """Which products are entries: each once, with its columns in rising order."""
        rising = self.owners[:, None] < self.owners
        return rising if self.order == 2 else rising[:, :, None] & rising

    @property
    def entries(self) -> int:
        return int(self.sent.sum())

    @property
    def sensitivity(self) -> float:
        return self.clip

    def total(self, rows: Rows) -> Floats:
        return self._total(rows.codes(self.encoding), kept=True)

    def clipped_off(self, codes: Integers) -> Floats:
        """What clipping would take from the total of these rows."""
        return self._total(codes[self.lengths(codes) > self.clip], kept=False)

    def lengths(self, codes: Integers) -> Floats:
        """Of each row's vector, before clipping."""
        return np.concatenate([lengths for _, lengths in self._chunks(codes)])

    def symmetric(self, values: Floats) -> Floats:
        """Entries as a tensor over the features, with zero for products that are not sent."""
        tensor = np.zeros(self.sent.shape)
        tensor[self.sent] = values
        return np.asarray(sum(tensor.transpose(axes) for axes in permutations(range(self.order))))

    def _chunks(self, codes: Integers) -> Iterator[tuple[Integers, Floats]]:
        squares = np.concatenate([(table**2).sum(1) for table in self.features])
        starts = np.cumsum([0, *self.encoding.sizes[:-1]])
        for first in range(0, len(codes), CHUNK_ROWS):
            chunk = codes[first : first + CHUNK_ROWS]
            yield chunk, np.sqrt(self._squared_length(np.c_[squares[chunk + starts], np.ones(len(chunk))]))

    def _total(self, codes: Integers, *, kept: bool) -> Floats:
        total = np.zeros(self.sent.shape)
        for chunk, lengths in self._chunks(codes):
            scales = self.clip / np.maximum(lengths, self.clip)
            features = [table.take(states, 0) for table, states in zip(self.features, chunk.T, strict=True)]
            total += self._summed(np.hstack([*features, np.ones((len(chunk), 1))]), scales if kept else 1 - scales)
        return np.asarray(total[self.sent])


class PairProducts(Products):
    """Products of two. Those of columns i < j are multiplied by `weights[i, j]`, and not sent if it is zero."""

    order: ClassVar[int] = 2
    most_features: ClassVar[int] = 2000

    kind: Literal["pair products"] = "pair products"
    weights: FloatsField

    @model_validator(mode="after")
    def _one_weight_a_pair(self) -> Self:
        if self.weights.shape != (len(self.features) + 1,) * 2 or np.tril(self.weights).any():
            raise ValueError("weights must lie above the diagonal of a square of the columns and the constant")
        if not ((self.weights >= 0) & (self.weights <= LARGEST_FACTOR)).all() or not self.entries:
            raise ValueError("weights must be of a sane size, not negative, and leave something to send")
        return self

    @property
    def entry_weights(self) -> Floats:
        return np.asarray(self.weights[np.ix_(self.owners, self.owners)])

    @property
    def sent(self) -> Flags:
        return self.entry_weights > 0

    def _squared_length(self, by_column: Floats) -> Floats:
        """The length of an outer product is the product of the lengths."""
        return np.asarray(((by_column @ self.weights**2) * by_column).sum(1))

    def _summed(self, features: Floats, scales: Floats) -> Floats:
        features *= np.sqrt(scales)[:, None]
        return np.asarray(features.T @ features)

    def _total(self, codes: Integers, *, kept: bool) -> Floats:
        return np.asarray(super()._total(codes, kept=kept) * self.entry_weights[self.sent])


class TripleProducts(Products):
    """Products of three."""

    order: ClassVar[int] = 3
    most_features: ClassVar[int] = 100

    kind: Literal["triple products"] = "triple products"

    def _squared_length(self, by_column: Floats) -> Floats:
        """The sum over i < j < k of the three columns' product, built up without subtracting."""
        ones = by_column.cumsum(1)
        twos = (by_column[:, 1:] * ones[:, :-1]).cumsum(1)
        return np.asarray((by_column[:, 2:] * twos[:, :-1]).sum(1))

    def _summed(self, features: Floats, scales: Floats) -> Floats:
        by_feature = np.ascontiguousarray(features.T)
        scaled = by_feature * scales
        sums = np.zeros((len(by_feature),) * 3)
        for middle in range(1, len(by_feature) - 1):
            sums[:middle, middle, middle + 1 :] = (scaled[:middle] * by_feature[middle]) @ by_feature[middle + 1 :].T
        return sums
