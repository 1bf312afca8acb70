"""Reading and harmonising a CSV file of a million rows, against pandas' own reader."""

import timeit
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from fedsynth.demo.hospitals import simulated_patients
from fedsynth.tables.reading import read_table

ROWS = 10**6


def main() -> None:
    rng = np.random.default_rng(0)
    patients = simulated_patients(rng, ROWS, mean_age=65, smokers=0.2)
    decimals = pd.DataFrame(rng.normal(50, 20, (ROWS, 5)).round(6)).add_prefix("x")
    german = {"sep": ";", "decimal": ","}
    cases = {
        "The demo's 11 columns": (patients, {}),
        "The same with semicolons and decimal commas": (patients, german),
        "5 columns of distinct decimals": (decimals, {}),
        "The same with decimal commas": (decimals, german),
    }
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, (table, format_) in cases.items():
            table.to_csv(path, index=False, **format_)
            readers = partial(read_table, path), partial(pd.read_csv, path, **format_)
            ours, theirs = (min(timeit.repeat(reader, number=1, repeat=3)) for reader in readers)
            print(f"{name:<46}fedsynth {ours:5.2f} s   pandas {theirs:5.2f} s", flush=True)


if __name__ == "__main__":
    main()
