"""Timing whole commands as users type them: wall and CPU seconds, and the largest process's peak memory."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    gigabytes: float


def _started(words: tuple[object, ...], folder: Path, **options) -> subprocess.Popen:
    """Each folder stands for a machine, with a FEDSYNTH_HOME of its own."""
    program, *arguments = map(str, words)
    environment = os.environ | {"FEDSYNTH_HOME": str(folder / "home"), "PYTHONUNBUFFERED": "1"}
    folder.mkdir(parents=True, exist_ok=True)
    return subprocess.Popen(
        [Path(sys.executable).with_name(program), *arguments], cwd=folder, env=environment, **options
    )


def timed(folder: Path, *words: object) -> Usage:
    began = time.perf_counter()
    with _started(words, folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {' '.join(map(str, words))}")
    return Usage(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6)


@contextmanager
def serving(folder: Path, *words: object) -> Iterator[subprocess.Popen]:
    with _started(words, folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)


def seconds_until(server: subprocess.Popen, words: str) -> float:
    began = time.perf_counter()
    if not any(words in line for line in server.stdout):
        raise SystemExit(f'{server.args} ended without saying "{words}".')
    return time.perf_counter() - began
