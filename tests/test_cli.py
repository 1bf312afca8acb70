"""The command as users type it, in a process of its own."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from studies import PATIENT_COLUMNS, dealt, patients, write_study

MARKERS = {"diagnosis": "Zqx-marker-disease", "age": "987654321", "cholesterol": "Zqx-unreadable", "note": "Zqx-text"}


def fedsynth(*arguments):
    command = [Path(sys.executable).with_name("fedsynth"), *arguments]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    return subprocess.run(command, capture_output=True, text=True, env=environment | {"COLUMNS": "200"})


def files_with(marker, *folders):
    def content(path):
        if path.suffix != ".npz":
            return path.read_bytes()
        with zipfile.ZipFile(path) as archive:
            return b"".join(map(archive.read, archive.namelist()))

    paths = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [path for path in paths if marker.encode() in content(path)]


def test_help_imports_no_heavy_library():
    code = "import sys, fedsynth.cli.app; print({'numpy', 'pydantic', 'prefect', 'mlflow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
    assert "independent" in fedsynth("run", "--help").stdout


def test_a_run_on_tables_imports_nothing_for_images():
    modules = "fedsynth.flows.synthesis, fedsynth.methods.moments.recipe"
    code = f"import sys, {modules}; print({{'PIL.Image', 'torch'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_marker_in_one_row_reaches_no_release_log_or_store(tmp_path, home):
    table = patients(3000).assign(note="seen").astype(str)
    table.loc[0, list(MARKERS)] = list(MARKERS.values())
    declared = {name: PATIENT_COLUMNS[name] for name in ("age", "cholesterol")}
    study = write_study(tmp_path / "data", dealt(table), columns=declared, evaluation={"holdout": 0})
    finished = fedsynth("run", study, "--out", "out")
    assert finished.returncode == 0, finished.stderr

    # The local check quotes the cell to the holder, and still no store gets it.
    stopping = write_study(tmp_path / "data", {"lone": table[:1]}, columns=PATIENT_COLUMNS)
    stopped = fedsynth("run", stopping, "--out", "stopped")
    assert stopped.returncode == 1 and MARKERS["diagnosis"] in stopped.stderr and "Traceback" not in stopped.stderr

    assert files_with("The local check stopped", home / "prefect") and files_with("outside_guarantee", home)
    for marker in MARKERS.values():
        assert marker not in finished.stdout + finished.stderr
        assert not [path for path in files_with(marker, home, Path("out")) if home / "sites" not in path.parents]
    assert fedsynth("budget").stdout.split("site1")[1].split()[:2] == ["1", "1"]


def test_the_demo_runs_and_says_what_to_open():
    demo = fedsynth("demo", "--out", "shown")
    assert demo.returncode == 0 and demo.stderr == ""
    assert "simulated" in demo.stdout and "shown/report.html" in demo.stdout
    assert json.loads(Path("shown/privacy.json").read_text())["outside_guarantee"] == []

    made = pd.read_csv("shown/synthetic.csv")
    assert len(made) == pytest.approx(24_000, rel=0.05) and set(made.sex.dropna()) == {"female", "male"}
    assert (made.icu_days[made.ward == "cardiology"] == 0).mean() > 0.9
    assert (made.icu_days[made.ward == "intensive care"] == 0).mean() < 0.3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "nowhere.yaml"], "Cannot read nowhere.yaml"),
        (["run", "study.yaml", "--epsilon", "0"], "privacy.epsilon"),
        (["run", "study.yaml", "--epsilon=-1"], "privacy.epsilon"),
        (["run", "study.yaml", "--out", "."], "already in use"),
        (["run", "study.yaml", "--out", "study.yaml/out"], "no writable folder"),
        (["run", "--resume"], "--resume needs --out"),
        (["sample", ".", "--rows", "5", "--out", "x.csv"], "not a model"),
    ],
)
def test_bad_options_get_one_line_and_a_non_zero_exit(tmp_path, home, arguments, message):
    write_study(tmp_path, dealt(patients(30)))
    refused = fedsynth(*arguments)
    assert refused.returncode == 1 and message in refused.stderr and refused.stderr.count("\n") == 1
    assert not list(home.rglob("ledger.db"))
