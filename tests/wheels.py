"""The project's wheel, built from a copy so that the checkout stays clean."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
INSTALLED_AS = {"fedsynth": "fedsynth", **{name: f"fedsynth/{name}" for name in ("flows", "tasks", "pipelines")}}


def built_wheel(folder):
    source = folder / "source"
    for name in INSTALLED_AS:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True, capture_output=True
    )
    return next((source / "dist").glob("*.whl"))
