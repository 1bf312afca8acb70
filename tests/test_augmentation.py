import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pictures import bars, image_study, save_as_files
from studies import PATIENT_COLUMNS, dealt, patients, write_study

from fedsynth.cli.partition import partition
from fedsynth.demo.partitioning import Dealing
from fedsynth.errors import Refusal
from fedsynth.federation.embedded import EmbeddedSites
from fedsynth.federation.schedules import Schedule
from fedsynth.flows.synthesis import synthesise
from fedsynth.models.classifiers import row_classifier
from fedsynth.models.layout import Layout
from fedsynth.models.networks import vector_of
from fedsynth.queries.query import Rows
from fedsynth.site import messages
from fedsynth.site.folder import SiteFolder
from fedsynth.site.learners.catalogue import ClassifierLearner
from fedsynth.site.learners.classifier import ClassifierTraining, top_up_shares
from fedsynth.site.permissions import may_ask
from fedsynth.study.loading import Overrides, load_study
from fedsynth.study.study import Terms
from fedsynth.tables.categories import CategoryCoding
from fedsynth.tables.cells import as_cells
from fedsynth.tables.encoding import Encoding
from fedsynth.tasks.tracking import open_experiment
from fedsynth.tasks.tracking_settings import TrackingSettings


def test_a_private_experiment_costs_one_epsilon_even_when_resumed(tmp_path, servers, monkeypatch):
    table = patients(9000).assign(old=lambda rows: np.where(rows.age > 65, "yes", "no")).sort_values("old")
    tables = {f"site{k + 1}": table[3000 * k : 3000 * (k + 1)] for k in range(3)}
    columns = {"age": PATIENT_COLUMNS["age"], "old": {"values": ["no", "yes"]}}
    study = write_study(
        tmp_path,
        {name: rows[list(columns)] for name, rows in tables.items()},
        columns=columns,
        privacy={"epsilon": 4},
        evaluation={"target": "old", "holdout": 0.2},
    )
    real, calls = Schedule.average, iter(range(100))

    def breaking(*arguments):
        result = real(*arguments)
        if next(calls) == 6:
            raise Refusal("The power failed.")
        return result

    monkeypatch.setattr(Schedule, "average", breaking)
    with pytest.raises(Refusal, match="power"):
        synthesise([study], tmp_path / "out", Overrides(augmentation={"rounds": 4}))
    outcome = synthesise([], tmp_path / "out", resume=True)

    assert [curve.way for curve in outcome.curves] == ["real only", "uniform", "minority", "pre-trained"]
    assert outcome.curves[-1].last("accuracy").value > 0.85
    assert 3.5 < outcome.statement.cumulative_epsilon <= 4 and not outcome.statement.outside_guarantee
    (rounds,) = [entry for entry in SiteFolder("site1").ledger.entries() if "classifier" in entry.what]
    assert rounds.rounds == 16 and 0.3 < rounds.cost.share_of(rounds.reserved) <= 0.5
    client, experiment = open_experiment(TrackingSettings.find())
    nested = client.search_runs([experiment], f"tags.mlflow.parentRunId = '{outcome.mlflow_run}'")
    assert [run.info.status for run in nested] == ["FINISHED"] * 4
    assert [point.step for point in client.get_metric_history(nested[0].info.run_id, "accuracy")] == [0, 1, 2, 3, 4]
    assert len(pd.read_csv(tmp_path / "out" / "curves.csv")) == 4 * 2 * 5


def test_images_without_privacy_are_marked_and_compared(tmp_path, servers):
    study = image_study(tmp_path, *bars(900), privacy={"epsilon": "off"}, rows=300)
    outcome = synthesise([study], tmp_path / "out", Overrides(augmentation={"rounds": 5, "top_ups": [100]}))
    assert min(curve.last("accuracy").value for curve in outcome.curves) > 0.9
    assert outcome.statement.outside_guarantee
    assert "No privacy guarantee" in (tmp_path / "out" / "augmentation.html").read_text()


def test_a_classifier_needs_a_target_and_the_sites_approval(tmp_path):
    study = write_study(tmp_path, dealt(patients(30)), columns=PATIENT_COLUMNS, evaluation={"target": "age"})
    with pytest.raises(Refusal, match="declared as a category"):
        load_study([study], Overrides(augmentation={}))
    assert not may_ask(Terms(), messages.AskRound.model_construct(learner=ClassifierLearner.model_construct()))


def test_discovery_leaves_the_generator_its_share(tmp_path, servers):
    rng = np.random.default_rng(0)
    texts = {f"text{k}": rng.choice(["red", "green"], 900) for k in range(5)}
    pd.DataFrame(texts | {f"size{k}": rng.normal(size=900).round(2) for k in range(5)}).to_csv("all.csv", index=False)
    partition(tmp_path / "all.csv", 2, None, "text0", None, tmp_path / "sites", 0)
    outcome = synthesise([tmp_path / "sites" / "study.yaml"], tmp_path / "out", Overrides(augmentation={"rounds": 1}))
    spent = outcome.statement.spend_by_stage
    assert spent["train"].share == pytest.approx((1 - spent["harmonise"].share) / 2, rel=0.01)


def test_nothing_is_spent_on_classifiers_that_cannot_be_scored(tmp_path, servers):
    tables = dealt(patients(300))
    silent = {name: {"share": {"metrics": "none"}} for name in tables}
    study = write_study(tmp_path, tables, silent, columns=PATIENT_COLUMNS, evaluation={"target": "sex"})
    with pytest.raises(Refusal, match="no site shares metrics"):
        synthesise([study], tmp_path / "out", Overrides(augmentation={}))
    assert not SiteFolder("site1").ledger.entries()


@pytest.mark.parametrize("commonest", ["a", "b"])
def test_a_bad_synthetic_row_is_refused_whether_or_not_it_would_be_drawn(commonest):
    encoding = Encoding(columns=[CategoryCoding(name=name, labels=("a", "b")) for name in "yz"])
    layout = Layout(encoding=encoding, shares=[1 / 3] * 6, conditions=[0])
    rows = Rows(as_cells(pa.table({"y": [commonest] * 20, "z": ["a"] * 20})))
    training = ClassifierTraining(ClassifierLearner(of=layout, batch=10, top_up=50, favours="minority"), rows, None)
    inputs = {"shared": vector_of(row_classifier(layout)), "counts": np.array([commonest == "a", commonest == "b", 0])}
    with pytest.raises(Refusal, match="do not fit"):
        training.step(inputs | {"states": np.array([[0, 3], [1, 999]]), "offsets": np.zeros((2, 0))})


def test_a_minority_top_up_follows_the_shortfall():
    assert top_up_shares(np.array([90, 60, 0]), "minority") == pytest.approx([0, 0.25, 0.75], abs=1e-6)
    assert top_up_shares(np.array([5, 5]), "minority") == pytest.approx([0.5, 0.5])
    assert top_up_shares(np.array([90, 0]), "uniform") == pytest.approx([0.5, 0.5])


def test_a_smaller_beta_skews_the_sites_more_and_leaves_none_empty():
    labels = np.arange(5000) % 10
    tables = [
        pd.crosstab(Dealing(20, beta, np.random.default_rng(0)).site_of_each(labels), labels)
        for beta in (None, 10, 0.01)
    ]
    commonest = [table.max(axis=1).sum() / 5000 for table in tables]
    assert [len(table) for table in tables] == [20] * 3 and set(tables[0].sum(axis=1)) == {250}
    assert commonest[0] < commonest[1] < 0.25 and commonest[2] > 0.6


def test_a_partitioned_table_keeps_every_row_and_each_person_together(tmp_path):
    table = patients(300).assign(patient_id=np.arange(300) // 3)
    table.to_csv("all.csv", index=False)
    partition(tmp_path / "all.csv", 4, 0.5, "sex", "patient_id", tmp_path / "sites", 0)
    study = load_study([tmp_path / "sites" / "study.yaml"], Overrides(augmentation={}))
    parts = [pd.read_csv(site.data) for site in study.sites.values()]
    assert study.simulated and study.privacy.person == "patient_id"
    assert sum(part.patient_id.nunique() for part in parts) == 100
    assert sorted(pd.concat(parts).age) == sorted(table.age)
    with pytest.raises(Refusal, match="never overwritten"):
        partition(tmp_path / "all.csv", 4, None, None, None, tmp_path / "sites", 0)


def test_rows_without_an_id_are_spread_and_marks_of_missing_are_no_class(tmp_path):
    ids = [number // 3 if number < 280 else "" for number in range(400)]
    pd.DataFrame({"patient_id": ids, "pain": ["mild", "None", "NA", "?"] * 100}).to_csv("all.csv", index=False)
    partition(tmp_path / "all.csv", 4, None, "pain", "patient_id", tmp_path / "sites", 0)
    study = load_study([tmp_path / "sites" / "study.yaml"], Overrides())
    assert min(pd.read_csv(site.data).patient_id.isna().sum() for site in study.sites.values()) > 15
    assert set(study.columns["pain"].values) == {"mild", "None"}
    assert not EmbeddedSites(study).inspect().problems


def test_partitioned_images_pass_the_check(tmp_path):
    partition(save_as_files(tmp_path / "bars", *bars(90, colour=True)), 3, 1, None, None, tmp_path / "sites", 0)
    study = load_study([tmp_path / "sites" / "study.yaml"], Overrides())
    inspection = EmbeddedSites(study).inspect()
    assert study.images.shape == (12, 10, 3) and sum(site.rows for site in inspection.forecast.sites.values()) == 90
