"""Runs from the unedited drafts of `init`: how good the forecast is, and what a rule between two dates keeps."""

import argparse
import json
import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.public_tables import TABLES, PublicTable
from benchmarks.stopwatch import timed
from benchmarks.yardstick import Ruler, read_text
from fedsynth.federation.embedded import EmbeddedSites
from fedsynth.study.loading import Overrides, load_study
from fedsynth.study.settings_file import read_yaml

DRAFTED = {
    "ebola": PublicTable("ebola/ebola_sierraleone_2014.csv", "status"),
    "opt": PublicTable("opt/opt.csv", "Preg.ended...37.wk"),
    "ist": TABLES["ist"],
    "sd2011": TABLES["sd2011"],
}
ONSET, SAMPLE = "date_of_onset", "date_of_sample"


def run_of_draft(folder: Path, sites: list[pd.DataFrame], **changes) -> pd.DataFrame:
    folder.mkdir()
    files = [folder / f"site{number}.csv" for number in range(len(sites))]
    for rows, file in zip(sites, files, strict=True):
        rows.to_csv(file, index=False)
    timed(folder, "fedsynth", "init", *files)
    study = folder / "study.yaml"
    study.write_text(json.dumps(read_yaml(study) | {"reviewed": True} | changes, default=str))
    timed(folder, "fedsynth", "run", study, "--out", "out")
    return read_text(folder / "out" / "synthetic.csv")


def distance(real: pd.Series, made: pd.Series) -> float:
    """Of the filled cells, over labels or deciles."""
    real, made = (cells.str.strip().replace("", None).dropna() for cells in (real, made))
    if real.empty or made.empty:
        return 1.0
    ruler = Ruler(real)
    ours, theirs = (pd.Series(ruler.bins(ruler.numbers(cells))).value_counts(normalize=True) for cells in (real, made))
    return ours.sub(theirs, fill_value=0).abs().sum() / 2


def graded_distances(folder: Path, real: pd.DataFrame) -> Iterator[tuple[str, float]]:
    made = run_of_draft(folder, [real])
    forecast = EmbeddedSites(load_study([folder / "study.yaml"], Overrides())).inspect().forecast
    for grade, names in forecast.graded.items():
        yield from ((grade, distance(real[name], made[name])) for name in names)


def gaps_in_words(cases: pd.DataFrame) -> str:
    days = (pd.to_datetime(cases[SAMPLE]) - pd.to_datetime(cases[ONSET])).dt.days.dropna()
    return f"quartiles {np.quantile(days, [0.25, 0.5, 0.75])}, {(days < 0).mean():.0%} sampled before onset"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the public tables")
    data = parser.parse_args().data
    tables = {name: table.read(data) for name, table in DRAFTED.items()}
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ["FEDSYNTH_HOME"] = str(scratch / "home")
        found = [pair for name, real in tables.items() for pair in graded_distances(scratch / name, real)]
        print(pd.DataFrame(found, columns=["forecast", "distance"]).groupby("forecast").agg(["size", "median"]))

        cases = tables["ebola"]
        print("real:", gaps_in_words(cases))
        print("no rule:", gaps_in_words(read_text(scratch / "ebola" / "out" / "synthetic.csv")))
        for sites in ([cases], [rows for _, rows in cases.groupby("district")]):
            made = run_of_draft(scratch / f"rule-{len(sites)}", sites, rules=[{"column": SAMPLE, "at_least": ONSET}])
            print(f"rule, {len(sites)} sites:", gaps_in_words(made))


if __name__ == "__main__":
    main()
