"""Adult at three sites: embedded, across network namespaces, and with delay on every link. Needs root."""

import argparse
import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.federations import Benchmark
from benchmarks.public_tables import TABLES
from benchmarks.yardstick import read_text, scores

ONE_WAY_SECONDS = 0.05


def main() -> None:
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from network.lab import SITES, Lab

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the public tables")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    adult, rows = Benchmark(TABLES["adult"].read(options.data), "income", coded=False), []

    def measure(setting: str, study: object) -> None:
        for run in range(options.runs):
            out, sent, began = lab.coordinator.folder / f"{setting}-{run}", lab.bytes_sent("oslo"), time.perf_counter()
            lab.coordinator.run("fedsynth", "run", study, "--out", out)
            cost = {"seconds": time.perf_counter() - began, "MB_a_site": (lab.bytes_sent("oslo") - sent) / 1e6}
            found = scores(adult.train, adult.test, read_text(out / "synthetic.csv"), "income", cut=True)
            rows.append({"setting": setting} | found | cost)

    with TemporaryDirectory() as scratch:
        embedded, lab = adult.write_study(Path(scratch, "adult"), sites=len(SITES)), Lab(Path(scratch, "lab"))
        try:
            tables = [read_text(path) for path in sorted(embedded.parent.glob("site*.csv"))]
            lab.set_up(tables, json.loads(embedded.read_text()) | {"sites": SITES})
            lab.coordinator.run("fedsynth", "run", embedded, "--method", "independent", "--out", "warm-up")
            measure("embedded", embedded)
            measure("networked", "study.yaml")
            lab.slow_down(ONE_WAY_SECONDS)
            measure("delayed", "study.yaml")
        finally:
            lab.close()
    print(pd.DataFrame(rows).groupby("setting", sort=False).mean().round(4))


if __name__ == "__main__":
    main()
