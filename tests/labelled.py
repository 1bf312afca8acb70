"""Training any method on a table whose columns are all declared as labels."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
from studies import approved_run, dealt, write_study

from fedsynth.federation.discovery.schema import discover_schema
from fedsynth.methods.catalogue import chosen_method
from fedsynth.methods.method import Context

AWKWARD_TABLES = {
    "one column": {"a": [0, 1] * 50},
    "one row": {"a": [0], "b": [1]},
    "constant": {"a": [1] * 90, "b": [2] * 90, "c": [0, 1] * 45},
    "all different": {"a": range(300), "b": range(300)},
}


@dataclass
class Trained:
    encoding: object
    generator: object
    curves: dict

    def rows(self, count=5000):
        rng = np.random.default_rng(0)
        return self.encoding.decode(self.generator.sample(count, rng, {}), rng, {}).to_pandas().astype(float)


def linked(rows=3000):
    rng = np.random.default_rng(0)
    code, a, b, noise = rng.integers(0, 12, rows), rng.random(rows) < 0.3, *rng.integers(0, 2, (2, rows))
    both = a & (b == 1)
    return pd.DataFrame({"code": code, "label": 5 * code % 12, "a": a, "b": b, "both": both, "noise": noise}).astype(
        int
    )


def study_of(tables, method, epsilon, **privacy):
    table = next(iter(tables.values()))
    labels = {name: sorted({value for part in tables.values() for value in part[name]}) for name in table}
    return {
        "sites": {site: {"budget": {"epsilon": "off"}} for site in tables},
        "columns": {
            name: {"type": "category", "values": list(map(str, values)), "required": True}
            for name, values in labels.items()
            if name != privacy.get("person")
        },
        "privacy": {"epsilon": epsilon, **privacy},
        "method": method,
        "evaluation": {"holdout": 0},
    }


def trained(run, seed=0):
    encoding, curves = discover_schema(run.federation).encoding, defaultdict(list)
    context = Context(np.random.default_rng(seed), lambda name, value: curves[name].append(value))
    return Trained(encoding, chosen_method(run.record.study).train(run.federation, encoding, context), curves)


def resumed(folder, table, method, epsilon, seed):
    """A run that was interrupted after training, and the same once resumed. It must ask nothing new."""
    tables = dealt(table)
    study = write_study(folder / "study", tables, **study_of(tables, method, epsilon))
    try:
        with approved_run(study, folder / "out") as run:
            before, asked = trained(run), len(run.journal)
            raise KeyboardInterrupt
    except KeyboardInterrupt:
        with approved_run(study, folder / "out", resume=True) as run:
            after = trained(run, seed)
            assert len(run.journal) == asked
    return before, after


def same_arrays(first, second):
    ours, theirs = first.generator.arrays(), second.generator.arrays()
    return ours.keys() == theirs.keys() and all(np.array_equal(ours[name], theirs[name]) for name in ours)
