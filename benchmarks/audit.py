"""What `fedsynth audit` finds in the demo's study, in the honest product and with each fault planted.

PYTHONPATH=tests python -m benchmarks.audit METHOD [FAULT...]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import faults
import pytest

from fedsynth.audit.game import Game, auditable
from fedsynth.study.loading import Overrides, load_study

STUDY = Path(__file__).parents[1] / "pipelines" / "demo.yaml"


def main(method: str, *planted: str) -> None:
    study = auditable(load_study([STUDY], Overrides(method=method)))
    for fault in planted or [None]:
        with TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
            if fault:
                getattr(faults, fault)(patch)
            found = Game(study, Path(folder)).play(trials=None, confidence=0.99)
        print(f"| `{method}` | {fault or 'none'} | {found.trials} | {found.bound:.2f} | {found.estimate:.2f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
