"""Whether regressions agree: the overlap of confidence intervals, and the propensity score error."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from sklearn.linear_model import LogisticRegression

from fedsynth.arrays import Floats
from fedsynth.evaluation.comparison import Comparison, NotComputable, Sample, mean_of

MOST_ROWS = 10_000
MOST_PREDICTORS = 8
MOST_PROPENSITY_COLUMNS = 24
MOST_INTERACTING = 10
MOST_LEVELS = 6
FEWEST_ROWS_A_TERM = 10
# So weak a penalty only keeps a fit finite where terms are collinear or separate the outcome.
RIDGE = 1e-4
# On standardised terms, a larger standard error means that the data do not determine the coefficient.
UNDETERMINED = 5.0


def interval_overlap(comparison: Comparison) -> float:
    """The mean over the coefficients of regressions of the target and the secrets on other columns."""
    real, synthetic = comparison.equal_samples(MOST_ROWS)
    roles, overlaps = comparison.roles, []
    for outcome in list(dict.fromkeys([*([] if roles.target is None else [roles.target]), *roles.secrets]))[:3]:
        predictors = [column for column in comparison.some_columns(MOST_PREDICTORS + 1) if column != outcome]
        overlaps += _overlaps(comparison, real, synthetic, outcome, predictors[:MOST_PREDICTORS])
    return mean_of(overlaps, "the real rows determine no coefficient")


def pmse_ratio(comparison: Comparison) -> float:
    """The error of a logistic model that tells the tables apart, over its null value (Snoke et al. 2018)."""
    real, synthetic = comparison.equal_samples(MOST_ROWS // 2)
    both, is_synthetic = real + synthetic, np.repeat([False, True], len(real))
    design = propensity_terms(comparison, both)
    terms = np.linalg.matrix_rank(np.atleast_2d(np.cov(design.T)), hermitian=True) if design.size else 0
    if not terms or len(both) < FEWEST_ROWS_A_TERM * terms:
        raise NotComputable("too few rows for the model's terms")
    propensity = _logistic(design, is_synthetic).predict_proba(design)[:, 1]
    return float(np.mean((propensity - 0.5) ** 2) / (terms * 0.5**3 / len(both)))


def propensity_terms(comparison: Comparison, rows: Sample) -> Floats:
    """Main effects, and the products of the first terms of some columns."""
    terms = {
        column: _terms(comparison, rows, rows, column) for column in comparison.some_columns(MOST_PROPENSITY_COLUMNS)
    }
    firsts = [terms[column][:, :1] for column in comparison.some_columns(MOST_INTERACTING) if terms[column].size]
    return np.hstack([*terms.values(), *(first * second for first, second in combinations(firsts, 2))])


def _overlaps(
    comparison: Comparison, real: Sample, synthetic: Sample, outcome: int, predictors: Sequence[int]
) -> list[float]:
    real, synthetic = (rows[~np.isnan(rows.values[:, outcome])] for rows in (real, synthetic))
    levels, counts = np.unique(real.values[:, outcome], return_counts=True)
    if len(levels) < 2 or not predictors:
        return []
    logistic = len(levels) == 2 or not comparison.variables[outcome].ordered
    fits = []
    for rows in (real, synthetic):
        design = np.hstack([_terms(comparison, real, rows, column) for column in predictors])
        values = rows.values[:, outcome]
        response = values == levels[counts.argmax()] if logistic else values / real.values[:, outcome].std()
        fits.append(_coefficients(design, response.astype(float), logistic))
    (estimates, errors) = np.array(fits).transpose(1, 0, 2)
    common = (estimates + 1.96 * errors).min(0) - (estimates - 1.96 * errors).max(0)
    overlaps = np.where(errors[1] < UNDETERMINED, np.maximum(common, 0) / (2 * 1.96 * errors), 0).mean(0)
    return list(overlaps[errors[0] < UNDETERMINED])


def _coefficients(design: Floats, response: Floats, logistic: bool) -> Floats:
    """Estimates and their standard errors, without the intercept."""
    terms = design.shape[1]
    if not terms or len(design) < FEWEST_ROWS_A_TERM * terms or not np.ptp(response):
        return np.array([np.zeros(terms), np.full(terms, 2 * UNDETERMINED)])
    full, ridge = np.column_stack([design, np.ones(len(design))]), RIDGE * np.eye(terms + 1)
    if logistic:
        model = _logistic(design, response)
        estimates, weights = model.coef_[0], model.predict_proba(design).prod(1)
    else:
        solution = np.linalg.solve(full.T @ full + ridge, full.T @ response)
        variance = np.sum((response - full @ solution) ** 2) / (len(full) - terms - 1)
        estimates, weights = solution[:-1], np.full(len(full), 1 / max(variance, RIDGE))
    return np.array([estimates, np.sqrt(np.diag(np.linalg.inv(full.T * weights @ full + ridge)))[:-1]])


def _logistic(design: Floats, response: np.ndarray) -> LogisticRegression:
    return LogisticRegression(C=1 / RIDGE, solver="newton-cholesky", tol=1e-6).fit(design, response)


def _terms(comparison: Comparison, reference: Sample, rows: Sample, column: int) -> Floats:
    """One column's terms, as `reference` defines them: a standardised quantity, or indicators of common labels."""
    counts = np.bincount(reference.codes[:, column], minlength=comparison.sizes[column])
    if comparison.variables[column].ordered:
        present, values = reference.present(column), rows.values[:, column]
        terms = [np.nan_to_num((values - present.mean()) / present.std())] if len(np.unique(present)) > 1 else []
        terms += [np.isnan(values)] if min(counts[-1], len(present)) >= FEWEST_ROWS_A_TERM else []
    else:
        levels = np.argsort(-counts, kind="stable")[1:MOST_LEVELS]
        terms = [rows.codes[:, column] == level for level in levels if counts[level] >= FEWEST_ROWS_A_TERM]
    return np.array(terms, float).reshape(len(terms), len(rows)).T
