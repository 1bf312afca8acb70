"""Other synthesizers. They see the pooled rows, and get bounds and labels for free."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.federations import DELTA, Benchmark
from benchmarks.yardstick import read_text

# One earlier run each, on the same splits and one core of an AMD EPYC. Scores carry over; seconds drift.
RECORDED = pd.DataFrame(
    [
        ("adult:coded", "AIM, authors' code", "1", 0.0245, 0.0559, 0.645, 0.905, 668),
        ("adult:coded", "AIM, authors' code", "2", 0.0183, 0.0449, 0.604, 0.907, 885),
        ("bank:coded", "AIM, authors' code", "1", 0.0196, 0.0458, 0.658, 0.900, 541),
        ("magic:coded", "AIM, authors' code", "1", 0.0569, 0.1413, 0.717, 0.887, 156),
        ("magic:coded", "AIM, authors' code", "2", 0.0401, 0.1168, 0.655, 0.893, 263),
        ("adult", "TabularARGN", "off", 0.036, 0.0625, 0.592, 0.917, 158),
        ("adult", "SDV TVAE", "off", 0.189, 0.265, 0.952, 0.888, 344),
        ("adult", "SDV CTGAN, 52 epochs", "off", 0.256, 0.353, 0.981, 0.873, 341),
        ("adult", "dpsynth MST", "1", 0.145, 0.231, 0.999, 0.768, 47),
    ],
    columns=["table", "method", "epsilon", "tvd2", "tvd3", "detection_auc", "tstr_auc", "train_cpu_s"],
).assign(sites="pooled", runs="recorded")


def synthesised(python: Path, script: str, benchmark: Benchmark, epsilon: str) -> tuple[pd.DataFrame, float]:
    """The table that a peer's script makes in its own Python, and the CPU seconds of its training."""
    with TemporaryDirectory() as folder:
        train, out = Path(folder, "train.csv"), Path(folder, "synthetic.csv")
        benchmark.train.to_csv(train, index=False)
        command = [python, Path(__file__).with_name(script), train, out, epsilon, str(DELTA)]
        seconds = float(subprocess.check_output(command, text=True).split()[-1])
        return read_text(out), seconds
