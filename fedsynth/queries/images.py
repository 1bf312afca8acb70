"""Sums over images, each of which is first projected and then taken from the nearest centre of its class."""

import math
from collections.abc import Iterator
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fedsynth.arrays import Floats, FloatsField, Integers
from fedsynth.models.cosines import cosine_basis
from fedsynth.queries.query import Query, Rows
from fedsynth.queries.tallies import Tallies
from fedsynth.study.images import Images
from fedsynth.study.record import Record
from fedsynth.tables.pixels import TONE_EDGES, labels_of, pixels_of

MOST_COSINES, MOST_CLUSTERS = 512, 32
VALUES_AT_ONCE = 2_000_000
# On these grids every product and sum is exact in float64. Rounding would depend on an image's place among
# the others, so one more image could move many to another centre.
AXIS_GRID, POINT_GRID, FURTHEST = 2.0**20, 2.0**10, 2.0**9
NORM_EDGES = 2 ** np.arange(-5, 8.1, 1 / 8)

Clip = Annotated[float, Field(ge=1e-3, le=1e3)]


class Clusters(Record):
    """`axes` are directions among the first cosines. `centres` has a row for each class, or one for all."""

    images: Images
    axes: FloatsField
    centres: FloatsField

    @model_validator(mode="after")
    def _shapes_fit(self) -> Self:
        axes, centres = self.axes.shape, self.centres.shape
        fitting = len(axes) == 2 and len(centres) == 3 and 0 < centres[2] == axes[0] <= axes[1]
        if not fitting or axes[1] > min(MOST_COSINES, self.images.values):
            raise ValueError("the axes must fit the images and the centres")
        if centres[0] not in (1, len(self.images.labels)) or not 0 < centres[1] <= MOST_CLUSTERS:
            raise ValueError("the centres must fit the labels")
        return self

    @property
    def count(self) -> int:
        return math.prod(self.centres.shape[:2])

    @property
    def rank(self) -> int:
        return len(self.axes)

    @property
    def pixel_axes(self) -> Floats:
        return self.axes @ cosine_basis(self.images.shape, self.axes.shape[1])

    def residuals(self, rows: Rows) -> Iterator[tuple[Integers, Floats]]:
        """In batches, each labelled image's cluster and its way from that centre."""
        pixels, labels = pixels_of(rows.table, self.images), labels_of(rows.table, self.images)
        axes = np.rint(self.pixel_axes.clip(-1, 1) * AXIS_GRID).T / AXIS_GRID
        centres, at_once = _on_grid(self.centres), VALUES_AT_ONCE // self.images.values
        for label in range(len(self.images.labels)):
            members, row = np.flatnonzero(labels == label), label % len(centres)
            for first in range(0, len(members), at_once):
                points = _on_grid(pixels[members[first : first + at_once]].reshape(-1, len(axes)) @ axes / 255)
                nearest = ((centres[row] ** 2).sum(1) - 2 * points @ centres[row].T).argmin(1)
                yield row * centres.shape[1] + nearest, points - centres[row, nearest]


def _on_grid(points: Floats) -> Floats:
    return np.asarray(np.rint(points.clip(-FURTHEST, FURTHEST) * POINT_GRID) / POINT_GRID)


def _clipped(residuals: Floats, clip: float) -> Floats:
    return np.asarray(residuals * clip / np.maximum(np.linalg.norm(residuals, axis=1, keepdims=True), clip))


class ResidualNorms(Tallies):
    """A histogram on a fixed, logarithmic grid, from which a clip can be chosen."""

    kind: Literal["image norms"] = "image norms"
    clusters: Clusters

    @property
    def sizes(self) -> list[int]:
        return [len(NORM_EDGES) + 1]

    def cells(self, rows: Rows) -> Iterator[Integers]:
        norms = [np.linalg.norm(residuals, axis=1) for _, residuals in self.clusters.residuals(rows)]
        yield np.searchsorted(NORM_EDGES, np.concatenate([[], *norms]))


class ClusterSums(Query):
    """For each cluster, its count times `count_weight`, and the sum of its clipped residuals.

    Sensitivity: an image is in one cluster, to which it adds that weight and a vector no longer than the clip.
    """

    kind: Literal["image sums"] = "image sums"
    clusters: Clusters
    clip: Clip
    count_weight: Clip

    @property
    def entries(self) -> int:
        return self.clusters.count * (1 + self.clusters.rank)

    @property
    def sensitivity(self) -> float:
        return math.hypot(self.clip, self.count_weight)

    def total(self, rows: Rows) -> Floats:
        sums = np.zeros((self.clusters.count, 1 + self.clusters.rank))
        for members, residuals in self.clusters.residuals(rows):
            for cluster in np.unique(members):
                own = _clipped(residuals[members == cluster], self.clip)
                sums[cluster] += np.append(len(own) * self.count_weight, own.sum(0))
        return sums.ravel()


class ClusterScatters(Query):
    """For each cluster, the sum of its clipped residuals' outer products, with each distinct entry once.

    Sensitivity: entries off the diagonal are scaled by √2, so an image adds a vector of norm |residual|² ≤ clip².
    """

    kind: Literal["image scatters"] = "image scatters"
    clusters: Clusters
    clip: Clip

    @property
    def entries(self) -> int:
        return self.clusters.count * math.comb(self.clusters.rank + 1, 2)

    @property
    def sensitivity(self) -> float:
        return self.clip**2

    def total(self, rows: Rows) -> Floats:
        down, across = np.triu_indices(self.clusters.rank)
        sums = np.zeros((self.clusters.count, len(down)))
        for members, residuals in self.clusters.residuals(rows):
            for cluster in np.unique(members):
                own = _clipped(residuals[members == cluster], self.clip)
                sums[cluster] += (own.T @ own)[down, across]
        return np.asarray(sums * np.where(down == across, 1, math.sqrt(2))).ravel()

    def matrices(self, values: Floats) -> Floats:
        down, across = np.triu_indices(rank := self.clusters.rank)
        matrices, distinct = np.zeros((self.clusters.count, rank, rank)), values.reshape(-1, len(down))
        matrices[:, down, across] = matrices[:, across, down] = distinct / np.where(down == across, 1, math.sqrt(2))
        return matrices


class Tones(Query):
    """For each channel, how bright the pixels are. Sensitivity: an image's shares of a channel add up to one."""

    kind: Literal["image tones"] = "image tones"
    images: Images

    @property
    def entries(self) -> int:
        return self.images.channels * (len(TONE_EDGES) - 1)

    @property
    def sensitivity(self) -> float:
        return math.sqrt(self.images.channels)

    def total(self, rows: Rows) -> Floats:
        pixels, counts = pixels_of(rows.table, self.images), np.zeros((self.images.channels, 256))
        for some in np.array_split(pixels, pixels.size // VALUES_AT_ONCE + 1):
            counts += [np.bincount(channel.ravel(), minlength=256) for channel in np.moveaxis(some, 3, 0)]
        return np.asarray(np.add.reduceat(counts, TONE_EDGES[:-1], axis=1).ravel() / math.prod(self.images.size))
