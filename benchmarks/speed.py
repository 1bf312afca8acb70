"""Whole commands as users type them, warm: wall and CPU seconds, and the largest process's peak memory."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.federations import Benchmark
from benchmarks.public_tables import TABLES

# Each case is a table, and how many times each of its rows is repeated.
RUNS = {
    "adult": ("adult", 1),
    "adult-x100": ("adult", 100),
    "adult-10m": ("adult", 256),
    "magic-10m": ("magic", 658),
    "diabetes130": ("diabetes130", 1),
    "ist": ("ist", 1),
}
# Under one row in a thousand.
RARE = ("--where", "race=Amer-Indian-Eskimo", "--where", "education=Masters")


def timed(label: str, *arguments: object) -> None:
    began = time.perf_counter()
    command = [Path(sys.executable).with_name("fedsynth"), *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{label} failed")
    wall, cpu = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
    print(f"{label:<44}{wall:8.1f} s{cpu:8.1f} CPU s{usage.ru_maxrss / 1e6:6.2f} GB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the public tables")
    parser.add_argument("--runs", default=",".join(RUNS), help="default: %(default)s")
    options = parser.parse_args()

    with TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ["FEDSYNTH_HOME"] = str(scratch / "home")
        timed("--help", "--help")
        timed("demo, first run", "demo", "--out", scratch / "demo")
        for case in options.runs.split(","):
            table, copies = TABLES[RUNS[case][0]], RUNS[case][1]
            benchmark, folder = Benchmark(table.read(options.data), table.target, coded=False), scratch / case
            study = benchmark.write_study(folder, copies=copies)
            timed(f"run {case}, {len(benchmark.train) * copies:,} rows", "run", study, "--out", folder / "out")
            if case == "adult":
                million = ("sample", folder / "out", "--rows", 10**6, "--out")
                timed("sample, a million rows", *million, folder / "any.csv")
                timed("sample, a million rows of a rare group", *million, folder / "rare.csv", *RARE)
            shutil.rmtree(folder)


if __name__ == "__main__":
    main()
