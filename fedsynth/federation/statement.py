"""The statement of a run, from what its federation asked and what the sites' ledgers say."""

from fedsynth.federation.federation import Federation
from fedsynth.privacy.accounting import Cost
from fedsynth.report.statement import StageSpend, Statement, assumptions_of


def statement_of(run: str, federation: Federation, notes: list[str]) -> Statement:
    terms, allowance, by_site = federation.terms, federation.allowance, federation.cumulative()
    epsilons = [spent.epsilon for spent in by_site.values() if spent.epsilon is not None]
    spend = {
        stage: StageSpend(
            rho=rho,
            share=rho / allowance.rho,
            epsilon=Cost.of(rho=rho).epsilon(conversion_delta=allowance.conversion_delta),
        )
        for stage, rho in federation.rho_by_stage().items()
    }
    return Statement(
        run=run,
        study=terms.name,
        simulated=terms.simulated,
        method=terms.method.name,
        epsilon=terms.privacy.epsilon,
        delta=terms.privacy.delta,
        unit=terms.privacy.unit_in_words,
        cumulative_epsilon=max(epsilons) if len(epsilons) == len(by_site) else None,
        cumulative_delta=max(spent.delta for spent in by_site.values()),
        cumulative_by_site=by_site,
        spend_by_stage=spend if allowance.private else {},
        assumptions=assumptions_of(terms, len(by_site)),
        outside_guarantee=federation.outside_guarantee,
        notes=notes,
    )
