"""Moments of images: their main directions, a few steps of k-means in each class, and each cluster's covariance."""

import math
from dataclasses import dataclass

import numpy as np

from fedsynth.arrays import Flags, Floats, nearest_counts
from fedsynth.federation.federation import Federation
from fedsynth.methods.marginals import combined
from fedsynth.methods.method import Context
from fedsynth.models.gaussian_images import GaussianImages
from fedsynth.queries.images import FURTHEST, NORM_EDGES, Clusters, ClusterScatters, ClusterSums, ResidualNorms, Tones
from fedsynth.queries.tallies import ColumnCounts, RowCount
from fedsynth.study.images import Images
from fedsynth.tables.encoding import Encoding
from fedsynth.tables.pixels import TONE_EDGES

# Shares of the budget. The covariances get the rest.
FOR_CLASSES, FOR_TONES, FOR_MEAN, FOR_AXES, FOR_CENTRES = 0.01, 0.015, 0.015, 0.08, 0.33
# A clip is found from a histogram whose noise is this share of the images, if that costs no more than the limit.
NORM_NOISE, MOST_FOR_A_CLIP = 0.003, 0.02
FOR_RECOUNT, CLEARLY_HELD = 0.08, 3
STEPS, COUNT_WEIGHT = 5, 0.3
# Sizes follow the signal: a class's images over the noise that the whole budget would put on one count.
SIGNAL_FOR_A_CLUSTER, FEWEST_IN_A_CLUSTER, MOST_CLUSTERS = 400, 200, 12
COSINES, RANKS, MOST_ENTRIES = (36, 320), (8, 80), 300_000
# Eigenvalues under this share of the largest that noise alone would give are dropped.
ABOVE_NOISE = 0.8
# Clipping at the median norm, and the directions that are left out, narrow a cluster by about this much.
WIDENING = 1.3


def gaussian_images(federation: Federation, encoding: Encoding, images: Images, context: Context) -> GaussianImages:
    rho = federation.rho_left()
    sizes = _class_sizes(federation, encoding, rho)
    signals = sizes / federation.sigma(RowCount(), rho=rho)
    tones = federation.sum(Tones(images=images), rho=FOR_TONES * rho)
    histograms = tones.values.reshape(images.channels, -1) / sizes.sum()

    cosines = min(images.values, int(np.clip(1.7 * math.sqrt(signals.sum()), *COSINES)))
    grey = math.sqrt(images.values) * nearest_counts(histograms.mean(0), 1) @ TONE_EDGES[:-1] / 255
    everyone = Clusters(images=images, axes=np.eye(cosines), centres=grey * np.eye(1, cosines)[None])
    everyone = _step(federation, everyone, rho=FOR_MEAN * rho).moved
    scatter = ClusterScatters(clusters=everyone, clip=_median_norm(federation, everyone))
    directions = np.linalg.eigh(scatter.matrices(federation.sum(scatter, rho=FOR_AXES * rho).values)[0])[1]

    rank = min(cosines, int(np.clip(7 * signals.mean() ** 0.25, *RANKS)))
    axes, mean = directions.T[::-1][:rank], everyone.centres[0, 0]
    most = np.clip(MOST_ENTRIES // (len(sizes) * math.comb(rank + 1, 2)), 1, MOST_CLUSTERS)
    wanted = np.minimum(signals / SIGNAL_FOR_A_CLUSTER, sizes / FEWEST_IN_A_CLUSTER).clip(1, most).astype(int)
    used, steps = np.arange(wanted.max()) < wanted[:, None], STEPS if wanted.max() > 1 else 2
    classes = Clusters(images=images, axes=axes, centres=np.tile(axes @ mean, (len(sizes), 1, 1)))
    step = _step(federation, classes, rho=FOR_CENTRES * rho / steps)
    clusters = _split(step.moved, used, step.asked.clip, context.rng)
    for _ in range(steps - 1):
        step = _step(federation, clusters, rho=FOR_CENTRES * rho / steps)
        context.record("median_distance", step.asked.clip)
        clusters = step.moved

    # Around the centres of the last step, so that its counts are these clusters' own.
    scatters = ClusterScatters(clusters=step.asked.clusters, clip=step.asked.clip)
    measured = federation.sum(scatters, rho=federation.rho_left())
    variances, directions = np.linalg.eigh(scatters.matrices(measured.values))
    variances[variances < ABOVE_NOISE * measured.sigma * math.sqrt(2 * rank)] = 0
    spreads = WIDENING * np.sqrt(variances / step.divisors.reshape(-1, 1))
    counts = np.where(used, step.counts, -sizes.sum())
    return GaussianImages(
        mean=((mean - axes.T @ (axes @ mean)) @ everyone.pixel_axes).reshape(images.shape).astype(np.float32),
        axes=clusters.pixel_axes.astype(np.float32),
        weights=np.array([nearest_counts(own, size) for own, size in zip(counts, sizes, strict=True)]),
        centres=clusters.centres.astype(np.float32),
        factors=(directions * spreads[:, None]).reshape(*used.shape, rank, rank).astype(np.float32),
        tones=np.zeros(0, np.uint8),
    ).toned(histograms, tones.sigma / sizes.sum(), context.rng)


def _class_sizes(federation: Federation, encoding: Encoding, rho: float) -> Floats:
    """Zero for a label that may well have no image. Such labels are counted again, more closely."""
    first = federation.sum(ColumnCounts(encoding=encoding), rho=FOR_CLASSES * rho)
    counts, sigma = first.values[:-1], first.sigma
    if counts.min() < 2 * CLEARLY_HELD * sigma:
        again = federation.sum(ColumnCounts(encoding=encoding), rho=FOR_RECOUNT * rho)
        counts, sigma = combined([(counts, sigma), (again.values[:-1], again.sigma)])
    held = counts > CLEARLY_HELD * sigma
    return np.where(held, counts, 0) if held.any() else np.maximum(counts, 1)


@dataclass(frozen=True)
class _Step:
    """One step of k-means. `divisors` are the counts, kept clear of the noise."""

    asked: ClusterSums
    moved: Clusters
    counts: Floats
    divisors: Floats


def _step(federation: Federation, clusters: Clusters, *, rho: float) -> _Step:
    clip = _median_norm(federation, clusters)
    measured = federation.sum(ClusterSums(clusters=clusters, clip=clip, count_weight=COUNT_WEIGHT * clip), rho=rho)
    asked, centres = measured.query, measured.query.clusters.centres
    sums = measured.values.reshape(*centres.shape[:2], -1)
    counts = sums[..., 0] / asked.count_weight
    # Noise alone then moves a centre by less than the clip.
    divisors = np.maximum(counts, max(1, measured.sigma * math.sqrt(clusters.rank) / asked.clip))
    moved = asked.clusters.model_copy(update={"centres": centres + sums[..., 1:] / divisors[..., None]})
    return _Step(asked, moved, counts, divisors)


def _median_norm(federation: Federation, clusters: Clusters) -> float:
    whole, rows = federation.allowance.rho, federation.noisy_rows()
    share = min(MOST_FOR_A_CLIP, (federation.sigma(RowCount(), rho=whole) / (NORM_NOISE * rows)) ** 2)
    rho = min(max(share, 1e-3) * whole, federation.rho_left() / 20)
    counts = nearest_counts(federation.sum(ResidualNorms(clusters=clusters), rho=rho).values, rows)
    return float(np.interp(rows / 2, counts.cumsum()[:-1], NORM_EDGES))


def _split(classes: Clusters, used: Flags, clip: float, rng: np.random.Generator) -> Clusters:
    """Each class's centre, in copies that differ just enough to part its images. Spare ones go out of reach."""
    nudges = rng.standard_normal((*used.shape, classes.rank))
    nudges *= 0.05 * clip / np.linalg.norm(nudges, axis=2, keepdims=True)
    return classes.model_copy(update={"centres": np.where(used[..., None], classes.centres + nudges, FURTHEST)})
