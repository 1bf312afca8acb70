"""How `fedsynth run` and `sample` grow with rows and columns, warm."""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.federations import Benchmark
from benchmarks.public_tables import TABLES
from benchmarks.stopwatch import timed

# Each case is a table, and how many times each of its rows is repeated.
RUNS = {
    "adult": ("adult", 1),
    "adult-x100": ("adult", 100),
    "adult-10m": ("adult", 256),
    "diabetes130": ("diabetes130", 1),
    "ist": ("ist", 1),
}
# Under one row in a thousand.
RARE = ("--where", "race=Amer-Indian-Eskimo", "--where", "education=Masters")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the public tables")
    parser.add_argument("--runs", default=",".join(RUNS), help="default: %(default)s")
    options = parser.parse_args()

    def show(label: str, *words: object) -> None:
        used = timed(scratch, "fedsynth", *words)
        print(f"{label:<44}{used.seconds:8.1f} s{used.cpu_seconds:8.1f} CPU s{used.gigabytes:6.2f} GB", flush=True)

    with TemporaryDirectory() as name:
        scratch = Path(name)
        show("demo, first run", "demo")
        for case in options.runs.split(","):
            table, copies = TABLES[RUNS[case][0]], RUNS[case][1]
            benchmark, folder = Benchmark(table.read(options.data), table.target, coded=False), scratch / case
            study = benchmark.write_study(folder, copies=copies)
            show(f"run {case}, {len(benchmark.train) * copies:,} rows", "run", study, "--out", folder / "out")
            if case == "adult":
                million = ("sample", folder / "out", "--rows", 10**6, "--out")
                show("sample, a million rows", *million, folder / "any.csv")
                show("sample, a million rows of a rare group", *million, folder / "rare.csv", *RARE)
            shutil.rmtree(folder)


if __name__ == "__main__":
    main()
