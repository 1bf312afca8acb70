"""From the sites' tables to the content of a study file."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from fedsynth.errors import Refusal, quoted
from fedsynth.site.drafting import matching
from fedsynth.site.drafting.declarations import declaration
from fedsynth.site.drafting.tally import Tally
from fedsynth.site.drafting.types import type_of
from fedsynth.site.every_site import at_every_site
from fedsynth.site.people import NOBODY, person_of_each_row, repeats_like_an_id
from fedsynth.study.columns import CategoryColumn, Column, DateColumn, DecimalColumn, DroppedColumn, UnknownColumn
from fedsynth.study.names import names_a_person, respelled
from fedsynth.study.study import Study
from fedsynth.tables.cells import cells_of
from fedsynth.tables.harmonising import harmonised, renamed_header
from fedsynth.tables.kinds import Kind
from fedsynth.tables.numbers import parse_numbers
from fedsynth.tables.reading import read_source

T = TypeVar("T")

# No label is ever meant by these.
MISSING_MARKS = ("?", ".")
# Noise grows with the cap on a person's rows, so it is the lowest that keeps this share of all rows.
KEPT_ROWS = 2 / 3
READ_AS: dict[str, Column] = {
    "category": CategoryColumn(),
    "date": DateColumn(),
    "number": DecimalColumn(),
    "integer": DecimalColumn(),
    "id": DroppedColumn(),
    "drop": DroppedColumn(),
}


@dataclass
class Draft:
    """`study` has the drafted sites and privacy. Comments are found by the path of their key."""

    study: Study
    columns: dict[str, dict[str, Any]] = field(default_factory=dict)
    comments: dict[tuple[str, ...], list[str]] = field(default_factory=lambda: defaultdict(list))
    summary: list[str] = field(default_factory=list)


def drafted(study: Study, given_types: Mapping[str, str]) -> Draft:
    """What the study already says is kept."""
    drafter = _Drafter(study)
    drafter.match_columns()
    drafter.choose_types(given_types)
    drafter.find_person()
    drafter.match_codes()
    drafter.declare()
    return drafter.draft


class _Drafter:
    def __init__(self, study: Study) -> None:
        self.draft = Draft(study)
        self._sites = dict(study.sites)
        self._sources = self._at_every_site(lambda site: read_source(self._sites[site]))
        self._declared = {name: c for name, c in study.columns.items() if not isinstance(c, UnknownColumn)}
        self._names = list(study.columns)
        self._types: dict[str, str] = {}
        self._tables: dict[str, pa.Table] = {}
        self._harmonise()
        for site, source in self._sources.items():
            self.draft.comments["sites", site] += source.notes

    def match_columns(self) -> None:
        extras: dict[str, list[str]] = {}
        for site in self._sites:
            in_file = dict(zip(self._header(site), self._sources[site].table.column_names, strict=True))
            extra = [name for name in in_file if name not in self._names]
            renames = matching.renames(extra, [name for name in self._names if name not in in_file])
            self._propose(site, "rename", {in_file[theirs]: ours for theirs, ours in renames.items()})
            extras[site] = [name for name in extra if name not in renames]
            self._names += extras[site]
        self._harmonise()
        for site, extra in extras.items():
            lacking = [name for name in self._names if name not in self._tables[site].column_names]
            for name, other in ((name, other) for name in extra for other in lacking):
                if (theirs := self._tallies(other)) and matching.holds_alike(
                    self._tallies(name)[site], next(iter(theirs.values()))
                ):
                    self.draft.comments["sites", site].append(f'Is "{name}" the same as "{other}"? Then `rename` it.')

    def choose_types(self, given: Mapping[str, str]) -> None:
        given = dict(zip(respelled(list(given), self._names), given.values(), strict=True))
        if unknown := [name for name in given if name not in self._names]:
            raise Refusal(f"The SDV metadata describes {quoted(unknown)}, which no site has. Remove it there.")
        for name in self._names:
            if name not in self._declared and (tallies := self._tallies(name)):
                kind, reason = (given[name], "") if name in given else type_of(name, list(tallies.values()))
                self._types[name] = kind
                self.draft.comments["columns", name] += [reason] if reason else []

    def find_person(self) -> None:
        privacy = self.draft.study.privacy
        ids = [
            name
            for name in self._names
            if all(name in table.column_names for table in self._tables.values())
            and any(repeats_like_an_id(name, cells_of(t, name), self._is_id(name)) for t in self._tables.values())
        ]
        if ids and not (privacy.person or privacy.unit):
            person = max(ids, key=lambda name: (names_a_person(name), self._is_id(name)))
            people = (person_of_each_row(table, person) for table in self._tables.values())
            rows = np.concatenate([np.bincount(numbers[numbers != NOBODY]) for numbers in people])
            kept = {cap: np.minimum(rows, cap).sum() / rows.sum() for cap in (1, 2, 3, 5, 10, 20)}
            cap = next((cap for cap, share in kept.items() if share >= KEPT_ROWS), max(kept))
            privacy = privacy.model_copy(update={"person": person, "max_rows_per_person": cap})
            self.draft.study = self.draft.study.model_copy(update={"privacy": privacy})
            self.draft.comments["privacy",] += [
                f'"{person}" repeats. A larger `max_rows_per_person` keeps more rows, and adds noise in proportion.',
                "If one person can be at several sites, add `max_sites_per_person`.",
            ]
            self.draft.summary.append(
                f'"{person}" is taken for the person; {cap} each keeps {kept[cap]:.0%} of the rows.'
            )
        if privacy.person in self._types:
            self._types[privacy.person] = "id"

    def match_codes(self) -> None:
        for name, kind in self._types.items():
            if kind in ("number", "integer", "date"):
                self._blank_words(name)
        self._harmonise()
        for name in (name for name, kind in self._types.items() if kind == "category"):
            tallies = self._tallies(name, by_people=True)
            for site, tally in tallies.items():
                self._propose(site, "missing", tuple(m for m in MISSING_MARKS if m in tally.texts[:1000].to_pylist()))
            for site, codes in matching.recodes(tallies).items():
                self._propose(site, "recode", {name: codes})
        self._harmonise()

    def declare(self) -> None:
        draft = self.draft
        for name, kind in self._types.items():
            tallies = self._tallies(name, by_people=True) if kind not in ("id", "drop") else {}
            draft.columns[name] = declaration(kind, Tally.pooled(list(tallies.values()))) if tallies else {"type": kind}
            if kind in ("number", "integer") and (sites := matching.in_other_units(tallies)):
                draft.comments["columns", name].append(f"other units at {', '.join(sites)}? See `convert`")
            if (
                kind == "category"
                and len(tallies) == 2
                and not set.intersection(*(set(t.common()) for t in tallies.values()))
            ):
                draft.comments["columns", name].append("the sites share no label; see `recode`")
            for site in self._sites if tallies else ():
                if site not in tallies:
                    self._propose(site, "absent", (name,))
                    draft.columns[name].pop("required", None)
        draft.columns = {name: draft.columns.get(name, {}) for name in self._names}
        draft.study = draft.study.model_copy(update={"sites": self._sites, "reviewed": False})
        for kind, what in (("id", "Given fresh ids"), ("drop", "Left out")):
            if names := [name for name in self._types if self._types[name] == kind]:
                draft.summary.append(f"{what}: {quoted(names, most=30)}.")
        proposals = Counter(path[2] for path in draft.comments if len(path) == 3)
        draft.summary += [
            f"Proposed `{key}` at {count} of {len(self._sites)} sites." for key, count in proposals.items()
        ]

    def _blank_words(self, name: str) -> None:
        """Among numbers, a common word is taken to mean missing. So is a labelled code, unless it ends a scale."""
        for site, tally in self._tallies(name, by_people=True).items():
            source = self._sources[site]
            in_file = dict(zip(self._header(site), source.table.column_names, strict=True)).get(name, name)
            words = [word for word in tally.where(tally.kinds == Kind.TEXT).common() if not any(map(str.isdigit, word))]
            labelled = pa.array(source.value_labels.get(in_file, {}).keys(), pa.string())
            apart = ~np.isin(parse_numbers(labelled)[:, None] + [-1, 1], parse_numbers(tally.texts)).any(1)
            if codes := labelled.filter(apart).to_pylist() if len(labelled) else words:
                self._propose(site, "recode", {name: dict.fromkeys(codes, "")})

    def _propose(self, site: str, key: str, entries: Any) -> None:
        had = getattr(self._sites[site], key)
        merged = (*dict.fromkeys((*had, *entries)),) if isinstance(had, tuple) else entries | had
        if merged != had:
            self._sites[site] = self._sites[site].model_copy(update={key: merged})
            self.draft.comments["sites", site, key] = ["proposed"]

    def _is_id(self, name: str) -> bool:
        return self._types.get(name, self.draft.study.column(name).type) == "id"

    def _header(self, site: str) -> list[str]:
        return respelled(renamed_header(self._sources[site], self._sites[site]), self._names)

    def _harmonise(self) -> None:
        study = self.draft.study
        columns = {
            name: READ_AS[self._types[name]] if name in self._types else study.column(name) for name in self._names
        }
        self._tables = self._at_every_site(lambda site: harmonised(self._sources[site], self._sites[site], columns))
        self._people: dict[str, Any] = {}

    def _tallies(self, name: str, by_people: bool = False) -> dict[str, Tally]:
        person = self.draft.study.privacy.person
        if by_people and person and not self._people:
            self._people = {
                s: person_of_each_row(t, person) for s, t in self._tables.items() if person in t.column_names
            }
        return {
            site: Tally.of(cells_of(table, name), self._people.get(site) if by_people else None)
            for site, table in self._tables.items()
            if name in table.column_names
        }

    def _at_every_site(self, act: Callable[[str], T]) -> dict[str, T]:
        return at_every_site({site: site for site in self._sites}, act)
