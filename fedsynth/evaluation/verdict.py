"""One word on disclosure risk, from all the attacks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from fedsynth.errors import quoted
from fedsynth.evaluation.risk import Attack

# One site's alarm stops a release, so among many sites each must be surer.
FALSE_ALARMS_AT_A_SITE, FALSE_ALARMS_AT_ANY_SITE = 0.005, 0.025
FEWEST_HELD_OUT = 30
# Made-up names meet some real ones by chance.
REPEATED_IDENTIFIERS = 0.5


@dataclass(frozen=True)
class Verdict:
    word: Literal["pass", "fail", "undecided"]
    reason: str


def false_alarms(sites: int) -> float:
    return min(FALSE_ALARMS_AT_A_SITE, FALSE_ALARMS_AT_ANY_SITE / sites)


def alarms(attacks: Mapping[str, Attack], sites: int) -> list[str]:
    """Bonferroni's bound keeps the false alarms of all attacks together under the level."""
    return [name for name, attack in attacks.items() if attack.chance * len(attacks) < false_alarms(sites)]


def verdict_of(attacks: Mapping[str, Attack], held_out: int, identifiers: Mapping[str, float], sites: int) -> Verdict:
    if repeated := [name for name, share in identifiers.items() if share >= REPEATED_IDENTIFIERS]:
        return Verdict("fail", f"The table repeats real ids, names or texts in {quoted(repeated)}.")
    if raised := alarms(attacks, sites):
        worst = attacks[max(raised, key=lambda name: attacks[name].risk.low)].risk
        return Verdict(
            "fail",
            f"The synthetic data gives away something about {worst.value:.1%} of the people it was made from "
            f"(between {worst.low:.1%} and {worst.high:.1%}), more than chance explains.",
        )
    if held_out < FEWEST_HELD_OUT:
        copying = "The search for copies raised no alarm, but the other" if "near_copies" in attacks else "The"
        return Verdict("undecided", f"{copying} attacks need {FEWEST_HELD_OUT} held-out people and had {held_out}.")
    if "membership" not in attacks:
        return Verdict("undecided", "There are too few real or synthetic rows to attack.")
    return Verdict(
        "pass", f"No attack did better on the people trained on than on {held_out:,} held-out people, beyond chance."
    )
