import json
import shutil
import sqlite3
import subprocess
import sys
import sysconfig
from contextlib import closing

import pytest
from network.lab import Lab, needs_namespaces, until
from studies import PATIENT_COLUMNS, dealt, patients
from wheels import built_wheel

pytestmark = [needs_namespaces, pytest.mark.slow]


def installed_from_a_wheel(folder):
    """A new environment that borrows this one's libraries, but not its fedsynth."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
    libraries = [path for path in sys.path if path.endswith("site-packages")] or [sysconfig.get_path("purelib")]
    next((folder / "venv").glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text("\n".join(libraries))
    pip = [folder / "venv/bin/python", "-m", "pip", "install", "--quiet", "--no-deps", "--ignore-installed"]
    subprocess.run([*pip, built_wheel(folder)], check=True)
    return folder / "venv/bin/fedsynth"


def rows(database, query):
    with closing(sqlite3.connect(database)) as db:
        return [row[0] for row in db.execute(query)]


def test_a_schedule_fires_twice_and_is_refused_the_third_time(tmp_path):
    fedsynth, lab = installed_from_a_wheel(tmp_path), Lab(tmp_path / "lab")
    coordinator, releases = lab.coordinator, lab.coordinator.folder / "study-releases"
    try:
        lab.set_up(dealt(patients(6000)).values(), {"columns": PATIENT_COLUMNS}, cap=1.5)
        with coordinator.spawn(fedsynth, "schedule", "study.yaml", "--cron", "* * * * * */20") as schedule:
            try:
                until(lambda: list(releases.glob("*/privacy.json")), 300)
                for site in lab.sites.values():
                    patients(500).to_csv(site.folder / "new.csv", index=False)
                    shutil.move(site.folder / "new.csv", site.folder / "patients.csv")
                shown = schedule.communicate(timeout=400)[0]
            finally:
                schedule.kill()
    finally:
        lab.close()

    assert schedule.returncode == 0 and "allow 2 more" in shown and "Traceback" not in shown, shown
    assert (shown.count("Completed: Released"), shown.count("CapReached:")) == (2, 1), shown
    first, second = sorted(releases.iterdir())
    assert json.loads((second / "privacy.json").read_text())["cumulative_epsilon"] == pytest.approx(1.45, abs=0.01)
    assert len((first / "synthetic.csv").read_text()) > 2 * len((second / "synthetic.csv").read_text())

    prefect = coordinator.home / "prefect" / "prefect.db"
    fired = (
        "SELECT state_name FROM flow_run WHERE deployment_id IS NOT NULL AND end_time IS NOT NULL ORDER BY start_time"
    )
    assert rows(prefect, fired)[:3] == ["Completed", "Completed", "CapReached"]
    assert rows(prefect, "SELECT paused FROM deployment") == [1]
    mlflow = coordinator.home / "mlflow.db"
    assert rows(mlflow, "SELECT status FROM runs ORDER BY start_time") == ["FINISHED", "FINISHED", "FAILED"]
    assert "past its cap" in rows(mlflow, "SELECT value FROM tags WHERE key = 'failure'")[0]
