"""Pooled evidence, from noisy sums over the held-out people."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression

from fedsynth.arrays import Floats, Integers
from fedsynth.evaluation import noisy
from fedsynth.evaluation.comparison import Roles
from fedsynth.evaluation.noisy import PooledEvidence
from fedsynth.evaluation.profiles import Links, Profile
from fedsynth.evaluation.quiet import quietly
from fedsynth.federation.federation import Federation
from fedsynth.queries.predictions import Predictions
from fedsynth.queries.query import Rows
from fedsynth.queries.tallies import ColumnCounts, GroupedCounts, Tallies, noisy_tables
from fedsynth.tables.encoding import Encoding

SHARES = {"column_error": 0.15, "pair_error": 0.6, "tstr_auroc": 0.15, "attribute_gain": 0.1}
# Each cell of a table brings its own noise, so states are merged into a few groups.
QUARTERS, HALVES = 4, 2
MOST_COLUMNS, MOST_PAIRED_COLUMNS, MOST_PREDICTORS = 30, 12, 40
MOST_FITTED_ROWS = 20_000
SCORE_BINS = 8
# A noisier correlation is not drawn.
MOST_LINK_NOISE = 0.15


def pooled_evidence(federation: Federation, synthetic: pa.Table, encoding: Encoding) -> PooledEvidence:
    holdout = _Holdout(federation, Rows(synthetic), encoding)
    if reason := federation.why_no_pooled_scores:
        holdout.evidence.gaps = dict.fromkeys(SHARES, reason)
    else:
        holdout.score_columns()
        holdout.score_pairs()
        holdout.score_prediction()
        holdout.score_guessing()
    return holdout.evidence


class _Holdout:
    """Which questions are asked follows from the terms alone, so that a resumed run asks the same."""

    def __init__(self, federation: Federation, made: Rows, encoding: Encoding) -> None:
        self._federation, self._made, self._encoding = federation, made, encoding
        self._roles = Roles.of(encoding.names, federation.terms.evaluation)
        self._rho = federation.rho_left("holdout")
        self._shares = self._made_shares(ColumnCounts(encoding=encoding))
        self.evidence = PooledEvidence(profiles=self._profiles())

    def score_columns(self) -> None:
        tables = [(column,) for column in self._some_columns(MOST_COLUMNS)]
        query, counts, sigma = self._ask("column_error", self._grouped(QUARTERS, tables))
        shares = self._made_shares(query)
        self.evidence.score("column_error", noisy.share_error, counts, shares, sigma)
        if "column_error" in self.evidence.scores:
            self.evidence.score("column_error_by_chance", noisy.chance_error, counts, shares, sigma)

    def score_pairs(self) -> None:
        columns = self._some_columns(MOST_PAIRED_COLUMNS)
        if len(columns) < 2:
            self.evidence.gaps["pair_error"] = "needs two columns"
            return
        query, counts, sigma = self._ask("pair_error", self._grouped(HALVES, list(combinations(columns, 2))))
        shares = self._made_shares(query)
        assert isinstance(query, GroupedCounts)
        tables = [share.reshape(shape) for share, shape in zip(shares, query.shapes, strict=True)]
        unlinked = [np.outer(table.sum(1), table.sum(0)).ravel() for table in tables]
        self.evidence.score("pair_error", noisy.share_error, counts, shares, sigma)
        if "pair_error" in self.evidence.scores:
            self.evidence.score("pair_error_unlinked", noisy.share_error, counts, unlinked, sigma)
            self.evidence.score("pair_error_by_chance", noisy.chance_error, counts, shares, sigma)
            self.evidence.links = _links([self._encoding.names[column] for column in columns], counts, tables, sigma)

    def score_prediction(self) -> None:
        target = self._roles.target
        if target is None:
            self.evidence.gaps["tstr_auroc"] = "no target is declared"
            return
        groups = (*self._groups(target, HALVES, with_missing=False)[:-1], HALVES)
        points = self._fitted(target, groups, self._some_columns(MOST_PREDICTORS), HALVES) @ [-1, 1]
        # The k-th bin of a score s is where k·s, less the first k cuts, is largest.
        scores = self._indicators(range(len(self._shares))) @ points
        cuts = np.quantile(scores, np.linspace(0, 1, SCORE_BINS + 1)[1:-1]) + 1e-6  # Clear of scores that rows share.
        points = np.outer(points, np.arange(SCORE_BINS)) - np.cumsum([0, *cuts]) / len(self._shares)
        confusion, sigma = self._confusion("tstr_auroc", target, groups, points)
        self.evidence.score("tstr_auroc", noisy.auroc, confusion[:HALVES], sigma)

    def score_guessing(self) -> None:
        if not self._roles.secrets:
            self.evidence.gaps["attribute_gain"] = "every column is a key"
            return
        secret = self._roles.secrets[0]
        groups = self._groups(secret, QUARTERS)
        points = self._fitted(secret, groups, self._roles.keys or self._some_columns(MOST_PREDICTORS), max(groups) + 1)
        confusion, sigma = self._confusion("attribute_gain", secret, groups, points)
        usual = min(int(np.bincount(groups, self._shares[secret]).argmax()), len(confusion) - 1)
        self.evidence.score("attribute_gain", noisy.guessing_gain, confusion, usual, sigma)

    def _ask(self, score: str, query: Tallies) -> tuple[Tallies, list[Floats], float]:
        measured = self._federation.sum(query, rho=self._rho * SHARES[score], part="holdout")
        sigma = measured.sigma if self._federation.allowance.private else 0.0
        return measured.query, [counts for counts, _ in noisy_tables(measured)], sigma

    def _confusion(self, score: str, column: int, groups: tuple[int, ...], points: Floats) -> tuple[Floats, float]:
        query = Predictions(encoding=self._encoding, column=column, groups=groups, points=points)
        asked, (counts,), sigma = self._ask(score, query)
        assert isinstance(asked, Predictions)
        self.evidence.subjects[score] = self._encoding.names[column]
        return counts.reshape(asked.shape), sigma

    def _some_columns(self, most: int) -> list[int]:
        return self._roles.some_columns(len(self._shares), most)

    def _made_shares(self, query: Tallies) -> list[Floats]:
        return np.split(query.total(self._made) / len(self._made), np.cumsum(query.sizes)[:-1])

    def _grouped(self, parts: int, tables: Sequence[tuple[int, ...]]) -> GroupedCounts:
        groups = tuple(self._groups(column, parts) for column in range(len(self._shares)))
        return GroupedCounts(encoding=self._encoding, groups=groups, tables=tuple(tables))

    def _groups(self, column: int, parts: int, with_missing: bool = True) -> tuple[int, ...]:
        """Runs of neighbouring bins, or of labels from the commonest, with about equal synthetic shares."""
        coding, shares = self._encoding.codings[column], self._shares[column].copy()
        shares[coding.missing] *= with_missing
        order = np.arange(coding.size) if coding.ordered else np.argsort(-shares, kind="stable")
        middles = (np.cumsum(shares[order]) - shares[order] / 2) / (shares.sum() or 1)
        groups = np.empty(coding.size, int)
        groups[order] = np.unique(np.minimum(middles * parts, parts - 1).astype(int), return_inverse=True)[1]
        return tuple(groups.tolist())

    def _indicators(self, columns: Sequence[int]) -> csr_array:
        """The first synthetic rows, with a one for their state in each of `columns`."""
        codes, starts = self._made.codes(self._encoding)[:MOST_FITTED_ROWS], np.cumsum([0, *self._encoding.sizes])
        places = (codes[:, columns] + starts[list(columns)]).ravel()
        rows = np.repeat(np.arange(len(codes)), len(columns))
        return csr_array((np.ones(len(places)), (rows, places)), (len(codes), starts[-1]))

    def _fitted(self, column: int, groups: tuple[int, ...], known: Sequence[int], classes: int) -> Floats:
        """The points of a logistic model of the synthetic rows. Groups from `classes` on are left out."""
        truth: Integers = np.take(groups, self._made.codes(self._encoding)[:MOST_FITTED_ROWS, column])
        design, used = self._indicators([other for other in known if other != column]), truth < classes
        points, seen = np.zeros((design.shape[1], classes)), np.unique(truth[used])
        # Every row takes one state of every column, so a share of the intercept can go on each state.
        points[:, np.setdiff1d(range(classes), seen)] = -1e3
        if len(seen) > 1:
            with quietly():
                model = LogisticRegression(tol=1e-3).fit(design[used], truth[used])
            points[:, seen[len(seen) == 2 :]] = model.coef_.T + model.intercept_ / len(self._shares)
        return points

    def _profiles(self) -> list[Profile]:
        """The real shares are the noisy counts that the method measured, if it did."""
        measured = self._federation.column_counts
        tables = noisy_tables(measured) if measured and measured.query.encoding == self._encoding else []
        profiles = []
        for place, (coding, made) in enumerate(zip(self._encoding.codings, self._shares, strict=True)):
            real, margin, shown = None, 0.0, made > 0
            if tables:
                (counts, sigma), rows = tables[place], self._federation.noisy_rows()
                margin = 1.96 * sigma / rows if self._federation.allowance.private else 0.0
                shown |= counts / rows > 2 * margin
                real = np.clip(counts / rows, 0, 1)[shown]
            bins = [name for name, used in zip(coding.state_names(), shown, strict=True) if used]
            profiles.append(Profile(coding.name, bool(coding.ordered), bins, real, made[shown], margin))
        return profiles


def _links(names: list[str], counts: list[Floats], made: list[Floats], sigma: float) -> Links:
    """Correlations of the columns' halves, both standardised by the synthetic margins, which carry no noise."""
    people = sum(map(np.sum, counts)) / len(counts)
    real, synthetic = np.full((2, len(names), len(names)), np.nan)
    for (i, j), counted, table in zip(combinations(range(len(names)), 2), counts, made, strict=True):
        margins = table.sum(1), table.sum(0)
        if all(np.count_nonzero(margin) == HALVES for margin in margins):
            contrast = np.outer(*((np.arange(HALVES) - margin[1]) / np.sqrt(margin.prod()) for margin in margins))
            synthetic[i, j] = synthetic[j, i] = np.sum(contrast * table)
            if sigma * np.linalg.norm(contrast) / people <= MOST_LINK_NOISE:
                real[i, j] = real[j, i] = np.clip(contrast.ravel() @ counted / people, -1, 1)
    return Links(names, real, synthetic)
