"""Scores of a synthetic table. They share no code with fedsynth, so it and its peers are measured alike."""

from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

MOST_TABLES = 600
MOST_VALUES_UNCUT = 20
POINT_MASS = 0.05
STRANGE, MISSING = -1e11, -1e12


def read_text(path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False, na_values=[""])


def _as_number(cells: pd.Series) -> pd.Series:
    return pd.to_numeric(cells, errors="coerce")


def _as_day(cells: pd.Series) -> pd.Series:
    return (pd.to_datetime(cells, format="ISO8601", errors="coerce") - pd.Timestamp(0)) / pd.Timedelta(days=1)


class Ruler:
    """Measures any table's column by the real one: as numbers, and in the real column's bins."""

    def __init__(self, real: pd.Series) -> None:
        self._parse = next((parse for parse in (_as_number, _as_day) if parse(real.dropna()).notna().all()), None)
        self._labels = real.value_counts().index
        self._counts = pd.Series(self.numbers(real.dropna())).value_counts().sort_index()
        self.is_date = self._parse is _as_day
        self.is_quantity = self._parse is not None and len(self._counts) > MOST_VALUES_UNCUT
        self._masses = self._counts.index[self._counts >= POINT_MASS * len(real)]

    def numbers(self, cells: pd.Series) -> np.ndarray:
        """A label becomes its rank by frequency."""
        values = self._parse(cells).astype(float).fillna(STRANGE) if self._parse else self._labels.get_indexer(cells)
        return np.where(cells.isna(), MISSING, values)

    def bins(self, numbers: np.ndarray, cut: bool = True) -> np.ndarray:
        """Deciles of a quantity, with its point masses apart. Otherwise a bin for each value."""
        if cut and self.is_quantity:
            spread = self._counts.drop(self._masses)
            deciles = np.quantile(spread.index.repeat(spread), np.linspace(0.1, 0.9, 9), method="lower")
            mass = self._masses.get_indexer(numbers)
            bins = np.where(mass >= 0, 10 + mass, np.searchsorted(np.unique(deciles), numbers))
        else:
            bins = self._counts.index.get_indexer(numbers)
        return 2 + np.select([numbers == MISSING, numbers == STRANGE], [-2, -1], bins)


def _mean_tvd(real: np.ndarray, made: np.ndarray, order: int) -> float:
    both = np.vstack([real, made])
    signs = np.repeat([1 / len(real), -1 / len(made)], [len(real), len(made)])
    tables = list(combinations(range(both.shape[1]), order))
    distances = []
    for choice in np.random.default_rng(0).permutation(len(tables))[:MOST_TABLES]:
        columns = both[:, tables[choice]]
        cells = pd.factorize(np.ravel_multi_index(columns.T, columns.max(0) + 1))[0]
        distances.append(np.abs(np.bincount(cells, signs)).sum() / 2)
    return float(np.mean(distances))


def _auc(features, labels, test_features, test_labels) -> float:
    if np.bincount(labels, minlength=2).min() < 2:
        return 0.5
    model = HistGradientBoostingClassifier(random_state=0).fit(features, labels)
    return float(roc_auc_score(test_labels, model.predict_proba(test_features)[:, 1]))


def scores(train: pd.DataFrame, test: pd.DataFrame, synthetic: pd.DataFrame, target: str, cut: bool) -> dict:
    rulers = {name: Ruler(train[name]) for name in train}
    real, held, made = (
        np.column_stack([ruler.numbers(table[name]) for name, ruler in rulers.items()])
        for table in (train, test, synthetic)
    )
    binned = [
        np.column_stack([ruler.bins(column, cut) for ruler, column in zip(rulers.values(), table.T, strict=True)])
        for table in (real, made)
    ]
    both, is_made = np.vstack([real, made]), np.repeat([False, True], [len(real), len(made)])
    half = np.random.default_rng(0).random(len(both)) < 0.5

    place = train.columns.get_loc(target)
    commonest = pd.Series(real[:, place]).mode()[0]
    predicting = [(np.delete(table, place, 1), table[:, place] != commonest) for table in (made, held)]
    return {
        "tvd2": _mean_tvd(*binned, 2),
        "tvd3": _mean_tvd(*binned, 3),
        "detection_auc": _auc(both[half], is_made[half], both[~half], is_made[~half]),
        "tstr_auc": _auc(*predicting[0], *predicting[1]),
    }
