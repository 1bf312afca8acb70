"""Tables x epsilons x site splits through the whole flow, logged to MLflow and printed beside the peers."""

import argparse
import json
import os
import sys
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks import peers
from benchmarks.federations import Benchmark
from benchmarks.public_tables import TABLES
from benchmarks.yardstick import read_text, scores
from fedsynth.progress import WATCHER, Watcher
from fedsynth.study.loading import Overrides
from fedsynth.tasks.orchestration import prefect_server

SPLITS = {"even": {"sites": 5}, "skewed": {"sites": 5, "skewed": True}, "twenty": {"sites": 20}}
SETTING = ["table", "method", "epsilon", "sites"]


class TrainingClock(Watcher):
    """CPU seconds of discovery and training, at the coordinator and all sites together."""

    seconds = 0.0

    def stage_started(self, name: str) -> None:
        self._began = time.process_time()

    def stage_finished(self, name: str, seconds: float) -> None:
        if name in ("harmonise", "train"):
            self.seconds += time.process_time() - self._began


def scored(benchmark: Benchmark, synthetic: pd.DataFrame, seconds: float) -> dict:
    found = scores(benchmark.train, benchmark.test, synthetic, benchmark.target, cut=not benchmark.coded)
    return found | {"train_cpu_s": seconds}


def run_once(benchmark: Benchmark, study: Path, out: Path, overrides: Overrides) -> dict:
    # Prefect reads its settings when it is imported, so these wait for the server.
    from fedsynth.flows.synthesis import synthesise
    from fedsynth.tasks.tracking import open_experiment
    from fedsynth.tasks.tracking_settings import TrackingSettings

    WATCHER.set(clock := TrainingClock())
    outcome = synthesise([study], out, overrides)
    result = scored(benchmark, read_text(out / "synthetic.csv"), clock.seconds)
    client, _ = open_experiment(TrackingSettings.find())
    for name, value in result.items():
        client.log_metric(outcome.mlflow_run, f"benchmark/{name}", value)
    return result


def with_method(study: Path, method: str) -> Path:
    """`method` is NAME, or NAME:OPTION=VALUE:..."""
    name, *options = method.split(":")
    choice = {"name": name} | dict(option.split("=") for option in options)
    study.write_text(json.dumps(json.loads(study.read_text()) | {"method": choice}))
    return study


def results(options: argparse.Namespace, scratch: Path):
    for label in options.tables:
        name, _, form = label.partition(":")
        benchmark = Benchmark(TABLES[name].read(options.data), TABLES[name].target, coded=form == "coded")
        for split in options.splits:
            folder = scratch / f"{name}-{form or 'raw'}-{split}"
            study = (
                benchmark.write_vertical_study(folder)
                if split == "vertical"
                else benchmark.write_study(folder, **SPLITS[split])
            )
            for method, epsilon, run in product(options.methods, options.epsilons, range(options.runs)):
                out = study.with_name(f"{method}-{epsilon}-{run}")
                result = run_once(benchmark, with_method(study, method), out, Overrides(epsilon=epsilon))
                yield dict(zip(SETTING, (label, method, epsilon, split), strict=True)) | result
        peer, python, script = (
            ("AIM, OpenDP", options.aim, "opendp_aim.py")
            if benchmark.coded
            else ("DP-CTGAN, smartnoise", options.dp_ctgan, "smartnoise_dp_ctgan.py")
        )
        for epsilon in options.epsilons if python else []:
            result = scored(benchmark, *peers.synthesised(python, script, benchmark, epsilon))
            yield dict(zip(SETTING, (label, peer, epsilon, "pooled"), strict=True)) | result


def table_of(rows: list[dict]) -> str:
    runs = pd.DataFrame(rows).groupby(SETTING, sort=False)
    means = runs.mean().assign(tvd3_sd=runs.tvd3.std(), runs=runs.size()).reset_index()
    both = pd.concat([means, peers.RECORDED[peers.RECORDED.table.isin(means.table)]]).sort_values(
        "table", kind="stable"
    )
    return both.round(4).round({"train_cpu_s": 1}).to_string(index=False, na_rep="")


def main() -> None:
    def listed(text: str) -> list[str]:
        return text.split(",")

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder with the public tables")
    everything = ",".join(["adult:coded", "bank:coded", "magic:coded", *TABLES])
    parser.add_argument("--tables", type=listed, default=everything, help="NAME, or NAME:coded")
    parser.add_argument("--epsilons", type=listed, default="1", help="such as 0.1,1,10")
    parser.add_argument("--splits", type=listed, default="even", help=f"of {', '.join(SPLITS)}, vertical")
    parser.add_argument("--methods", type=listed, default="moments", help="such as moments,fed-gan:configuration=C")
    parser.add_argument("--runs", type=int, default=3, help="runs of each setting")
    parser.add_argument("--aim", type=Path, help="a Python with opendp[mbi], to run AIM on the coded tables too")
    parser.add_argument("--dp-ctgan", type=Path, help="a Python with smartnoise-synth, to run it on the raw tables")
    parser.add_argument("--home", type=Path, default="build/benchmarks", help="FEDSYNTH_HOME for these runs")
    options = parser.parse_args()

    os.environ["FEDSYNTH_HOME"] = str(options.home.absolute())
    rows = []
    with TemporaryDirectory() as scratch, prefect_server():
        for row in results(options, Path(scratch)):
            print(*(f"{value:.4f}" if isinstance(value, float) else value for value in row.values()), file=sys.stderr)
            rows.append(row)
    print(table_of(rows))


if __name__ == "__main__":
    main()
