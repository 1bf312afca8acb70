"""The runs of a sweep, and what they would cost together. Planning spends nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fedsynth.errors import Refusal
from fedsynth.federation.run_folder import STATEMENT, RunFolder
from fedsynth.federation.sites import connected
from fedsynth.methods.catalogue import chosen_method, method_class
from fedsynth.privacy.accounting import Allowance, Guarantee
from fedsynth.privacy.totals import together
from fedsynth.site.folder import SiteFolder
from fedsynth.study.loading import Overrides, load_study
from fedsynth.study.sites import epsilon_in_words
from fedsynth.study.study import Study


@dataclass(frozen=True)
class Variant:
    overrides: Overrides
    study: Study
    out: Path

    @property
    def is_interrupted(self) -> bool:
        return RunFolder(self.out).is_interrupted

    @property
    def is_finished(self) -> bool:
        return (self.out / STATEMENT).exists() and not self.is_interrupted


@dataclass(frozen=True)
class SweepCost:
    """Of the runs that have not begun: their cost together, and each site's total after them."""

    together: Guarantee
    sites: dict[str, Guarantee]


def variants_of(
    sources: Sequence[Path], out: Path, epsilons: Sequence[str], methods: Sequence[str], overrides: Overrides
) -> list[Variant]:
    """A method without privacy runs once. Such runs come last, so that the others can state a finite total."""
    study, variants = load_study(sources, overrides), {}
    epsilons = epsilons or [epsilon_in_words(study.privacy.epsilon)]
    for method in methods or [study.method.name]:
        for epsilon in epsilons if method_class(method).private else ["off"]:
            options = replace(overrides, method=method, epsilon=epsilon)
            varied = options.applied_to(study)
            chosen_method(varied)
            name = f"{method}-epsilon-{epsilon_in_words(varied.privacy.epsilon)}"
            variants[name] = Variant(options, varied, out / name)
    return sorted(variants.values(), key=lambda variant: variant.study.privacy.epsilon is None)


def cost_of(variants: Sequence[Variant]) -> SweepCost:
    """Refuses the whole sweep if an embedded site would refuse one of its runs."""
    study = variants[0].study
    with connected(study) as sites:
        columns = sites.ingest().columns
    waiting = [variant.study for variant in variants if not (variant.is_finished or variant.is_interrupted)]
    allowances = [Allowance.of(varied.model_copy(update={"columns": columns})) for varied in waiting]
    totals, refusals = {}, []
    for name, site in study.sites.items():
        try:
            totals[name] = SiteFolder(name, study.simulated).ledger.total_after(allowances, site.budget)
        except Refusal as refusal:
            refusals.append(f"Site {name} would refuse. {refusal}")
    if refusals:
        raise Refusal("\n".join(refusals))
    return SweepCost(together(allowances), totals)
