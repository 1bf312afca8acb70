"""The servers that outlive a run: Prefect's behind a schedule, and MLflow's behind the dashboard."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from mlflow import MlflowClient
from network.lab import until
from studies import PATIENT_COLUMNS, dealt, patients, write_study

pytestmark = pytest.mark.slow

FEDSYNTH = Path(sys.executable).with_name("fedsynth")


def environment(**more):
    return {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")} | more


@contextmanager
def serving(*arguments):
    with subprocess.Popen([FEDSYNTH, *arguments], env=environment(), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)


def test_a_schedule_is_triggered_and_other_runs_use_standing_servers(tmp_path, home):
    tables = dealt(patients(600))
    capped = {name: {"budget": {"epsilon": 3}} for name in tables}
    study = write_study(tmp_path, tables, capped, columns=PATIENT_COLUMNS, method="independent")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    with serving("schedule", study, "--cron", "0 2 29 2 *") as schedule, serving("ui", "--port", str(port)):
        assert "allow 7 more" in schedule.stdout.readline()
        subprocess.run([FEDSYNTH, "trigger", study], env=environment(), check=True)
        assert next(line for line in schedule.stdout if "Released" in line or "Failed" in line).count("Completed")

        served = json.loads(next(home.glob("schedules/*.json")).read_text())
        assert httpx.post(f"{served['url']}/flow_runs/count").status_code == 401
        until(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
        Path("mlflow.yaml").write_text(f"tracking_uri: http://127.0.0.1:{port}")
        elsewhere = {"PREFECT_API_URL": served["url"], "PREFECT_API_AUTH_STRING": served["password"]}
        elsewhere |= {"FEDSYNTH_HOME": str(tmp_path / "other"), "PREFECT_HOME": str(tmp_path / "other-prefect")}
        subprocess.run([FEDSYNTH, "run", study, "--out", "out"], env=environment(**elsewhere), check=True)

        finished = {"flow_runs": {"state": {"type": {"any_": ["COMPLETED"]}}}}
        auth = tuple(served["password"].split(":"))
        assert httpx.post(f"{served['url']}/flow_runs/count", json=finished, auth=auth).json() == 3
        client = MlflowClient(f"http://127.0.0.1:{port}")
        runs = client.search_runs([client.get_experiment_by_name("fedsynth").experiment_id])
        assert [run.info.status for run in runs] == ["FINISHED"] * 2
    assert not (tmp_path / "other" / "mlflow.db").exists() and not (tmp_path / "other" / "prefect").exists()
