"""One public table, dealt out to sites, with a study that declares its bounds and labels."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.yardstick import MISSING, Ruler

TRAINING_SHARE = 0.8
DELTA = 1e-9


class Benchmark:
    """`coded` replaces each value by its bin, which is the input that AIM needs."""

    def __init__(self, table: pd.DataFrame, target: str, coded: bool) -> None:
        table = table.sample(frac=1, random_state=0, ignore_index=True)
        rows = int(TRAINING_SHARE * len(table))
        rulers = {name: Ruler(table[name][:rows]) for name in table}
        if coded:
            table = pd.DataFrame({name: _codes(table[name], ruler) for name, ruler in rulers.items()}).astype(str)
        self.train, self.test, self.target, self.coded = table[:rows], table[rows:], target, coded
        self.columns = {name: _declared(self.train[name], ruler, coded) for name, ruler in rulers.items()}

    def write_study(self, folder: Path, sites: int = 5, skewed: bool = False, copies: int = 1) -> Path:
        """Skewed sites are unequal blocks of the rows sorted by the target. `copies` repeats every row."""
        rows = self.train.sort_values([self.target, self.train.columns[0]], kind="stable") if skewed else self.train
        shares = np.arange(sites, 0, -1) ** (1.5 if skewed else 0)
        ends = np.rint(np.cumsum([0, *shares]) / shares.sum() * len(rows)).astype(int)
        folder.mkdir(parents=True)
        for site in range(sites):
            header, body = rows[ends[site] : ends[site + 1]].to_csv(index=False).split("\n", 1)
            (folder / f"site{site + 1}.csv").write_text(f"{header}\n{body * copies}", encoding="utf-8")
        study = {
            "name": folder.name,
            "sites": {
                f"site{site + 1}": {"data": f"site{site + 1}.csv", "budget": {"epsilon": "off"}}
                for site in range(sites)
            },
            "columns": self.columns,
            "privacy": {"delta": DELTA, "unit": "row"},
            "evaluation": {"holdout": 0, "target": self.target},
            "rows": len(rows) * copies,
        }
        (folder / "study.yaml").write_text(json.dumps(study))
        return folder / "study.yaml"

    def write_vertical_study(self, folder: Path) -> Path:
        """Two sites with every other column each, in different row orders. The target is at one of them."""
        path = self.write_study(folder, sites=2)
        held = {f"site{site + 1}": list(self.train.columns[site::2]) for site in range(2)}
        for seed, (site, names) in enumerate(held.items()):
            self.train[names].sample(frac=1, random_state=seed).to_csv(folder / f"{site}.csv", index_label="key")
        path.write_text(json.dumps(json.loads(path.read_text()) | {"vertical": held, "privacy": {"person": "key"}}))
        return path


def _codes(cells: pd.Series, ruler: Ruler) -> np.ndarray:
    """Bins numbered in the order of their values, with missing last."""
    numbers = ruler.numbers(cells)
    bins = ruler.bins(numbers)
    middles = pd.Series(np.where(numbers == MISSING, np.inf, numbers)).groupby(bins).median()
    return middles.sort_values().index.get_indexer(bins)


def _declared(cells: pd.Series, ruler: Ruler, coded: bool) -> dict:
    present, required = cells.dropna(), bool(cells.notna().all())
    if not ruler.is_quantity:
        return {"type": "category", "values": sorted(set(present)), "required": required}
    if ruler.is_date and not coded:
        return {"type": "date", "min": present.min()[:10], "max": present.max()[:10], "required": required}
    numbers = pd.to_numeric(present)
    kind, cast = ("decimal", float) if (numbers % 1).any() else ("integer", int)
    return {"type": kind, "min": cast(numbers.min()), "max": cast(numbers.max()), "required": required}
