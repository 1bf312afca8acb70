"""Every measure of synthetic images against one holder's own."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from fedsynth.arrays import Flags, Floats, Integers, Pixels, Singles
from fedsynth.evaluation.comparison import NotComputable, Sample
from fedsynth.evaluation.evidence import Evidence, add_membership
from fedsynth.evaluation.membership import MOST_PEOPLE, Membership
from fedsynth.evaluation.quiet import quietly
from fedsynth.evaluation.risk import FEWEST_PEOPLE
from fedsynth.models.classifiers import ROWS_AT_ONCE, image_classifier, image_inputs
from fedsynth.models.cosines import cosine_basis
from fedsynth.models.networks import cores_shared_among, load_vector, vector_of
from fedsynth.study.images import Images

MOST_IMAGES = 3000
FEATURES, COSINES = 64, 256


@dataclass(frozen=True)
class Labelled:
    """In random order. `marked` has one image of each person."""

    pixels: Pixels
    labels: Integers
    marked: Flags

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: slice | Flags | Integers) -> "Labelled":
        return Labelled(self.pixels[chosen], self.labels[chosen], self.marked[chosen])


def image_evidence(images: Images, real: Labelled, held_out: Labelled, made: Labelled, classifier: Singles) -> Evidence:
    evidence = Evidence(
        {"real": len(real), "held_out": len(held_out), "synthetic": len(made)}, int(held_out.marked.sum())
    )
    real, held_out = real[:MOST_IMAGES], held_out[:MOST_IMAGES]
    # How many networks are built depends on the images, and later weights would show how far the stream has run.
    with quietly(), cores_shared_among(), torch.random.fork_rng(devices=[]):
        evidence.score("accuracy", accuracy, images, classifier, held_out)
        # A site with few of some class would otherwise count that as the generator's error.
        evidence.score("frechet", frechet_distance, images, real.pixels, _in_shares_of(real, made).pixels)
        evidence.score("frechet_held_out", frechet_distance, images, real.pixels, held_out.pixels)
        members, control = (some[some.marked][:MOST_PEOPLE] for some in (real, held_out))
        if min(len(members), len(made)) >= FEWEST_PEOPLE:
            add_membership(evidence, Membership(_Distances(), *(_sample(images, s) for s in (members, control, made))))
    return evidence


def accuracy(images: Images, classifier: Singles, test: Labelled) -> float:
    if not len(test):
        raise NotComputable("nobody was held out")
    load_vector(classifier, network := image_classifier(images))
    return float((_outputs(network, test.pixels).argmax(1) == test.labels).mean())


def frechet_distance(images: Images, first: Pixels, second: Pixels) -> float:
    """Between Gaussians fitted to the features of a CNN with fixed, random weights (Naeem et al. 2020)."""
    if min(len(first), len(second)) <= FEATURES:
        raise NotComputable(f"needs over {FEATURES} images on each side")
    network, rng = image_classifier(images)[:-2], np.random.default_rng(0)
    load_vector(np.zeros_like(vector_of(network)), network)
    for weight in (parameter for parameter in network.parameters() if parameter.dim() > 1):
        weight.data += torch.tensor(rng.normal(0, (2 / weight[0].numel()) ** 0.5, weight.shape)).to(weight)
    ours, theirs = (_outputs(network, pixels)[:, :FEATURES] for pixels in (first, second))
    gap, spread, other = ours.mean(0) - theirs.mean(0), np.cov(ours.T), np.cov(theirs.T)
    shared = np.sqrt(np.abs(np.linalg.eigvals(spread @ other))).sum()
    # As a percentage of the first set's variance, so that it does not depend on the images' contrast.
    return float(100 * max(0, gap @ gap + np.trace(spread + other) - 2 * shared) / (np.trace(spread) or 1))


@torch.no_grad()
def _outputs(network: nn.Module, pixels: Pixels) -> Floats:
    batches = np.array_split(pixels, len(pixels) // ROWS_AT_ONCE + 1)
    return np.concatenate([network.eval()(image_inputs(batch)).cpu().double().numpy() for batch in batches])


def _in_shares_of(real: Labelled, made: Labelled) -> Labelled:
    labels, counts = np.unique(real.labels, return_counts=True)
    chosen = [np.flatnonzero(made.labels == label)[:count] for label, count in zip(labels, counts, strict=True)]
    return made[np.concatenate([np.zeros(0, int), *chosen])]


def _sample(images: Images, some: Labelled) -> Sample:
    basis = cosine_basis(images.shape, COSINES).T.astype(np.float32) / 255
    batches = np.array_split(some.pixels.reshape(-1, images.values), len(some) // ROWS_AT_ONCE + 1)
    return Sample(np.concatenate([batch @ basis for batch in batches]), some.labels, some.marked)


class _Distances:
    def distances(self, rows: Sample, among: Sample, count: int, skip_own: bool = False) -> Floats:
        candidates = torch.tensor(among.values)
        nearest = [
            torch.cdist(batch, candidates).topk(count + skip_own, largest=False).values[:, int(skip_own) :]
            for batch in torch.tensor(rows.values).split(ROWS_AT_ONCE)
        ]
        return np.asarray(torch.cat(nearest).T.double().numpy())
