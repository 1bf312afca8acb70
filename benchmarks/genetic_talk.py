"""The three experiments of Little, Elliot and Allmendinger's talk, on its ten rows, and what the talk leaves open."""

import argparse
import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
import pandas as pd

from fedsynth.federation.discovery.schema import discover_schema
from fedsynth.federation.run import open_run
from fedsynth.methods.catalogue import chosen_method
from fedsynth.methods.method import Context
from fedsynth.site.own_evaluation import Files, evaluate_files
from fedsynth.study.loading import Overrides
from fedsynth.study.study import Evaluation

# From the slides of "Experiments on Federated Data Synthesis", which drew them from the UK's 1991 census sample.
TABLE = pd.DataFrame(
    map(list, ["12222", "11122", "11122", "22221", "11121", "22221", "12221", "11121", "11112", "11121"]),
    columns=["AGE", "MSTATUS", "SEX", "LTILL", "TENURE"],
)
A, B = TABLE[:5], TABLE[5:]
EXPERIMENTS = {
    "1: all ten rows": ({"pooled": TABLE}, {}),
    "2: client A alone": ({"A": A}, {}),
    "2: client B alone": ({"B": B}, {}),
    "3: A and B federated": ({"A": A, "B": B}, {}),
    "3 with crossover 0.5": ({"A": A, "B": B}, {"crossover": 0.5}),
    "3 with risk 1": ({"A": A, "B": B}, {"risk": 1}),
}


def evolved(sites: dict[str, pd.DataFrame], options: dict, seed: int, folder: Path) -> tuple[pd.DataFrame, list]:
    """The fittest table, and the similarity of the fittest in each generation."""
    for name, rows in sites.items():
        rows.to_csv(folder / f"{name}.csv", index=False)
    study = {
        "sites": {name: {"data": f"{name}.csv", "budget": {"epsilon": "off"}} for name in sites},
        "columns": {name: {"type": "category", "values": ["1", "2"]} for name in TABLE},
        "privacy": {"epsilon": "off"},
        "method": {"name": "genetic", **options},
        "evaluation": {"holdout": 0},
    }
    (folder / "study.yaml").write_text(json.dumps(study))
    rng, curves = np.random.default_rng(seed), {}
    context = Context(rng, lambda name, value: curves.setdefault(name, []).append(value))
    with open_run([folder / "study.yaml"], folder / "out", Overrides()) as run:
        run.approve(run.sites.ingest())
        encoding = discover_schema(run.federation).encoding
        pool = chosen_method(run.record.study).train(run.federation, encoding, context)
    return encoding.decode(pool.codes, rng, {}).to_pandas().astype(str), curves["similarity"]


def outcome(sites: dict[str, pd.DataFrame], options: dict, seed: int, folder: Path) -> dict:
    real, (made, curve) = pd.concat(sites.values()), evolved(sites, options, seed, folder)
    files = Files(folder / "real.csv", folder / "made.csv", holdout=None)
    real.to_csv(files.real, index=False)
    made.to_csv(files.synthetic, index=False)
    evidence = evaluate_files(files, Evaluation(), person=None)
    rebuilt = sorted(made.to_numpy().tolist()) == sorted(real.to_numpy().tolist())
    return {
        "rebuilt": rebuilt,
        "generation": 1 + np.argmax(curve) if rebuilt else np.nan,
        "similarity": curve[-1],
        "tvd2": evidence.scores["tvd2"],
        "copied": evidence.scores.get("copied", np.nan),
        "verdict": evidence.verdict.word,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    with TemporaryDirectory() as scratch:
        for name, experiment in EXPERIMENTS.items():
            found = []
            for seed in range(runs):
                folder = Path(mkdtemp(dir=scratch))
                os.environ["FEDSYNTH_HOME"] = str(folder / "home")
                found.append(outcome(*experiment, seed, folder))
            print(f"\nExperiment {name}", pd.DataFrame(found).round(4).to_string(na_rep=""), sep="\n", flush=True)


if __name__ == "__main__":
    main()
