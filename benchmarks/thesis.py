"""A published DPGAN experiment, repeated: 15,000 sepsis rows at one site, scored column by column."""

import argparse
import os
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.stats import entropy, ks_2samp

from benchmarks.accuracy import run_once
from benchmarks.federations import TRAINING_SHARE, Benchmark
from benchmarks.public_tables import TABLES
from benchmarks.yardstick import read_text
from fedsynth.study.loading import Overrides
from fedsynth.tasks.orchestration import prefect_server

ROWS, BINS = 15_000, 10
# Its inverse KL and KS scores of synthcity's DPGAN, by epsilon.
PUBLISHED = {"0.1": (0.914, 0.879), "5": (0.959, 0.873), "10": (0.866, 0.801)}


def column_scores(real: pd.Series, made: pd.Series) -> tuple[float, float]:
    """1 / (1 + KL) on ten equal bins, and 1 - KS. Both are best at 1."""
    edges = np.histogram_bin_edges(real, BINS)
    counts = [np.histogram(values, edges)[0] + 1e-11 for values in (real, made)]
    return 1 / (1 + entropy(*counts)), 1 - ks_2samp(real, made, method="asymp").statistic


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the public tables")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()

    table = TABLES["sepsis"].read(options.data).sample(round(ROWS / TRAINING_SHARE), random_state=0)
    sepsis = Benchmark(table, TABLES["sepsis"].target, coded=False)
    real, rows = sepsis.train.astype(float), [(epsilon, "published", *found) for epsilon, found in PUBLISHED.items()]
    with TemporaryDirectory() as scratch:
        os.environ["FEDSYNTH_HOME"] = scratch
        study = sepsis.write_study(Path(scratch, "sepsis"), sites=1)
        with prefect_server():
            for epsilon, method, run in product(PUBLISHED, ("dpgan", "moments"), range(options.runs)):
                out = study.with_name(f"{method}-{epsilon}-{run}")
                run_once(sepsis, study, out, Overrides(epsilon=epsilon, method=method))
                made = read_text(out / "synthetic.csv").astype(float)
                rows.append((epsilon, method, *np.mean([column_scores(real[name], made[name]) for name in real], 0)))
    print(
        pd.DataFrame(rows, columns=["epsilon", "method", "inverse_kl", "ks"])
        .groupby(["epsilon", "method"])
        .mean()
        .round(3)
    )


if __name__ == "__main__":
    main()
