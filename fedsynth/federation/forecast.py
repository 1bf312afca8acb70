"""Which columns will come out usable, judged from exact sizes and the noise. For the holder's terminal only."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from fedsynth.evaluation.noisy import CLEARLY_COUNTED, FEWEST_PEOPLE
from fedsynth.federation.discovery.labels import FOR_THRESHOLDS, VOCABULARY
from fedsynth.privacy.accounting import Allowance
from fedsynth.privacy.noise import NoisePlan
from fedsynth.privacy.thresholds import Threshold
from fedsynth.site.sizes import Sizes
from fedsynth.study.columns import CategoryColumn
from fedsynth.study.study import Terms

# The share of a column's values that may be misplaced.
GRADES = {"usable": 0.1, "rough": 0.25, "mostly noise": math.inf}
# About the share of the budget that tells a column's own shape, and how finely a shape is judged.
FOR_SHAPES = 0.2
BINS = 10
FOR_A_CLASSIFIERS_SCORE = 0.04
NOISY_DIRECTIONS = 10
MISPLACED_PER_SIGMA = math.sqrt(2 / math.pi) / 2


@dataclass(frozen=True)
class Forecast:
    terms: Terms
    sites: Mapping[str, Sizes]

    @property
    def training_rows(self) -> float:
        return sum(site.training_rows for site in self.sites.values())

    @cached_property
    def sigma(self) -> float:
        """The noise on one count, when every column is counted at once."""
        columns, allowance = len(self.terms.modelled), Allowance.of(self.terms)
        plan = NoisePlan.of(
            row_sensitivity=math.sqrt(columns),
            entries=columns,
            rho=FOR_SHAPES * allowance.rho,
            privacy=self.terms.privacy,
            sites=len(self.sites),
        )
        return plan.sigma if allowance.private else 0.0

    @property
    def images_needed(self) -> int:
        """With fewer, the noise on a class's mean image is about as large as the differences between its images."""
        return max(10, int(round(NOISY_DIRECTIONS * self.sigma, -1)))

    @cached_property
    def errors(self) -> dict[str, float]:
        """For each column, the expected total variation distance of its filled cells."""
        return {name: self._error(name) for name in self.terms.modelled}

    @property
    def graded(self) -> dict[str, list[str]]:
        grade = {name: next(g for g, most in GRADES.items() if error <= most) for name, error in self.errors.items()}
        return {wanted: [name for name in grade if grade[name] == wanted] for wanted in GRADES}

    @property
    def warnings(self) -> list[str]:
        lost, columns = len(self.graded["mostly noise"]), len(self.errors)
        warning = (
            f"Forecast: {lost} of {columns} columns will be mostly noise. More people, fewer columns, declared "
            "`values` or a larger epsilon would help; `fedsynth check` names the columns and spends nothing."
        )
        unscored = (
            "Forecast: too few people are held out to tell the classifiers apart. More people, a larger `holdout` "
            "or a larger epsilon would help."
        )
        return [warning] * (4 * lost >= columns) + [unscored] * self._too_few_to_compare

    @property
    def _too_few_to_compare(self) -> bool:
        if not self.terms.augmentation:
            return False
        holdout, target = self.terms.evaluation.holdout, self.terms.columns[self.terms.target or ""]
        assert isinstance(target, CategoryColumn) and target.values
        sigma = self.sigma * math.sqrt(FOR_SHAPES / len(self.terms.modelled) / FOR_A_CLASSIFIERS_SCORE)
        needed = max(FEWEST_PEOPLE, CLEARLY_COUNTED * sigma * math.sqrt(2 * len(target.values)))
        return bool(self.training_rows * holdout / (1 - holdout) < needed)

    @property
    def doubts(self) -> list[str]:
        """About what the guarantee is worth."""
        privacy = self.terms.privacy
        doubt = (
            f"Delta, {privacy.delta:g}, is no less than one over the number of rows. So weak a guarantee would "
            "allow some row to be published whole. Lower `privacy.delta`, which costs little."
        )
        return [doubt] if privacy.epsilon is not None and privacy.delta * self.training_rows >= 1 else []

    def _error(self, name: str) -> float:
        sizes, column = [site.columns[name] for site in self.sites.values()], self.terms.columns[name]
        filled = sum(size.filled for size in sizes)
        if not filled:
            return 1.0
        states, unnamed = min(max(size.distinct for size in sizes), BINS), 0.0
        if isinstance(column, CategoryColumn) and column.values:
            states = len(column.values) + column.other
        elif counted := [size.labels for size in sizes if size.labels]:
            named = {label for site in counted for label, rows in site.items() if rows > self._threshold}
            named |= {label for site in counted for label in site.keys() & VOCABULARY}
            states = len(named)
            unnamed = 1 - sum(site.get(label, 0) for site in counted for label in named) / filled
        return min(1.0, unnamed + MISPLACED_PER_SIGMA * states * self.sigma / filled)

    @cached_property
    def _threshold(self) -> int:
        """How many rows of one site a label needs in order to be named."""
        allowance = Allowance.of(self.terms)
        columns = {name for site in self.sites.values() for name, size in site.columns.items() if size.labels}
        rho = FOR_THRESHOLDS.most * allowance.rho
        return Threshold.of(
            columns=len(columns), rho=rho, delta=allowance.threshold_delta, privacy=self.terms.privacy
        ).passing
