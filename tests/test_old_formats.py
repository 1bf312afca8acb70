"""A model folder and a ledger of format 1, made from simulated patients. Every later version must open them.

Never remake these files. A new format gets a new fixture beside them.
"""

import shutil
from pathlib import Path

import pytest
from studies import dealt, patients

import fedsynth
from fedsynth.errors import CapReached
from fedsynth.privacy.accounting import Cost
from fedsynth.privacy.ledger import Charge
from fedsynth.queries.tallies import RowCount
from fedsynth.site.folder import SiteFolder

FIXTURES = Path(__file__).parent / "fixtures"


def test_a_model_of_format_1_gives_the_rows_it_always_gave():
    model = fedsynth.load(FIXTURES / "model-1")
    assert (model.provenance.method, model.provenance.epsilon, model.provenance.unit) == ("moments", 2, "one person")
    made = model.sample(20_000, seed=0)
    assert list(made) == ["patient", "age", "sex", "diagnosis", "cholesterol", "admitted", "discharged"]
    assert made.patient.is_unique and made.age.between(18, 100).all() and (made.discharged >= made.admitted).all()
    assert (made.diagnosis == "angina").mean() == pytest.approx(0.306, abs=0.02)
    assert made.cholesterol.isna().mean() == pytest.approx(0.124, abs=0.02)
    assert made.cholesterol.mean() == pytest.approx(202, abs=3)
    assert model.sample(5000, where={"diagnosis": "heart failure"}, seed=0).age.mean() == pytest.approx(71.3, abs=1.2)


@pytest.fixture
def ledger():
    """It holds a run of moments at epsilon 2, one of sgde at 1, and one that was interrupted."""
    site = SiteFolder("site1")
    shutil.copy(FIXTURES / "ledger-1.db", site.path / "ledger.db")
    return site.ledger


def test_a_ledger_of_format_1_keeps_its_total_its_cap_and_its_answers(ledger):
    balance = ledger.balance()
    assert (balance.runs, balance.cap.epsilon, balance.spent.delta) == (3, 8, pytest.approx(1.5e-6))
    assert (balance.spent.epsilon, balance.committed.epsilon) == pytest.approx((2.347649, 2.50524))
    assert [entry.rounds for entry in ledger.entries() if entry.what == "VAE training"] == [2]

    (run,) = ledger.open_runs("simulated-interrupted")
    repeat = Charge(run, 0, b"question", "training", "masked sum: row count", Cost.of(rho=0.01))
    assert b"KgAAAAAAAAA=" in ledger.answer_once(repeat, lambda _: b"fresh noise")
    assert ledger.balance() == balance


def test_new_runs_add_to_a_ledger_of_format_1_up_to_its_cap(ledger, start_run):
    with pytest.raises(CapReached):
        start_run(dealt(patients(30), 1), privacy={"epsilon": 7.6}).federation.sum(RowCount(), rho=0.1)
    start_run(dealt(patients(30), 1), privacy={"epsilon": 7.2}).federation.sum(RowCount(), rho=0.1)
    assert ledger.balance().spent.epsilon == pytest.approx(3.3, abs=0.1)
