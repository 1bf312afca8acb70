"""The ledger's epsilon, beside accountants that share no code with it.

They follow the whole distribution of the privacy loss, and are nearly exact. A Rényi curve gives a little away.
"""

import math

import pytest
from dp_accounting.privacy_loss_distribution import PrivacyLossDistribution
from opacus.accountants import PRVAccountant

from fedsynth.audit.bound import gaussian_epsilon
from fedsynth.privacy.accounting import Allowance, Cost
from fedsynth.privacy.ledger import Charge, Ledger
from fedsynth.privacy.subsampling import DpSgd
from fedsynth.study.study import Privacy, Terms


def googles(rho, discrete=False):
    kind = "from_discrete_gaussian_mechanism" if discrete else "from_gaussian_mechanism"
    return getattr(PrivacyLossDistribution, kind)(1 / math.sqrt(2 * rho), value_discretization_interval=2e-3)


@pytest.mark.parametrize(("epsilons", "delta"), [([1], 1e-6), ([0.5, 1, 3], 1e-9)])
def test_a_ledger_of_several_runs_agrees_with_googles_accountant(tmp_path, epsilons, delta):
    ledger, theirs = Ledger(tmp_path / "ledger.db"), PrivacyLossDistribution.identity(2e-3)
    for run, epsilon in enumerate(epsilons):
        allowance = Allowance.of(Terms(privacy=Privacy(epsilon=epsilon, delta=delta)))
        ledger.reserve(str(run), "study", allowance)
        for sequence, rho in enumerate([0.3 * allowance.rho, 0.6999 * allowance.rho]):
            ledger.answer_once(Charge(str(run), sequence, b"", "training", "sum", Cost.of(rho=rho)), lambda _: b"{}")
            theirs = theirs.compose(googles(rho, discrete=True))
    ours = ledger.balance().spent
    assert theirs.get_epsilon_for_delta(ours.delta) <= ours.epsilon <= 1.1 * theirs.get_epsilon_for_delta(ours.delta)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("epsilon", "rate", "steps"), [(1, 0.05, 200), (4, 0.02, 500)])
def test_dp_sgd_agrees_with_an_accountant_of_privacy_random_variables(epsilon, rate, steps):
    privacy = Privacy(epsilon=epsilon)
    allowance = Allowance.of(Terms(privacy=privacy))
    plan = DpSgd.spending(rho=allowance.rho, rate=rate, steps=steps, allowance=allowance, privacy=privacy)
    accountant = PRVAccountant()
    accountant.history = [(plan.multiplier, rate, steps)]
    ours = plan.cost(allowance, privacy).epsilon(conversion_delta=1e-6)
    theirs = accountant.get_epsilon(1e-6, eps_error=0.01 * epsilon)
    assert theirs <= ours <= 1.12 * theirs


def test_the_audits_epsilon_is_googles():
    assert gaussian_epsilon(mu=0.5, delta=1e-6) == pytest.approx(googles(0.125).get_epsilon_for_delta(1e-6), abs=3e-3)
