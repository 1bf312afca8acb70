"""Selection, crossover and mutation. A population is an array of candidates by rows by columns."""

from collections.abc import Sequence

import numpy as np

from fedsynth.arrays import Floats, Integers
from fedsynth.queries.candidates import CODE


def drawn(shares: Sequence[Floats], shape: tuple[int, ...], rng: np.random.Generator) -> Integers:
    """Rows whose every cell follows its column's shares."""
    return np.stack([rng.choice(len(part), shape, p=part) for part in shares], axis=-1).astype(CODE)


def tournament_winners(population: Integers, fitness: Floats, rng: np.random.Generator) -> Integers:
    """As many as there are candidates, each the fitter of two."""
    first, second = rng.integers(len(population), size=(2, len(population)))
    return np.asarray(population[np.where(fitness[first] >= fitness[second], first, second)])


def crossed(parents: Integers, rate: float, rng: np.random.Generator) -> Integers:
    """With chance `rate`, a parent takes half its rows from the one before it. Whole rows keep their links."""
    taken = (rng.random((len(parents), 1)) < rate) & (rng.random(parents.shape[:2]) < 0.5)
    return np.where(taken[..., None], np.roll(parents, 1, axis=0), parents)


def mutated(children: Integers, shares: Sequence[Floats], rate: float, rng: np.random.Generator) -> Integers:
    """Each cell is drawn anew with chance `rate`."""
    return np.where(rng.random(children.shape) < rate, drawn(shares, children.shape[:2], rng), children)
