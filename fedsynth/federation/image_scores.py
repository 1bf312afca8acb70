"""Synthetic images, judged by the CNN that they train."""

import pyarrow as pa

from fedsynth.arrays import Singles
from fedsynth.evaluation.noisy import PooledEvidence
from fedsynth.federation.accuracy import pooled_accuracy
from fedsynth.federation.federation import Federation
from fedsynth.models.classifiers import trained_on_images
from fedsynth.models.networks import vector_of
from fedsynth.progress import watcher
from fedsynth.study.images import Images
from fedsynth.tables.pixels import labels_of, pixels_of

MOST_BYTES_SENT = 16_000_000


def image_scores(
    federation: Federation, synthetic: pa.Table, images: Images
) -> tuple[PooledEvidence, pa.Table, Singles]:
    """Also returns what the sites need for their own scores: some of the images, and the CNN."""
    watcher().detail("training a CNN on the synthetic images")
    weights = vector_of(trained_on_images(images, pixels_of(synthetic), labels_of(synthetic, images)))
    pooled = pooled_accuracy(federation, images, weights, rho=federation.rho_left("holdout"))
    return pooled, synthetic.slice(0, MOST_BYTES_SENT // images.values), weights
