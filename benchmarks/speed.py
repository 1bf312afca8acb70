"""Every command and the Python API, on a small and a large input that nothing was tuned on."""

import argparse
import json
import shutil
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from benchmarks.public_tables import TABLES
from benchmarks.stopwatch import seconds_until, serving, timed
from fedsynth.study.settings_file import read_yaml

# The table, how often each row is repeated, the rows to sample, and the copies of scikit-learn's digits.
INPUTS = {"small": ("sd2011", 1, 1000, 1), "large": ("nist_acs", 20, 10**6, 20)}
SITES = ("a", "b", "c")

Timings = Iterator[tuple[str, float]]


def command(folder: Path, text: str, label: str = "") -> tuple[str, float]:
    return label or text.split()[0], timed(folder, "fedsynth", *text.split()).seconds


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def on_one_machine(folder: Path, target: str, rows: int) -> Timings:
    yield command(folder, "--help")
    yield command(folder, "demo", "demo, with no stores yet")
    yield command(folder, f"partition table.csv --sites {len(SITES)} --label {target} --out sites")
    yield command(folder, "init " + " ".join(f"sites/table-{k + 1}.csv" for k in range(len(SITES))))
    study = read_yaml(folder / "study.yaml") | {"reviewed": True, "evaluation": {"target": target}}
    study["columns"][target] = read_yaml(folder / "sites" / "study.yaml")["columns"][target]
    study["sites"] = {name: site | {"budget": {"epsilon": 100}} for name, site in study["sites"].items()}
    (folder / "study.yaml").write_text(json.dumps(study))
    yield command(folder, "check study.yaml")
    yield command(folder, "run study.yaml --out out")
    yield command(folder, f"sample out --rows {rows} --out more.csv")
    program = f"import fedsynth; fedsynth.load('out').sample({rows})"
    yield "Python: load and sample", timed(folder, "python", "-c", program).seconds
    yield command(folder, "evaluate sites/table-1.csv out/synthetic.csv")
    yield command(folder, "sweep study.yaml --method moments,independent --yes", "sweep of two methods")
    yield command(folder, "augment study.yaml")
    yield command(folder, "audit study.yaml --trials 3", "audit, three trials")
    yield command(folder, "budget")
    with serving(folder, "fedsynth", "ui", "--port", free_port()) as dashboard:
        yield "ui, until it serves", seconds_until(dashboard, "startup complete")
    with serving(folder, "fedsynth", "schedule", "study.yaml", "--cron", "0 2 29 2 *") as schedule:
        yield "schedule, until it serves", seconds_until(schedule, "To run now")
        yield command(folder, "trigger study.yaml")
        yield "trigger, until the release", seconds_until(schedule, "Released")


def over_loopback(folder: Path) -> Timings:
    study = read_yaml(folder / "study.yaml")
    for name, settings in zip(SITES, study["sites"].values(), strict=True):
        yield command(folder / name, f"site init {name}", "site init")
        own = settings | {"name": name, "data": str(folder / settings["data"])}
        (folder / name / "site.yaml").write_text(json.dumps(own))
    (folder / "remote.yaml").write_text(json.dumps(study | {"sites": SITES}))
    cards = " ".join(f"{name}/{name}.card" for name in SITES)
    yield command(folder, f"network init {cards} --port {free_port()}", "network init")
    with ExitStack() as servers:
        yield (
            "network start",
            seconds_until(servers.enter_context(serving(folder, "fedsynth", "network", "start")), "Listening"),
        )
        for name in SITES:
            shutil.copytree(folder / "kits" / name, folder / name / "kit")
            yield command(folder / name, "site approve ../remote.yaml --yes", "site approve")
            site = servers.enter_context(serving(folder / name, "fedsynth", "site", "start"))
            yield "site start, until joined", seconds_until(site, "Joined")
        yield command(folder, "run remote.yaml", "run, over the network")
    yield command(folder / SITES[0], "site log", "site log")
    yield command(folder / SITES[0], "site withdraw ../remote.yaml", "site withdraw")


def with_images(folder: Path, copies: int) -> Timings:
    """The large set is also enlarged, to 32 pixels a side, and coloured."""
    digits = load_digits()
    x = (digits.images * 255 / 16).astype(np.uint8)
    if copies > 1:
        x = np.stack([x, 255 - x, x // 2], 3).repeat(4, 1).repeat(4, 2)
    np.savez(folder / "digits.npz", x=x.repeat(copies, 0), y=digits.target.repeat(copies))
    yield command(folder, f"partition digits.npz --sites {len(SITES)} --out images", "images: partition")
    yield command(folder, "check images/study.yaml", "images: check")
    yield command(folder, "run images/study.yaml --out drawn", "images: run")
    yield command(folder, f"sample drawn --rows {len(x) * copies} --out more.npz", "images: sample")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the public tables")
    parser.add_argument("--inputs", default=",".join(INPUTS), help="default: %(default)s")
    options, found = parser.parse_args(), []
    for size in options.inputs.split(","):
        name, repeats, rows, copies = INPUTS[size]
        with TemporaryDirectory() as scratch:
            folder, table = Path(scratch), TABLES[name].read(options.data)
            pd.concat([table] * repeats).to_csv(folder / "table.csv", index=False)
            for timings in (
                on_one_machine(folder, TABLES[name].target, rows),
                over_loopback(folder),
                with_images(folder, copies),
            ):
                for label, seconds in timings:
                    print(f"{size} {label}: {seconds:.1f}", file=sys.stderr, flush=True)
                    found.append({"input": size, "command": label, "seconds": seconds})
    print(pd.DataFrame(found).pivot_table("seconds", "command", "input", sort=False).round(1).to_string())


if __name__ == "__main__":
    main()
