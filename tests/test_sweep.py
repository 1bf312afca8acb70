"""Sweeps and SDV's baselines, against a real Prefect server and a real MLflow store."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from studies import PATIENT_COLUMNS, dealt, patients, write_study
from typer.testing import CliRunner

import fedsynth
from fedsynth.cli.app import app
from fedsynth.errors import Refusal
from fedsynth.federation.discovery.schema import discover_schema
from fedsynth.flows.sweep import sweep
from fedsynth.methods.method import Context
from fedsynth.methods.sdv_baselines import Copula, Ctgan, Tvae
from fedsynth.site.folder import SiteFolder
from fedsynth.study.loading import Overrides
from fedsynth.tasks.sweep_plan import cost_of, variants_of
from fedsynth.tasks.tracking import open_experiment
from fedsynth.tasks.tracking_settings import TrackingSettings

OUT = Path("out")
OPEN = {f"site{k}": {"budget": {"epsilon": "off"}} for k in (1, 2)}


def study_of(folder, rows, sites=None):
    evaluation = {"holdout": 0.3, "target": "sex"}
    return write_study(folder, dealt(patients(rows), 2), sites, columns=PATIENT_COLUMNS, evaluation=evaluation)


def spent():
    return {site.ledger.balance().committed.epsilon for site in SiteFolder.existing()}


def parent_and_children():
    client, experiment = open_experiment(TrackingSettings.find())
    runs = client.search_runs([experiment])
    (parent,) = (run for run in runs if "mlflow.parentRunId" not in run.data.tags)
    return client, parent, [run for run in runs if run.data.tags.get("mlflow.parentRunId") == parent.info.run_id]


@pytest.mark.usefixtures("servers")
def test_a_sweep_nests_its_runs_ranks_them_and_marks_the_baseline(tmp_path):
    sweep([study_of(tmp_path, 4000, OPEN)], OUT, ["4", "8"], ["sdv-copula", "independent"])

    client, parent, children = parent_and_children()
    assert {run.info.status for run in (parent, *children)} == {"FINISHED"}
    by_epsilon = {run.data.params["epsilon"]: run.data for run in children}
    assert sorted(by_epsilon) == ["4", "8", "off"] and by_epsilon["8"].metrics["cumulative_epsilon"] > 8
    for run in by_epsilon.values():
        assert {"pooled/pair_error", "pooled/tstr_auroc", "pooled/attribute_gain", "membership_bound"} <= {*run.metrics}
        assert not [name for name in run.metrics if "exact" in name]
        # The compare view opens on these two.
        assert (run.params[min(run.params)], run.metrics[min(run.metrics)]) == (
            run.params["epsilon"],
            run.metrics["pooled/pair_error"],
        )
    assert all(run.info.run_id in parent.data.tags["mlflow.note.content"] for run in children)

    files = {file.path for file in client.list_artifacts(parent.info.run_id)}
    assert files == {path.name for path in OUT.iterdir() if path.is_file()} and len(files) == 5
    assert all(ElementTree.parse(plot).getroot().tag.endswith("svg") for plot in OUT.glob("*.svg"))
    ranking = pd.read_csv(OUT / "ranking.csv")
    assert ranking.pair_error_high.is_monotonic_increasing and ranking["rank"].tolist() == [1, 2, 3]

    baseline = OUT / "sdv-copula-epsilon-off"
    marks = [json.loads((baseline / "privacy.json").read_text())["outside_guarantee"][-1]]
    marks += [tags["outside_guarantee"] for tags in (by_epsilon["off"].tags, parent.data.tags)]
    marks += [page.read_text() for page in (baseline / "report.html", OUT / "comparison.html")]
    assert all("rows were pooled" in mark for mark in marks) and spent() == {None}
    assert set(fedsynth.load(baseline).sample(50, {"diagnosis": "angina"}).diagnosis) == {"angina"}
    assert pd.read_csv(baseline / "synthetic.csv").age.mean() == pytest.approx(65, abs=2)


@pytest.mark.usefixtures("servers")
def test_an_interrupted_sweep_resumes_and_costs_what_it_said(tmp_path, monkeypatch):
    def disk_full(*arguments):
        raise OSError(28, "No space left on device")

    study = study_of(tmp_path, 200)
    expected = cost_of(variants_of([study], OUT, ["1", "2"], ["independent"], Overrides()))
    sweep([study], OUT, ["1"], ["independent"])
    with pytest.raises(Refusal, match="already in use"):
        sweep([study], OUT, ["1", "2"], ["independent"])
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr("fedsynth.tasks.stages.write_table", disk_full)
        sweep([study], OUT, ["1", "2"], ["independent"], resume=True)
    outcome = sweep([study], OUT, ["1", "2"], ["independent"], resume=True)

    assert (len(outcome.runs), len(outcome.contenders), len(parent_and_children()[2])) == (1, 2, 2)
    assert spent() == {expected.together.epsilon} == {total.epsilon for total in expected.sites.values()}


@pytest.mark.parametrize(
    ("options", "sites", "message"),
    [
        (["--epsilon", "1,1.0,2"], None, "Nothing was spent"),
        (["--epsilon", "1,2", "--yes"], {"site2": {"budget": {"epsilon": 2.1}}}, "Site site2 would refuse.*cap"),
        (["--method", "sdv-tvae", "--yes"], {"site1": OPEN["site1"]}, "Site site2 would refuse.*without privacy"),
        (["--method", "independent,nothing", "--yes"], None, 'no method "nothing"'),
        (["--epsilon", "1,much", "--yes"], None, "privacy.epsilon"),
    ],
)
def test_a_sweep_spends_nothing_unless_all_of_it_is_agreed(tmp_path, options, sites, message):
    arguments = ["sweep", str(study_of(tmp_path, 60, sites)), "--method", "independent", "--out", "out", *options]
    with pytest.raises(Refusal, match=message):
        CliRunner().invoke(app, arguments, input="n\n", catch_exceptions=False)
    assert not any(spent()) and not OUT.exists()


def trained(run, method):
    encoding = discover_schema(run.federation).encoding
    return encoding, method.train(run.federation, encoding, Context(run.rng("test"), print))


@pytest.mark.parametrize("method", [Ctgan(epochs=1), Tvae(epochs=1)])
def test_the_neural_baselines_give_rows_of_the_schema(start_run, method):
    columns = {name: PATIENT_COLUMNS[name] for name in ("age", "sex")}
    run = start_run(dealt(patients(200, columns=columns), 2), sites=OPEN, columns=columns, privacy={"epsilon": "off"})
    encoding, pool = trained(run, method)
    assert len(pool.codes) == 10_000 and (pool.codes < [size - 1 for size in encoding.sizes]).all()
    assert "pooled" in SiteFolder("site1").ledger.entries(run.record.id)[-2].what


def test_rows_are_not_pooled_in_a_private_run(start_run):
    with pytest.raises(Refusal, match="more than the run reserved"):
        trained(start_run(dealt(patients(60), 2), sites=OPEN, columns=PATIENT_COLUMNS), Copula())


def test_a_baseline_is_refused_for_sites_on_other_machines():
    Path("study.yaml").write_text(json.dumps({"sites": ["leeds", "basel"], "columns": PATIENT_COLUMNS}))
    with pytest.raises(Refusal, match="pools the rows"):
        variants_of([Path("study.yaml")], OUT, [], ["sdv-copula"], Overrides())


def test_an_error_of_sdv_is_not_passed_on(start_run, monkeypatch):
    def failing(synthesizer, tables):
        raise ValueError(f"Invalid values: {tables['rows'].iloc[0].tolist()}")

    monkeypatch.setattr("sdv.single_table.GaussianCopulaSynthesizer.fit", failing)
    run = start_run(dealt(patients(60), 2), sites=OPEN, columns=PATIENT_COLUMNS, privacy={"epsilon": "off"})
    with pytest.raises(Refusal, match=r"failed \(ValueError\)") as failure:
        trained(run, Copula())
    assert "Invalid" not in str(failure.value) and failure.value.__context__ is None
