"""`fedsynth audit`. Noise has no seed, so each check is five standard errors or more from failing."""

import json
from contextlib import nullcontext
from pathlib import Path

import faults
import numpy as np
import pytest
from typer.testing import CliRunner

from fedsynth.audit.bound import gaussian_epsilon, least_separation, separation
from fedsynth.audit.game import Game, auditable
from fedsynth.cli.app import app
from fedsynth.errors import Refusal
from fedsynth.site.folder import SiteFolder
from fedsynth.study.loading import Overrides, load_study
from fedsynth.tasks import orchestration
from fedsynth.tasks.tracking import open_experiment
from fedsynth.tasks.tracking_settings import TrackingSettings

SURE = 1 - 1e-7
CATEGORIES = {name: {"values": ["a", "b", "c"]} for name in "wxyz"}
MIXED = {
    "age": {"type": "integer", "min": 18},
    "dose": {"type": "decimal", "max": 3},
    "came": {"type": "date", "min": "2020-01-01"},
    "left": "date",
    "ward": "category",
    "other": "",
}
PEOPLE = {"person": "who", "max_rows_per_person": 2, "max_sites_per_person": 2}


def study_file(method="independent", sites=2, columns=CATEGORIES, **more):
    """Its data files do not exist."""
    entries = {f"real{number}": {"data": f"{number}.csv"} for number in range(sites)}
    Path("study.yaml").write_text(json.dumps({"sites": entries, "columns": columns, "method": method, **more}))
    return Path("study.yaml")


def finding(study, trials, confidence):
    return Game(auditable(load_study([study], Overrides())), Path("audit")).play(trials, confidence)


def audit_command(monkeypatch, *options):
    monkeypatch.setattr(orchestration, "prefect_server", nullcontext)  # The fixture's server is up already.
    result = CliRunner().invoke(app, ["audit", str(study_file()), *map(str, options)], catch_exceptions=False)
    client, experiment = open_experiment(TrackingSettings.find())
    (run,) = client.search_runs([experiment])
    return result, run.data


@pytest.mark.usefixtures("servers")
def test_honest_sites_pass_and_no_real_ledger_is_touched(monkeypatch, home):
    result, logged = audit_command(monkeypatch, "--trials", 12, "--confidence", SURE)
    assert result.exit_code == 0 and "did not refute" in result.output and "99.99999% confidence" in result.output
    assert logged.metrics["audit/bound"] <= logged.metrics["audit/claimed"] == 1
    assert logged.metrics["audit/estimate"] > 0.45 and logged.tags["audit"] == "not refuted"
    assert (logged.params["method"], logged.params["colluding_sites"], logged.tags["simulated"]) == (
        "independent",
        "1",
        "true",
    )
    assert not SiteFolder.existing() and not list(home.rglob("real*"))


@pytest.mark.usefixtures("servers")
def test_halved_noise_fails_the_command(monkeypatch):
    faults.halved_noise(monkeypatch)
    result, logged = audit_command(monkeypatch, "--trials", 32, "--confidence", 0.75)
    assert result.exit_code == 1 and "is refuted" in result.output
    assert logged.metrics["audit/bound"] > 1 and logged.tags["audit"] == "refuted"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "study", "trials"),
    [
        (faults.uncharged_query, {}, 20),
        (faults.uncapped_person, {"privacy": PEOPLE, "sites": 3}, 20),
        (faults.skipped_clip, {"method": "moments"}, 30),
        (faults.skipped_clip, {"method": "sgde"}, 100),
        (faults.halved_noise, {"method": "fdp-ctgan"}, 150),
    ],
)
def test_a_planted_fault_refutes_the_claim(monkeypatch, fault, study, trials):
    fault(monkeypatch)
    assert finding(study_file(**study), trials, confidence=0.75).refutes_the_claim


@pytest.mark.slow
@pytest.mark.parametrize(
    "method", ["moments", "bayes-net", "genetic", "fdp-ctgan", "dpgan", "ht-fed-gan", "sgde", "dpd-fvae"]
)
def test_the_attack_comes_near_the_claim_of_every_method(method):
    rules = [{"column": "left", "at_least": "came"}]
    study = study_file(method, 3, MIXED, rules=rules, privacy=PEOPLE | {"epsilon": 4})
    found = finding(study, trials=25, confidence=SURE)
    assert found.bound <= 4 and found.estimate > 1 and not found.unpaid_answers


def test_large_images_are_audited_in_bounded_memory():
    images = {"size": [128, 128], "channels": 3, "labels": ["a", "b"]}
    study = study_file("moments", columns={}, images=images, privacy={"epsilon": 0.01, "person": "who"})
    Game(auditable(load_study([study], Overrides())), Path("audit"))
    for world in ("rehearsal", "present"):
        assert 10**7 < sum(file.stat().st_size for file in Path("audit", world).glob("*.npz")) < 6 * 10**7


@pytest.mark.parametrize(
    ("study", "message"),
    [({"privacy": {"epsilon": "off"}}, "nothing to audit"), ({"columns": {}}, "must list its `columns`")],
)
def test_a_study_that_cannot_be_audited_says_why(study, message):
    with pytest.raises(Refusal, match=message):
        finding(study_file(**study), 3, 0.9)


@pytest.mark.parametrize(("true", "trials"), [(0.5, 40), (20, 3)])
def test_the_bound_is_too_high_as_often_as_its_confidence_says(true, trials):
    scores = np.random.default_rng(0).standard_normal((300, 2, trials))
    bounds = [least_separation(separation(present + true, absent), trials, 0.8) for present, absent in scores]
    assert np.mean(np.greater(bounds, true)) == pytest.approx(0.2, abs=0.06)


def test_scores_without_any_noise_give_a_large_bound_and_equal_ones_none():
    assert gaussian_epsilon(mu=least_separation(separation([1] * 5, [0] * 5), 5, 0.99) / 100, delta=1e-6) > 10
    assert gaussian_epsilon(mu=least_separation(separation([1] * 5, [1] * 5), 5, 0.99), delta=1e-6) == 0
