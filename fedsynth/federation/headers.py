"""The columns that a study covers, agreed from the sites' headers. Column names are public."""

import difflib
from collections import Counter
from collections.abc import Iterator, Mapping

from fedsynth.errors import quoted
from fedsynth.study.columns import Modelled
from fedsynth.study.names import respelled, words
from fedsynth.study.study import Study, Terms
from fedsynth.tables.combinations import Combinations, declared_codings


def agreed_terms(study: Study, headers: Mapping[str, list[str]]) -> tuple[Terms, list[str]]:
    """Every column of every file takes part, unless it is an id or is dropped. Also returns the problems."""
    person = [study.privacy.person] if study.privacy.person else []
    headers = _respelled_alike(headers, [*study.columns, *person])
    holders = Counter(name for header in headers.values() for name in header)
    first = next(iter(headers.values()))
    # Where the sites are split evenly over an undeclared column, the first site's header decides.
    common = [name for name, count in holders.items() if 2 * count + (name in first) > len(headers)]
    order = [*study.columns] if study.columns.keys() >= set(common) else [*common, *study.columns]
    needed = [name for name in dict.fromkeys(order) if isinstance(study.column(name), Modelled)]
    problems = [
        f"Site {site}: {problem}"
        for site in headers
        for problem in _mismatches(study, site, headers, [*dict.fromkeys(needed + person)], set(order))
    ]
    if not needed:
        problems.append("No column is left to synthesise: all are ids or dropped. Declare one under `columns`.")
    for name, setting in study.evaluation.named.items():
        if name not in needed:
            problems.append(f'`evaluation.{setting}` names "{name}", but the columns are {quoted(needed, most=30)}.')
    terms = study.terms([*dict.fromkeys([*order, *holders])])
    if Combinations(terms.rules, codings := declared_codings(terms)).options({}) is None:
        problems.append(f"No row can keep all the rules on {quoted(codings)}. Allow more pairs, or remove a rule.")
    return terms, problems


def _respelled_alike(headers: Mapping[str, list[str]], declared: list[str]) -> dict[str, list[str]]:
    """A name in other letter case is spelled as the study has it, or else as the first site does."""
    known, spelled = dict.fromkeys(declared), {}
    for site, header in headers.items():
        spelled[site] = respelled(header, known)
        known |= dict.fromkeys(spelled[site])
    return spelled


def _mismatches(
    study: Study, site: str, headers: Mapping[str, list[str]], needed: list[str], known: set[str]
) -> Iterator[str]:
    file, header = study.sites[site].source, headers[site]
    lacking = [name for name in needed if name not in header]
    extra = [name for name in header if name not in known and isinstance(study.column(name), Modelled)]
    if lacking and extra:
        spelled = {words(name): name for name in extra}
        alike = difflib.get_close_matches(words(lacking[0]), spelled, n=1, cutoff=0)[0]
        yield (
            f"{file} has no column {quoted(lacking)}. It has {quoted(extra)}: if that is another name, add "
            f"`rename: {{{spelled[alike]}: {lacking[0]}}}` under sites.{site} in a study file. "
            "`fedsynth init` drafts one."
        )
    elif lacking:
        yield (
            f"{file} has no column {quoted(lacking)}. Add it to the file or, if the site did not collect it, "
            f"add `absent: [{', '.join(lacking)}]` under sites.{site} in a study file."
        )
    elif extra:
        without = [other for other in headers if extra[0] not in headers[other]]
        yield (
            f"{file} has the column {quoted(extra)}, which is lacking at {', '.join(without)}. In a study file, add "
            f"`absent: [{extra[0]}]` under those sites, or leave it out with `{extra[0]}: drop` under `columns`."
        )
