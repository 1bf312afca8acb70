"""A site, as the coordinator meets it."""

import json
import shutil
import stat

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import PATIENT_COLUMNS, approved_run, dealt, patients, write_study

from fedsynth.errors import Refusal
from fedsynth.federation.federation import Federation
from fedsynth.queries.schema import CellKinds, Grid, Histograms
from fedsynth.queries.tallies import RowCount
from fedsynth.site import messages
from fedsynth.site.folder import SiteFolder
from fedsynth.site.people import held_out, within_cap
from fedsynth.tables.numbers import NumberScale


def refusal(run, request):
    content = request if isinstance(request, bytes) else messages.serialised(request)
    return messages.REPLIES.validate_json(run.sites.exchange(content)["site1"]).reason


def spent(site="site1"):
    return SiteFolder(site).ledger.balance().spent.epsilon


@pytest.fixture
def run(start_run):
    run = start_run(dealt(patients(300, columns=["patient", *PATIENT_COLUMNS])), columns=PATIENT_COLUMNS)
    assert run.federation
    return run


def ask(run, query, rho=0.001):
    return messages.AskSum(run=run.record.id, query=query, rho=rho, part="training")


def test_a_repeated_question_gets_the_same_bytes(run):
    question = messages.serialised(ask(run, RowCount()))
    first, once = run.sites.exchange(question), spent()
    assert run.sites.exchange(question) == first
    assert spent() == once > 0


def test_what_policy_forbids_is_refused_and_costs_nothing(run):
    id_, laxer = run.record.id, run.federation.terms.model_copy(update={"privacy": {"colluding_sites": 0}})
    assert "more than the run reserved" in refusal(run, ask(run, RowCount(), rho=1))
    assert "not the terms" in refusal(run, messages.Reserve(run=id_, terms=type(laxer)(**dict(laxer))))
    assert "exact metadata" in refusal(run, messages.AskRanges(run=id_, scales={"age": NumberScale()}))
    assert "no labels to discover" in refusal(run, messages.AskLabels(run=id_, columns=("sex",), rho=0.001))
    assert "not approved" in refusal(run, ask(run, RowCount()).model_copy(update={"run": "0" * 32}))
    assert "models no column" in refusal(run, ask(run, CellKinds(columns=("patient",))))
    assert spent() == 0


@pytest.mark.parametrize("change", [{"rho": "NaN"}, {"rho": 0}, {"run": "../up"}, {"query": {"kind": "rows"}}])
def test_a_malformed_question_is_refused(run, change):
    content = json.loads(messages.serialised(ask(run, RowCount()))) | change
    assert "malformed" in refusal(run, json.dumps(content).encode())


@pytest.mark.parametrize("edges", [[0, np.nan], [0, np.inf], [0, 1e200], [1, 0]])
def test_non_finite_or_huge_parameters_are_refused(run, edges):
    grid = Grid.model_construct(column="age", scale=NumberScale(), edges=np.array(edges, float))
    question = ask(run, RowCount()).model_copy(update={"query": Histograms.model_construct(grids=(grid,))})
    assert "malformed" in refusal(run, question)


def test_a_sites_files_are_its_owners_alone(run, home):
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (home / "sites").rglob("*")} == {0}


def test_a_cap_at_one_site_stops_the_run_before_any_spends(tmp_path, home):
    study = write_study(tmp_path, dealt(patients(90)), sites={"site3": {"budget": {"epsilon": 0.5}}})
    with pytest.raises(Refusal, match=r"Site site3 refused.*cap"), approved_run(study, tmp_path / "out") as run:
        run.federation.sum(RowCount(), rho=0.001)
    assert {site.ledger.balance().committed.epsilon for site in SiteFolder.existing()} == {0}
    assert not list(home.rglob("*.arrow"))


def test_a_resumed_run_replays_its_journal_on_its_snapshot(tmp_path, home):
    study, out = write_study(tmp_path, dealt(patients(3000)), evaluation={"holdout": 0}), tmp_path / "out"
    with pytest.raises(KeyboardInterrupt), approved_run(study, out) as run:
        before = run.federation.sum(CellKinds(columns=("age",)), rho=0.001)
        raise KeyboardInterrupt
    once = spent()
    (tmp_path / "site1.csv").unlink()

    with pytest.raises(Refusal, match="--resume"), approved_run(study, out):
        pass
    with approved_run(study, out, resume=True) as run:
        after = run.federation.sum(CellKinds(columns=("sex",)), rho=0.002)
        assert (after.query, after.values.tolist(), spent()) == (before.query, before.values.tolist(), once)
        assert run.federation.sum(RowCount(), rho=0.01).values[0] == pytest.approx(3000, abs=60)
    assert not list(home.rglob("*.arrow"))


def test_simulated_sites_do_not_share_a_ledger_with_real_ones(start_run):
    start_run(dealt(patients(30)), simulated=True).federation.sum(RowCount(), rho=0.01)
    assert spent() == 0 < SiteFolder("site1", simulated=True).ledger.balance().spent.epsilon


def test_one_person_counts_for_at_most_the_capped_rows(start_run):
    table = pd.DataFrame({"who": ["P1"] * 500 + ["p1"] * 500 + ["p2", ""], "x": 1})
    privacy = {"person": "who", "max_rows_per_person": 3, "epsilon": 1000}
    federation = start_run({"site1": table}, privacy=privacy, evaluation={"holdout": 0}).federation
    assert round(federation.sum(RowCount(), rho=federation.rho_left()).values[0]) == 4


@given(st.lists(st.integers(0, 5), min_size=1, max_size=40), st.integers(1, 4))
def test_rows_are_capped_and_held_out_by_person(people, most):
    people = np.array(people)
    kept, out = within_cap(people, most), held_out(people, 0.5)
    for person in set(people):
        assert kept[people == person].sum() == min(most, (people == person).sum())
        assert len(set(out[people == person])) == 1


def test_new_keys_change_the_masks_but_not_the_noise(run):
    def replies():
        Federation(run.record.id, run.record.approved, run.sites, run.journal)
        raw = run.sites.exchange(messages.serialised(ask(run, CellKinds(columns=("age",)))))
        return np.array([messages.REPLIES.validate_json(reply).words for reply in raw.values()])

    first, second = replies(), replies()
    assert (first != second).all() and (first.sum(0) == second.sum(0)).all()


def test_a_site_restored_from_an_old_backup_stops_the_run(tmp_path, home):
    study, out, site = write_study(tmp_path, dealt(patients(90))), tmp_path / "out", home / "sites" / "site2"
    with pytest.raises(KeyboardInterrupt), approved_run(study, out) as run:
        run.federation.sum(RowCount(), rho=0.001)
        shutil.copytree(site, tmp_path / "backup")
        for _ in range(2):
            run.federation.sum(RowCount(), rho=0.001)
        raise KeyboardInterrupt
    shutil.copytree(tmp_path / "backup", site, dirs_exist_ok=True)
    with pytest.raises(Refusal, match="site2 has forgotten"), approved_run(study, out, resume=True) as run:
        run.federation.sum(RowCount(), rho=0.001)


def test_a_ledger_restored_under_a_running_site_uses_no_mask_twice(run, home):
    ledger = home / "sites" / "site1" / "ledger.db"
    question = messages.AskSum(run=run.federation.run, query=RowCount(), rho=0.001, part="training")
    backup = ledger.read_bytes()
    assert b"words" in run.sites.exchange(messages.serialised(question))["site1"]
    ledger.write_bytes(backup)
    assert "has forgotten" in refusal(run, question)


def test_a_run_that_the_holder_ended_elsewhere_gets_no_answer(run):
    folder = SiteFolder("site1")
    folder.delete_snapshot(run.record.id)
    folder.ledger.close(run.record.id)
    assert "not approved" in refusal(run, messages.Reserve(run=run.record.id, terms=run.record.approved))


def test_a_site_lost_before_the_first_question_leaves_a_run_that_resumes(tmp_path, monkeypatch):
    study, out = write_study(tmp_path, dealt(patients(300))), tmp_path / "out"

    def down(message):
        raise Refusal("site3 did not answer")

    with pytest.raises(Refusal, match="site3"), approved_run(study, out) as run:
        monkeypatch.setattr(run.sites._sites["site3"], "handle", down)
        run.federation.sum(RowCount(), rho=0.01)
    with approved_run(study, out, resume=True) as run:
        assert run.federation.sum(RowCount(), rho=0.01).values[0] == pytest.approx(270, abs=70)
