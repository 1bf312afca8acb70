"""Every measure of one synthetic table against one holder's rows."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from fedsynth.evaluation import disclosure, distances
from fedsynth.evaluation.associations import associations, share_kept, shuffled
from fedsynth.evaluation.catalogue import MEASURES
from fedsynth.evaluation.comparison import MOST_PAIRED_COLUMNS, Comparison, NotComputable, Sample, mean_of
from fedsynth.evaluation.membership import Membership
from fedsynth.evaluation.neighbours import Neighbours
from fedsynth.evaluation.prediction import prediction_scores
from fedsynth.evaluation.profiles import Links, Profile, profile
from fedsynth.evaluation.quiet import quietly
from fedsynth.evaluation.risk import FEWEST_PEOPLE, Attack, compared
from fedsynth.evaluation.verdict import Verdict, verdict_of

MOST_UTILITY_ROWS = 50_000
MOST_TABLES = 120
MOST_TARGETS = 500
# With fewer held-out people the test of membership could miss a few copied rows, so near copies are sought too.
ENOUGH_HELD_OUT = 1000
TOO_FEW_HELD_OUT = f"needs {FEWEST_PEOPLE} held-out people"
CONTROLLED = ("membership", "exact_copies", "singling_out", "linkability", "inference", "tcap")


@dataclass
class Evidence:
    """`gaps` says why a measure is in neither `scores` nor `attacks`. An attack on a secret is "KIND:COLUMN"."""

    rows: dict[str, int]
    held_out_people: int
    scores: dict[str, float] = field(default_factory=dict)
    attacks: dict[str, Attack] = field(default_factory=dict)
    gaps: dict[str, str] = field(default_factory=dict)
    profiles: list[Profile] = field(default_factory=list)
    links: Links | None = None
    identifiers: dict[str, float] = field(default_factory=dict)  # the share of a column's real texts that recur
    rebuilt: bool = False
    sites: int = 1  # that each give a verdict on the same release
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        if self.rebuilt:
            return Verdict("fail", "The table is the real one, row for row.")
        return verdict_of(self.attacks, self.held_out_people, self.identifiers, self.sites)

    @property
    def figures(self) -> dict[str, float]:
        """The scores and, of each kind of attack, the largest risk. No name comes from the data."""
        figures = {name: score for name, score in self.scores.items() if np.isfinite(score)}
        for name, attack in sorted(self.attacks.items(), key=lambda entry: entry[1].risk.value):
            figures[f"{name.partition(':')[0]}_risk"] = attack.risk.value
        return figures | {"alarm": float(self.verdict.word == "fail")}

    def why_not(self, name: str) -> str:
        return self.gaps.get(name) or self.gaps.get(name.partition("_")[0], "too few rows")

    @contextmanager
    def measuring(self, name: str) -> Iterator[None]:
        try:
            yield
        except NotComputable as reason:
            self.gaps[name] = str(reason)

    def score(self, name: str, measure: Callable[..., float], *arguments: object) -> None:
        with self.measuring(name):
            self.scores[name] = measure(*arguments)

    def scores_of(self, prefix: str, measure: Callable[..., Mapping[str, float]], *arguments: object) -> None:
        with self.measuring(prefix):
            self.scores |= {f"{prefix}_{name}": float(value) for name, value in measure(*arguments).items()}

    def attack(self, name: str, attempt: Callable[..., Attack], *arguments: object) -> None:
        with self.measuring(name):
            self.attacks[name] = attempt(*arguments)


def evidence_of(comparison: Comparison) -> Evidence:
    rows = {name: len(getattr(comparison, name)) for name in ("real", "held_out", "synthetic")}
    evidence = Evidence(rows, int(comparison.held_out.marked.sum()))
    if rows["real"] > 1 and rows["synthetic"] > 1:
        with quietly():
            few = slice(MOST_UTILITY_ROWS)
            add_utility(evidence, replace(comparison, real=comparison.real[few], synthetic=comparison.synthetic[few]))
            add_risk(evidence, comparison)
    return evidence


def add_utility(evidence: Evidence, comparison: Comparison) -> None:
    real, synthetic, columns = comparison.real, comparison.synthetic, comparison.columns
    shares_of = partial(distances.cell_shares, real.codes, synthetic.codes, comparison.sizes)
    for order in (1, 2, 3):
        tables = distances.some_tables(len(columns), order, len(columns) if order == 1 else MOST_TABLES)
        found = [(distances.total_variation(s), distances.ratio_of_counts(s)) for s in map(shares_of, tables)]
        for place, name in enumerate(("tvd", "roc")):
            evidence.score(f"{name}{order}", mean_of, [pair[place] for pair in found], f"needs {order} columns")

    ordered = [column for column in columns if comparison.variables[column].ordered]
    labelled = [distances.jensen_shannon(shares_of([column])) for column in columns if column not in ordered]
    evidence.score("avg_jsd", mean_of, labelled, "no column holds labels")
    evidence.scores["inverse_kl"] = float(np.mean([distances.inverse_kl(shares_of([column])) for column in columns]))
    for name, distance in (("ks", distances.kolmogorov_smirnov), ("avg_wd", distances.wasserstein)):
        each = [distance(real.present(column), synthetic.present(column)) for column in ordered]
        evidence.score(name, mean_of, each, "no column holds numbers or dates that can be compared")
    evidence.profiles = [profile(comparison, column) for column in columns]

    paired = comparison.some_columns(MOST_PAIRED_COLUMNS)
    rows = min(len(real), len(synthetic))
    linked = [associations(comparison, sample[:rows], paired) for sample in (real, synthetic)]
    evidence.links = Links([comparison.variables[column].name for column in paired], *linked)
    # A synthetic column that does not vary has lost its links.
    gaps = np.abs(linked[0] - np.nan_to_num(linked[1])).ravel().tolist()
    evidence.score("correlation_difference", mean_of, gaps, "needs two columns that vary")
    evidence.score("links_kept", share_kept, *linked, associations(comparison, shuffled(synthetic[:rows]), paired))
    for name, measure in MEASURES.items():
        evidence.score(name, measure.compute, comparison)
    evidence.scores_of("tstr", prediction_scores, comparison, synthetic)
    evidence.scores_of("trtr", prediction_scores, comparison, real)
    evidence.scores["utility"] = float(
        np.mean([evidence.scores[n] for n in ("roc1", "roc2", "cio") if n in evidence.scores])
    )


def add_risk(evidence: Evidence, comparison: Comparison) -> None:
    """One row stands for each person, since a person's rows are held out together."""
    roles, synthetic, neighbours = comparison.roles, comparison.synthetic, Neighbours(comparison)
    members, held_out = (rows[rows.marked] for rows in (comparison.real, comparison.held_out))
    evidence.rebuilt = disclosure.rebuilt(comparison.real.values, synthetic.values)
    if len(members) < FEWEST_PEOPLE:
        evidence.gaps |= dict.fromkeys(CONTROLLED, "too few people")
        return
    membership = Membership(neighbours, members, held_out, synthetic)
    evidence.scores["copied"] = float(disclosure.copied(members.values, synthetic.values).mean())
    evidence.scores["real_twins"] = disclosure.twinned(members.values)
    for name, distance in (
        ("dcr", membership.members.synthetic),
        ("dcr_held_out", membership.held_out.synthetic),
        ("dcr_real", membership.members.real),
    ):
        evidence.score(name, mean_of, [np.median(distance)] if len(distance) else [], "nobody was held out")
    for name, rows in (("real", members), ("synthetic", synthetic)):
        evidence.scores_of(name, disclosure.anonymity, rows, roles.keys, roles.secrets)
    evidence.scores_of("tcap", disclosure.tcap, members, synthetic, roles.keys, roles.secrets)

    add_membership(evidence, membership)
    if len(held_out) < FEWEST_PEOPLE:
        evidence.gaps = dict.fromkeys(CONTROLLED, TOO_FEW_HELD_OUT) | evidence.gaps
        return
    _attack_everyone(evidence, comparison, members, held_out)
    _attack_through_neighbours(evidence, comparison, neighbours, members[:MOST_TARGETS], held_out[:MOST_TARGETS])


def add_membership(evidence: Evidence, membership: Membership) -> None:
    held_out = len(membership.held_out.synthetic)
    if held_out < ENOUGH_HELD_OUT:
        evidence.attack("near_copies", membership.near_copies)
    if held_out < FEWEST_PEOPLE:
        evidence.gaps["membership"] = TOO_FEW_HELD_OUT
    else:
        evidence.attack("membership", membership.accusation)
        evidence.attack("membership_ranking", membership.ranking)


def _attack_everyone(evidence: Evidence, comparison: Comparison, members: Sample, held_out: Sample) -> None:
    people, synthetic, roles = members + held_out, comparison.synthetic, comparison.roles
    for name, hits in (
        ("exact_copies", disclosure.copied(people.values, synthetic.values)),
        ("binned_copies", disclosure.copied(people.codes, synthetic.codes)),
        ("singling_out", disclosure.singled_out(people, synthetic)),
    ):
        evidence.attack(name, compared, *np.split(hits, [len(members)]))
    for secret in roles.secrets if roles.keys else ():
        right = [disclosure.attributed(rows, synthetic, roles.keys, secret) for rows in (members, held_out)]
        evidence.attack(f"tcap:{comparison.variables[secret].name}", compared, *right)


def _attack_through_neighbours(
    evidence: Evidence, comparison: Comparison, neighbours: Neighbours, members: Sample, held_out: Sample
) -> None:
    people = members + held_out
    with evidence.measuring("linkability"):
        hits = disclosure.linked(comparison, neighbours, people)
        evidence.attack("linkability", compared, *np.split(hits, [len(members)]))
    with evidence.measuring("inference"):
        for secret, hits in zip(
            comparison.roles.secrets, disclosure.inferred(comparison, neighbours, people), strict=True
        ):
            evidence.attack(f"inference:{comparison.variables[secret].name}", compared, *np.split(hits, [len(members)]))
