"""What the sites say of cart's table: their verdicts, and how often rows trained on and held out are found in it."""

import argparse
import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.evidence import approved, trained, verdicts
from benchmarks.federations import Benchmark
from benchmarks.public_tables import TABLES
from fedsynth.federation.discovery.schema import discover_schema
from fedsynth.site.scoring import SCORES


def judged(name: str, data: Path, folder: Path) -> str:
    study = Benchmark(TABLES[name].read(data), TABLES[name].target, coded=False).write_study(folder)
    content = json.loads(study.read_text())
    study.write_text(json.dumps(content | {"method": "cart", "privacy": content["privacy"] | {"epsilon": "off"}}))
    with approved(study) as run:
        encoding = discover_schema(run.federation).encoding
        words = verdicts(run, trained(run, encoding), encoding)
        reports = [json.loads((results / SCORES).read_bytes()) for results in run.sites.results(run.record.id).values()]
    attacks = pd.json_normalize([report["attacks"] for report in reports])
    found = (
        f"{kind} {attacks[f'{kind}.members.value'].mean():.3%} (held out {attacks[f'{kind}.control.value'].mean():.3%})"
        for kind in ("exact_copies", "binned_copies")
    )
    return f"{name}: {' '.join(words)}; {'; '.join(found)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the public tables")
    parser.add_argument("tables", nargs="+", choices=TABLES)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        os.environ["FEDSYNTH_HOME"] = f"{folder}/home"
        for number, name in enumerate(options.tables):
            print(judged(name, options.data, Path(folder, str(number))), flush=True)


if __name__ == "__main__":
    main()
