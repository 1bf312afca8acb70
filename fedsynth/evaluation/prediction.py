"""Train on one table, test on the held-out people."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import average_precision_score, f1_score, r2_score, roc_auc_score

from fedsynth.arrays import Floats
from fedsynth.evaluation.comparison import Comparison, NotComputable, Sample

MOST_ROWS = 10_000
MOST_COLUMNS = 40
MOST_LABELS = 32
MOST_CLASSES = 6
FEWEST_TEST_ROWS = 20
BOOSTING = {"max_iter": 40, "learning_rate": 0.15, "max_leaf_nodes": 12, "early_stopping": False, "random_state": 0}


def prediction_scores(comparison: Comparison, training: Sample) -> dict[str, float]:
    """R² for a quantity. Otherwise AUROC, AUPRC and F1: of the rarer of two classes, or the mean over more."""
    target = comparison.roles.target
    if target is None:
        raise NotComputable("no target is declared")
    training, test = (rows[~np.isnan(rows.values[:, target])][:MOST_ROWS] for rows in (training, comparison.held_out))
    if len(test) < FEWEST_TEST_ROWS:
        raise NotComputable(f"needs {FEWEST_TEST_ROWS} held-out rows with a target")
    columns = [
        column
        for column in comparison.some_columns(MOST_COLUMNS)
        if column != target and len(np.unique(training.present(column))) > 1
    ]
    if not columns:
        raise NotComputable("there is nothing to learn from")
    known, asked = (_features(comparison, rows, columns) for rows in (training, test))
    labelled = [not comparison.variables[column].ordered for column in columns]

    if comparison.variables[target].ordered and len(np.unique(comparison.real.present(target))) > 2:
        if not np.ptp(test.values[:, target]):
            raise NotComputable("the target does not vary among the held-out rows")
        model = HistGradientBoostingRegressor(categorical_features=labelled, **BOOSTING)
        return {"r2": r2_score(test.values[:, target], model.fit(known, training.values[:, target]).predict(asked))}

    taught, truth = (_ranks(comparison, rows, target, MOST_CLASSES) for rows in (training, test))
    classes, learned = np.unique(truth), np.unique(taught).astype(int)
    if len(classes) < 2:
        raise NotComputable("the target does not vary among the held-out rows")
    chances = np.zeros((len(test), MOST_CLASSES))
    model = HistGradientBoostingClassifier(categorical_features=labelled, **BOOSTING)
    chances[:, learned] = model.fit(known, taught).predict_proba(asked) if len(learned) > 1 else 1
    scored = classes[len(classes) == 2 :].astype(int)
    return {
        "auroc": float(np.mean([roc_auc_score(truth == k, chances[:, k]) for k in scored])),
        "auprc": float(np.mean([average_precision_score(truth == k, chances[:, k]) for k in scored])),
        "f1": float(f1_score(truth, chances.argmax(1), labels=scored, average="macro", zero_division=0)),
    }


def _features(comparison: Comparison, rows: Sample, columns: list[int]) -> Floats:
    return np.column_stack(
        [
            rows.values[:, column]
            if comparison.variables[column].ordered
            else _ranks(comparison, rows, column, MOST_LABELS)
            for column in columns
        ]
    )


def _ranks(comparison: Comparison, rows: Sample, column: int, most: int) -> Floats:
    """Bins numbered from the commonest real one. The rarest share the last number."""
    counts = np.bincount(comparison.real.codes[:, column], minlength=comparison.sizes[column])
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    return np.asarray(np.minimum(ranks, most - 1)[rows.codes[:, column]], float)
