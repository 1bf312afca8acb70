"""How often a classifier, which comes as data, is right."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from fedsynth.arrays import Integers, SinglesField
from fedsynth.models.layout import Layout
from fedsynth.queries.query import Rows
from fedsynth.queries.tallies import Tallies
from fedsynth.study.images import Images
from fedsynth.tables.pixels import labels_of, pixels_of


class Accuracy(Tallies):
    """One table: each class by wrong and right, then the rows without a class.

    The weights are the CNN's if `of` describes images, and otherwise the perceptron's.
    """

    kind: Literal["accuracy"] = "accuracy"
    of: Images | Layout
    weights_of_network: SinglesField

    @property
    def sizes(self) -> list[int]:
        return [2 * (len(self.of.labels) if isinstance(self.of, Images) else self.of.classes) + 1]

    def cells(self, rows: Rows) -> Iterator[Integers]:
        # These import torch, which most runs never need.
        from fedsynth.models import classifiers, networks

        of, guesses = self.of, [np.zeros(0, int)]
        network = classifiers.image_classifier(of) if isinstance(of, Images) else classifiers.row_classifier(of)
        networks.load_vector(self.weights_of_network, network)
        predict, at_once = classifiers.ExactPredictions(network), classifiers.ROWS_AT_ONCE
        batches = [slice(first, first + at_once) for first in range(0, len(rows), at_once)]
        if isinstance(of, Images):
            pixels, truth = pixels_of(rows.table, of), labels_of(rows.table, of)
            guesses += [predict(classifiers.image_inputs(pixels[some])) for some in batches]
        else:
            (states, offsets), blocks = of.encode(rows.table, np.random.default_rng()), networks.Blocks(of)
            truth = states[:, of.conditions[0]] - of.condition_states[0]
            guesses += [predict(classifiers.row_inputs(blocks, states[some], offsets[some])[0]) for some in batches]
        yield 2 * truth.astype(int) + (np.concatenate(guesses) == truth)
