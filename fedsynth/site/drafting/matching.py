"""Columns and labels that the sites spell differently."""

import difflib
import re
import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np

from fedsynth.site.drafting.tally import Tally
from fedsynth.study.columns import MANY_ROWS, IdColumn
from fedsynth.study.names import column_by_name, words
from fedsynth.tables.categories import loose_form
from fedsynth.tables.kinds import Kind
from fedsynth.tables.numbers import parse_numbers

SAME_COLUMN = [
    "age alter edad eta leeftijd wiek",
    "sex gender geschlecht sexe sexo sesso geslacht plec",
    "weight wt gewicht poids peso",
    "height ht groesse grosse taille altura",
    "smoker smoking raucher fumeur fumador",
    "diagnosis diagnose diagnostic dx",
    "admitted admission aufnahme aufnahmedatum",
    "discharged discharge entlassung entlassdatum entlassungsdatum",
    "birth born dob birthdate geburtsdatum",
    "ward station",
    "systolic sbp systolisch",
    "diastolic dbp diastolisch",
]
# Words of a name that say how a thing is measured, not what it is.
FILLERS = {"years", "yrs", "kg", "lb", "lbs", "cm", "mmhg", "mg", "dl", "mmol", "patient", "date", "of", "in", "bp"}
SAME_LABEL = [
    ["female f w woman weiblich frau femme feminin mujer femenino", "male m man mannlich mann homme masculin hombre"],
    ["no n false f 0 nein non nee nie", "yes y true t 1 ja j oui si tak"],
    ["negative neg negativ", "positive pos positiv"],
]
MOST_COMPARED_LABELS = 200
# Sites whose medians differ by this factor may use different units.
OTHER_UNIT = 1.8


def _plain_words(text: str) -> list[str]:
    return words(re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))).split()


def _spelled_alike(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    """Short words and digits carry the meaning, as in HDL and LDL or stage I and II, so they must agree."""
    return "".join(ours) == "".join(theirs) or (
        len(ours) == len(theirs)
        and all(
            a == b or ((a + b).isalpha() and len(a + b) > 10 and difflib.SequenceMatcher(None, a, b).ratio() > 0.88)
            for a, b in zip(ours, theirs, strict=True)
        )
    )


def _same_name(one: str, other: str) -> bool:
    if _spelled_alike(_plain_words(one), _plain_words(other)):
        return True
    if isinstance(column_by_name(one), IdColumn) and isinstance(column_by_name(other), IdColumn):
        return all(words(name).startswith("pat") for name in (one, other))
    ours, theirs = ([word for word in _plain_words(name) if word not in FILLERS] for name in (one, other))
    if len(ours) == len(theirs) == 1:
        short, long = sorted(ours + theirs, key=len)
        if any({short, long} <= set(group.split()) for group in SAME_COLUMN):
            return True
        if len(short) >= 4 and long.isalpha() and long.startswith(short):
            return True
    return bool(ours) and _spelled_alike(ours, theirs)


def renames(extra: Sequence[str], lacking: Sequence[str]) -> dict[str, str]:
    """A site's own column names, to those that it lacks, where exactly one fits."""
    pairs = [(one, other) for one in extra for other in lacking if _same_name(one, other)]
    ones, others = [one for one, _ in pairs], [other for _, other in pairs]
    return {one: other for one, other in pairs if ones.count(one) == others.count(other) == 1}


def _quartiles(tally: Tally) -> list[float] | None:
    if tally.filled.total < MANY_ROWS or tally.share(Kind.INTEGER, Kind.DECIMAL) < 0.9:
        return None
    values = parse_numbers(tally.texts)
    known = ~np.isnan(values)
    return list(np.quantile(values[known], [0.25, 0.5, 0.75], weights=tally.counts[known], method="inverted_cdf"))


def holds_alike(one: Tally, other: Tally) -> bool:
    """Too weak to rename on, but worth a reviewer's look."""
    if (ours := _quartiles(one)) and (theirs := _quartiles(other)):
        return bool(np.abs(np.subtract(ours, theirs)).max() < (ours[2] - ours[0]) / 2)
    if min(one.share(Kind.DATE), other.share(Kind.DATE)) > 0.9:
        return True
    labels, others = ({label.casefold() for label in tally.common()} for tally in (one, other))
    return 2 * len(labels & others) > len(labels | others)


def in_other_units(sites: Mapping[str, Tally]) -> list[str]:
    """The sites whose values have the spread of the first site's, but another size."""
    found = [
        (site, q[1], (q[2] - q[0]) / q[1]) for site, tally in sites.items() if (q := _quartiles(tally)) and q[0] > 0
    ]
    return [
        site
        for site, median, spread in found[1:]
        if not 1 / OTHER_UNIT < median / found[0][1] < OTHER_UNIT
        and 0 < max(spread, found[0][2]) < min(1.5 * min(spread, found[0][2]), 0.5)
    ]


def recodes(sites: Mapping[str, Tally]) -> dict[str, dict[str, str]]:
    """For each site, its labels to those of an earlier site that mean the same."""
    return _by_meaning(sites) or _by_spelling(sites)


def _by_meaning(sites: Mapping[str, Tally]) -> dict[str, dict[str, str]]:
    """The words are public, so they may be drafted however few hold them."""
    for family in SAME_LABEL:
        meanings = {word: number for number, group in enumerate(family) for word in group.split()}
        chosen: dict[int, str] = {}
        found: dict[str, dict[str, str]] = {}
        for site, tally in sites.items():
            labels = tally.filled.folded()
            known = {
                label: (meanings[word], rows)
                for label, loose, rows in zip(
                    *(texts[:MOST_COMPARED_LABELS].to_pylist() for texts in (labels.texts, loose_form(labels.texts))),
                    labels.counts,
                    strict=False,
                )
                if (word := re.sub("[\u0300-\u036f]", "", loose)) in meanings
            }
            distinct = len({meaning for meaning, _ in known.values()}) == len(known)
            if not distinct or sum(rows for _, rows in known.values()) < 0.9 * labels.total:
                break
            for label, (meaning, _) in known.items():
                if chosen.setdefault(meaning, label).casefold() != label.casefold():
                    found.setdefault(site, {})[label] = chosen[meaning]
        else:
            return found
    return {}


def _by_spelling(sites: Mapping[str, Tally]) -> dict[str, dict[str, str]]:
    known: dict[str, list[str]] = {}
    found: dict[str, dict[str, str]] = {}
    for site, tally in sites.items():
        own = {label: _label_words(label) for label in tally.common()[:MOST_COMPARED_LABELS]}
        folded = {label.casefold() for label in own}
        others = {label: spelled for label, spelled in known.items() if label.casefold() not in folded}
        taken = {label.casefold() for label in known}
        for label, spelled in own.items():
            if label.casefold() in taken:
                continue
            alike = [other for other in others if _spelled_alike(spelled, others[other])]
            if len(alike) == 1:
                found.setdefault(site, {})[label] = alike[0]
            else:
                known[label] = spelled
    return found


def _label_words(label: str) -> list[str]:
    """Signs matter in a label, as in A+ and A-, or <5 and >5."""
    return [*_plain_words(label), "".join(re.findall(r"[<>=+%]|\d[.-]\d|^-|-$", label))]
