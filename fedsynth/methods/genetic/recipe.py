"""Without privacy, the sites score every generation. With it, they are asked once, for noisy tables."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from fedsynth.arrays import Floats, Integers
from fedsynth.errors import Refusal
from fedsynth.federation.federation import Federation
from fedsynth.methods.genetic.breeding import crossed, drawn, mutated, tournament_winners
from fedsynth.methods.genetic.fitness import compared_tables, shares_copied, similarities
from fedsynth.methods.genetic.noisy_search import NoisySearch
from fedsynth.methods.marginals import column_shares, pair_tables
from fedsynth.methods.method import Context, Method
from fedsynth.models.pool import Pool
from fedsynth.progress import watcher
from fedsynth.queries.candidates import MOST_CANDIDATES, CandidateScores
from fedsynth.study.study import Study
from fedsynth.tables.encoding import Encoding

FOR_COLUMNS = 0.15
# Every generation is sent to every site, and kept in the journal.
MOST_CELLS_OF_A_GENERATION = 100_000
FEWEST_PRIVATE_ROWS, MOST_PRIVATE_CELLS = 2000, 1_000_000
GROUPS_IN_A_PAIR = 32

Rate = Annotated[float, Field(ge=0, le=1)]


class Genetic(Method):
    population: Annotated[int, Field(ge=2, le=MOST_CANDIDATES)] = 50
    generations: Annotated[int, Field(ge=1, le=100_000)] = 150
    mutation: Rate = 0.05
    crossover: Rate = 0.0
    risk: Annotated[float, Field(ge=0, le=1000)] = 0.0

    def check(self, study: Study) -> None:
        """These options concern candidates that the sites score exactly."""
        if study.privacy.epsilon is not None and self.model_fields_set & {"population", "crossover", "risk"}:
            raise Refusal("With these options, genetic gives no differential privacy. They need `--epsilon off`.")

    def train(self, federation: Federation, encoding: Encoding, context: Context) -> Pool:
        # One column has no links to evolve.
        alone = len(encoding.names) == 1 and federation.allowance.private
        shares = column_shares(federation, encoding, rho=(1 if alone else FOR_COLUMNS) * federation.rho_left())
        evolve = self._against_noisy_tables if federation.allowance.private else self._against_the_sites
        return Pool(evolve(federation, encoding, shares, context))

    def _against_the_sites(
        self, federation: Federation, encoding: Encoding, shares: Sequence[Floats], context: Context
    ) -> Integers:
        rng, rows, rho = context.rng, round(federation.noisy_rows()), federation.rho_left() / self.generations
        tables = compared_tables(len(shares), rng)
        size = min(rows, max(1, MOST_CELLS_OF_A_GENERATION // (self.population * len(shares))))
        if size < rows:
            watcher().note(f"genetic evolves {size} rows, and the table repeats them. `cart` suits large tables.")
        children = drawn(shares, (self.population, size), rng)
        population, scores = children[:0], np.empty((0, 2))
        for generation in range(1, self.generations + 1):
            query = CandidateScores(
                encoding=encoding,
                population=self.population,
                codes=children.tobytes(),
                tables=tables,
                copies=self.risk > 0,
            )
            measured = federation.sum(query, rho=rho)
            # Elitism: the fittest of parents and children go on. A child wins a tie, so that the search can drift.
            population = np.concatenate([measured.query.candidates, population])
            scores = np.concatenate([np.c_[similarities(measured, rows), shares_copied(measured, rows)], scores])
            fitness = scores @ (1, -self.risk)
            fittest = np.argsort(-fitness, kind="stable")[: self.population]
            population, scores = population[fittest], scores[fittest]

            parents = tournament_winners(population, fitness[fittest], rng)
            children = mutated(crossed(parents, self.crossover, rng), shares, self.mutation, rng)
            context.record("similarity", scores[0, 0])
            if self.risk:
                context.record("copied", scores[0, 1])
            watcher().detail(f"generation {generation} of {self.generations}")
        return np.asarray(population[0])

    def _against_noisy_tables(
        self, federation: Federation, encoding: Encoding, shares: Sequence[Floats], context: Context
    ) -> Integers:
        wanted = federation.terms.rows or round(federation.noisy_rows() / (1 - federation.terms.evaluation.holdout))
        codes = drawn(shares, (max(FEWEST_PRIVATE_ROWS, min(wanted, MOST_PRIVATE_CELLS // len(shares))),), context.rng)
        if len(shares) == 1:
            return codes
        pairs = pair_tables(federation, encoding, shares, rho=federation.rho_left(), most_groups=GROUPS_IN_A_PAIR)
        search = NoisySearch(codes, shares, pairs)
        for generation in range(1, self.generations + 1):
            search.breed(self.mutation, context.rng)
            context.record("distance", search.distance)
            watcher().detail(f"generation {generation} of {self.generations}")
        return search.codes
