"""Whether the verdict and the error bars can be trusted, and what evaluation costs. Sites run the real path."""

import argparse
import os
import resource
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.federations import TRAINING_SHARE, Benchmark
from benchmarks.public_tables import TABLES
from fedsynth.federation.discovery.schema import discover_schema
from fedsynth.federation.holdout import pooled_evidence
from fedsynth.federation.run import Run, open_run
from fedsynth.methods.catalogue import chosen_method
from fedsynth.methods.method import Context
from fedsynth.models.model import BATCH_ROWS
from fedsynth.queries.query import Measurement
from fedsynth.site.folder import SiteFolder
from fedsynth.site.scoring import verdict_in
from fedsynth.site.snapshot import Snapshot
from fedsynth.study.loading import Overrides
from fedsynth.tables.cells import as_cells
from fedsynth.tables.encoding import Encoding

COPIED = 0.05
JITTERS = (0, 0.01, 0.05)


@contextmanager
def approved(study: Path) -> Iterator[Run]:
    with open_run([study], Path(mkdtemp(dir=study.parent)), Overrides(holdout=0.1)) as run:
        run.approve(run.sites.ingest())
        yield run


def trained(run: Run, encoding: Encoding) -> pa.Table:
    rng, study = np.random.default_rng(), run.record.study
    generator = chosen_method(study).train(run.federation, encoding, Context(rng, lambda name, value: None))
    return as_cells(encoding.decode(generator.sample(min(study.rows, BATCH_ROWS), rng, {}), rng, {}))


def snapshots(run: Run) -> list[Snapshot]:
    return [Snapshot.open(SiteFolder(site).snapshot(run.record.id), site) for site in run.record.study.sites]


def verdicts(run: Run, synthetic: pa.Table, encoding: Encoding) -> list[str]:
    run.federation.site_scores(synthetic, encoding)
    return [verdict_in(results).word for results in run.sites.results(run.record.id).values()]


def leaking(fresh: pd.DataFrame, real: pd.DataFrame, benchmark: Benchmark, jitter: float) -> pd.DataFrame:
    """`jitter` is in standard deviations of each numeric column."""
    copies = real.sample(frac=COPIED).astype(str)
    for name, column in benchmark.columns.items():
        if jitter and column["type"] in ("integer", "decimal"):
            numbers = pd.to_numeric(copies[name])
            moved = numbers + np.random.default_rng().normal(0, jitter, len(copies)) * pd.to_numeric(fresh[name]).std()
            copies[name] = moved.round(0 if column["type"] == "integer" else 4).astype(str)
    return pd.concat([fresh, copies])


def alarm(table: pd.DataFrame, options: argparse.Namespace, folder: Path) -> None:
    rows, counts = options.sites * options.site_rows, {}
    for repeat in range(options.repeats):
        people = table.sample(frac=1)
        cut = int(rows / TRAINING_SHARE)
        benchmark, fresh = Benchmark(people[:cut], TABLES[options.table].target, coded=False), people[cut:][:rows]
        with approved(benchmark.write_study(folder / str(repeat), options.sites)) as run:
            encoding = discover_schema(run.federation).encoding
            real = snapshots(run)[0].parts["training"].table.to_pandas()
            frames = {f"copies, jitter {jitter}": leaking(fresh, real, benchmark, jitter) for jitter in JITTERS}
            cases = {name: as_cells(pa.table(dict(frame))) for name, frame in (frames | {"fresh": fresh}).items()}
            if not options.untrained:
                cases["moments, epsilon 1"] = trained(run, encoding)
            for name, synthetic in cases.items():
                first, *others = verdicts(run, synthetic, encoding)
                counts.setdefault(name, Counter()).update([f"site1 {first}", *(f"others {word}" for word in others)])
    for name, count in counts.items():
        print(f"{name:<24}", ", ".join(f"{what}: {times}" for what, times in sorted(count.items(), reverse=True)))


def coverage(table: pd.DataFrame, options: argparse.Namespace, folder: Path) -> None:
    """One synthetic table, scored again and again on new holdouts with new noise."""
    study = Benchmark(table, TABLES[options.table].target, coded=False).write_study(folder / "study", options.sites)
    with approved(study) as run:
        encoding = discover_schema(run.federation).encoding
        synthetic = trained(run, encoding)
    covered, widths = {}, {}
    for _ in range(options.repeats):
        with approved(study) as run:
            held_out = [snapshot.parts["holdout"] for snapshot in snapshots(run)]
            curator = copy(run.federation)
            curator.allowance = replace(curator.allowance, private=False)
            curator.sum = lambda query, parts=held_out, **_: Measurement(query, sum(map(query.total, parts)), 0)
            exact = pooled_evidence(curator, synthetic, encoding).scores
            for name, score in pooled_evidence(run.federation, synthetic, encoding).scores.items():
                covered.setdefault(name, []).append(score.low <= exact[name].value <= score.high)
                widths.setdefault(name, []).append(score.high - score.low)
    for name, hits in covered.items():
        print(f"{name:<24} covered {sum(hits)} of {len(hits)}, mean width {np.mean(widths[name]):.4f}")


def cost(table: pd.DataFrame, options: argparse.Namespace, folder: Path) -> None:
    benchmark = Benchmark(table, TABLES[options.table].target, coded=False)
    with approved(benchmark.write_study(folder / "study", options.sites, copies=options.copies)) as run:
        encoding = discover_schema(run.federation).encoding
        chosen_method(run.record.study)
        began = time.process_time()
        synthetic = trained(run, encoding)
        middle, memory = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        pooled_evidence(run.federation, synthetic, encoding)
        words = verdicts(run, synthetic, encoding)
        print(f"{run.record.study.rows:,} rows: training {middle - began:.1f} CPU s, ", end="")
        print(f"evaluation {time.process_time() - middle:.1f} CPU s; verdicts {', '.join(words)}")
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(f"Peak memory: {memory / 1e6:.2f} GB before evaluation, {peak / 1e6:.2f} GB after")


def main() -> None:
    measures = {measure.__name__: measure for measure in (alarm, coverage, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("data", type=Path, help="the folder with the public tables")
    parser.add_argument("--table", choices=TABLES, default="adult")
    parser.add_argument("--sites", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--site-rows", type=int, default=1000, help="for alarm")
    parser.add_argument("--untrained", action="store_true", help="for alarm: leave the method out")
    parser.add_argument("--copies", type=int, default=1, help="for cost: how many times each row is repeated")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        os.environ["FEDSYNTH_HOME"] = f"{folder}/home"
        measures[options.measure](TABLES[options.table].read(options.data), options, Path(folder))


if __name__ == "__main__":
    main()
