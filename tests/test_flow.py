"""The whole flow, against a real Prefect server and a real MLflow store."""

import json
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from prefect import get_client
from studies import PATIENT_COLUMNS, dealt, patients, write_study

from fedsynth.errors import CheckFailed, Refusal
from fedsynth.flows.synthesis import synthesise
from fedsynth.site.folder import SiteFolder
from fedsynth.study.loading import Overrides
from fedsynth.tasks.tracking import open_experiment
from fedsynth.tasks.tracking_settings import TrackingSettings

pytestmark = pytest.mark.usefixtures("servers")

STAGES = ["ingest", "validate", "harmonise", "train", "generate", "evaluate", "release"]
QUICK = Overrides(method="independent")
OUT = Path("out")


def mlflow_runs():
    client, experiment = open_experiment(TrackingSettings.find())
    return client, client.search_runs([experiment])


def spent():
    return {site.name: site.ledger.balance().committed.epsilon for site in SiteFolder.existing()}


def test_a_run_is_released_and_recorded(tmp_path, home):
    tables = dealt(patients(9000).rename(columns={"sex": "<b>sex"}))
    columns = {name: column for name, column in PATIENT_COLUMNS.items() if name != "sex"}
    sites = {"site1": {"share": {"metrics": "exact"}}}
    outcome = synthesise([write_study(tmp_path, tables, sites, columns=columns, privacy={"epsilon": 4})], OUT, QUICK)

    assert sorted(path.name for path in OUT.iterdir()) == ["model", "privacy.json", "report.html", "synthetic.csv"]
    made = pd.read_csv(OUT / "synthetic.csv")
    assert list(made) == list(tables["site1"]) and len(made) == pytest.approx(9000, abs=300)
    statement = json.loads((OUT / "privacy.json").read_text())
    assert (statement["epsilon"], statement["cumulative_epsilon"], statement["unit"]) == (4, 4, "one row")
    assert len(statement["outside_guarantee"]) == 1 and "site1" in statement["outside_guarantee"][0]
    assert "&lt;b&gt;sex" in (OUT / "report.html").read_text() and "<b>sex" not in (OUT / "report.html").read_text()
    assert spent() == dict.fromkeys(tables, 4) and not list(home.rglob("*.arrow"))
    assert all((results / "evaluation.json").exists() for results in outcome.site_results.values())

    client, (run,) = mlflow_runs()
    metrics = run.data.metrics
    assert (run.info.status, run.data.params["epsilon"], metrics["cumulative_epsilon"]) == ("FINISHED", "4", 4)
    assert {f"seconds/{stage}" for stage in STAGES} | {"pooled/column_error", "spend/train_rho"} <= metrics.keys()
    assert {name.split("/")[1] for name in metrics if "exact" in name} == {"site1"}
    assert {file.path for file in client.list_artifacts(run.info.run_id)} >= {path.name for path in OUT.iterdir()}

    (logged,) = client.search_logged_models([run.info.experiment_id])
    generator = mlflow.pyfunc.load_model(logged.artifact_location)
    assert generator.predict(pd.DataFrame({"rows": [7], "diagnosis": "angina"})).diagnosis.tolist() == ["angina"] * 7
    assert not list((home / "artifacts").rglob("*.pkl"))

    with get_client(sync_client=True) as prefect:
        tasks = sorted(prefect.read_task_runs(), key=lambda task: task.start_time)[-len(STAGES) :]
    assert [(task.name.split("-")[0], task.state_name) for task in tasks] == [(name, "Completed") for name in STAGES]


@pytest.mark.parametrize("broken", ["write_table", "log_generator"])
def test_a_failed_run_is_recorded_and_resumes_without_spending_twice(tmp_path, monkeypatch, broken):
    def disk_full(*arguments):
        raise OSError(28, "No space left on device")

    study = write_study(tmp_path, dealt(patients(3000)), columns=PATIENT_COLUMNS)
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(f"fedsynth.tasks.stages.{broken}", disk_full)
        synthesise([study], OUT, QUICK)
    (failed,) = mlflow_runs()[1]
    assert (failed.info.status, failed.data.metrics["cumulative_epsilon"], OUT.exists()) == ("FAILED", 1, False)

    with pytest.raises(Refusal, match="options that it began with"):
        synthesise([], OUT, Overrides(epsilon="2"), resume=True)
    synthesise([], OUT, resume=True)
    assert [run.info.status for run in mlflow_runs()[1]] == ["FINISHED"]
    assert set(spent().values()) == {1} and (OUT / "privacy.json").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Site site2: There is no file"),
        ("", "Site site2: site2.csv is empty"),
        ("age,sex\n", "Site site2: site2.csv has a header but no rows"),
        ("age\n50\n", 'Site site2: site2.csv has no column "sex". Add it'),
        ("Alter,sex\n50,male\n", "add `rename: {Alter: age}` under sites.site2"),
        ("age,sex,bmi\n50,male,20\n", 'the column "bmi", which is lacking at site1, site3'),
        ("age,sex\n50,M\n", 'Site site2: 1 of 1 cells of "sex" are not among the declared `values`, such as "M"'),
        ("age,sex,id\n50,male,7\n51,male,7\n", 'Site site2: "id" looks like an id and repeats'),
    ],
)
def test_a_bad_file_gets_one_message_and_nothing_is_spent(tmp_path, home, content, message):
    columns = {name: PATIENT_COLUMNS[name] for name in ("age", "sex")}
    study = write_study(tmp_path, dealt(patients(30, columns=columns)), columns=columns)
    Path("site2.csv").unlink() if content is None else Path("site2.csv").write_text(content)
    with pytest.raises(CheckFailed) as failure:
        synthesise([study], OUT, QUICK)

    assert message in failure.value.for_holder and "\n" not in failure.value.for_holder
    assert not any(spent().values()) and not OUT.exists() and not list(home.rglob("run.json"))
    assert [run.info.status for run in mlflow_runs()[1]] == ["FAILED"]


def test_an_empty_folder_is_used_and_a_full_one_is_left_alone(tmp_path):
    study = write_study(tmp_path, dealt(patients(300)), columns=PATIENT_COLUMNS)
    OUT.mkdir()
    synthesise([study], OUT, QUICK)
    released = {path: path.read_bytes() for path in OUT.rglob("*.*")}
    with pytest.raises(Refusal, match="already in use"):
        synthesise([study], OUT, QUICK)
    assert {path: path.read_bytes() for path in OUT.rglob("*.*")} == released
    assert set(spent().values()) == {1}
