import sqlite3
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from fedsynth.errors import CapReached, Refusal
from fedsynth.privacy.accounting import Allowance
from fedsynth.privacy.ledger import Charge, Ledger
from fedsynth.study.sites import Cap
from fedsynth.study.study import Privacy, Terms


def allowance(epsilon=1.0):
    return Allowance.of(Terms(privacy=Privacy(epsilon=epsilon)))


def charge(run="a", sequence=0, share=1.0, part="training", question=b"q", epsilon=1.0):
    whole = allowance(epsilon)
    return Charge(run, sequence, question, part, "sum", whole.cost(rho=share * whole.rho))


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "ledger.db")


def spend(ledger, run, epsilon=1.0):
    ledger.reserve(run, "study", allowance(epsilon))
    ledger.answer_once(charge(run, epsilon=epsilon), lambda _: b"reply")
    ledger.close(run)


def test_runs_compose_and_survive_reopening(ledger, tmp_path):
    spend(ledger, "a")
    assert (ledger.balance().spent.epsilon, ledger.balance().spent.delta) == (1, 1e-6)
    spend(ledger, "b")
    assert Ledger(tmp_path / "ledger.db").balance().spent.epsilon == pytest.approx(1.45, abs=0.01)


def test_a_repeat_gets_the_same_bytes_and_costs_nothing(ledger):
    ledger.reserve("a", "study", allowance())
    assert [ledger.answer_once(charge(), lambda _, r=reply: r) for reply in (b"first", b"second")] == [b"first"] * 2
    assert ledger.balance().spent.epsilon == 1
    with pytest.raises(Refusal, match="asked before"):
        ledger.answer_once(charge(question=b"other"), lambda _: b"")


def test_each_part_may_spend_the_reservation_once(ledger):
    ledger.reserve("a", "study", allowance())
    ledger.answer_once(charge(share=0.6), lambda _: b"")
    ledger.answer_once(charge(sequence=1, part="holdout"), lambda _: b"")
    with pytest.raises(Refusal, match="more than the run reserved"):
        ledger.answer_once(charge(sequence=2, share=0.5), lambda _: pytest.fail("answered"))
    assert ledger.balance().spent.epsilon == 1


def test_an_unreserved_or_ended_run_gets_no_answer(ledger):
    spend(ledger, "a")
    ledger.reserve("a", "study", allowance())
    for run in ("a", "never reserved"):
        with pytest.raises(Refusal, match="not reserved"):
            ledger.answer_once(charge(run, sequence=5, part="holdout"), lambda _: b"")


def test_an_answer_that_fails_is_not_charged(ledger):
    ledger.reserve("a", "study", allowance())
    with pytest.raises(ZeroDivisionError):
        ledger.answer_once(charge(), lambda _: 1 / 0)
    assert ledger.balance().spent.epsilon == 0


def test_runs_at_once_cannot_overspend_the_cap(ledger):
    ledger.set_cap(Cap(epsilon=1.5))

    def reserved(run):
        try:
            ledger.reserve(run, "study", allowance())
        except Refusal:
            return False
        return True

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(reserved, "abcdef")) == 2


def test_ending_a_run_frees_what_it_did_not_spend(ledger):
    ledger.set_cap(Cap(epsilon=1))
    ledger.reserve("a", "study", allowance())
    ledger.close("a")
    spend(ledger, "b")
    assert ledger.balance().runs == 1


def test_the_stated_room_is_what_one_more_run_may_take(ledger):
    ledger.set_cap(Cap(epsilon=2))
    spend(ledger, "a")
    room = ledger.balance().next_run_epsilon
    with pytest.raises(Refusal, match="past its cap"):
        ledger.reserve("b", "study", allowance(room * 1.01))
    spend(ledger, "b", room * 0.999)
    assert ledger.balance().spent.epsilon == pytest.approx(2, abs=0.01)


def test_a_run_without_privacy_needs_consent_and_counts_as_infinite(ledger):
    with pytest.raises(Refusal, match="without privacy"):
        spend(ledger, "a", None)
    ledger.set_cap(Cap(epsilon="off"))
    spend(ledger, "a", None)
    assert ledger.balance().spent.epsilon is None
    ledger.set_cap(Cap(epsilon=1000))
    with pytest.raises(Refusal, match="past its cap"):
        spend(ledger, "b")


def test_a_newer_format_is_not_opened(ledger, tmp_path):
    sqlite3.connect(tmp_path / "ledger.db").execute("PRAGMA user_version = 99").connection.close()
    with pytest.raises(Refusal, match="newer fedsynth"):
        Ledger(tmp_path / "ledger.db")


@pytest.mark.parametrize("cap", [0.5, 1, 2, 3.3])
def test_the_promised_number_of_runs_is_what_the_cap_allows(ledger, cap):
    assert ledger.runs_allowed(allowance()) is None
    ledger.set_cap(Cap(epsilon=cap))
    for left in range(ledger.runs_allowed(allowance()), 0, -1):
        assert ledger.runs_allowed(allowance()) == left
        spend(ledger, str(left))
    with pytest.raises(CapReached):
        spend(ledger, "one too many")


def test_rounds_of_one_training_fold_into_one_entry_and_are_never_asked_again(ledger):
    def round_(sequence):
        return ledger.answer_once(
            replace(charge(sequence=sequence, share=0.25), recurring=True), lambda last: (last or b"") + b"x"
        )

    ledger.reserve("a", "study", allowance())
    assert [round_(sequence) for sequence in (1, 2, 2, 3)] == [b"x", b"xx", b"xx", b"xxx"]
    with pytest.raises(Refusal, match="is over"):
        round_(1)
    (entry,) = ledger.entries()
    assert (entry.rounds, entry.cost.share_of(entry.reserved)) == (3, pytest.approx(0.75))
