"""The data holder's own look at a table, before anything is spent. It alone may stop on a cell."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from fedsynth.arrays import Flags
from fedsynth.errors import quoted
from fedsynth.privacy.accounting import Allowance
from fedsynth.privacy.thresholds import Threshold
from fedsynth.site.people import NOBODY, person_of_each_row, repeating_ids, within_cap
from fedsynth.site.personal import FREE_TEXT, personal_content
from fedsynth.site.validation import Finding, validate
from fedsynth.study.columns import MANY_ROWS, MAX_LABELS, CategoryColumn, UnknownColumn
from fedsynth.study.rules import AtLeast, Rule
from fedsynth.study.study import Terms
from fedsynth.tables.cells import cells_of, has_only_digits_and_signs, is_placeholder, per_row, text_counts
from fedsynth.tables.combinations import Combinations, declared_codings
from fedsynth.tables.gaps import declared_scale, gaps_in


@dataclass
class CheckResult:
    """Problems stop the run; notes tell what will be changed."""

    findings: list[Finding]
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def check_table(table: pa.Table, terms: Terms) -> CheckResult:
    """Columns that the table lacks are passed over: agreeing on the headers reports them."""
    columns = {name: column for name, column in terms.modelled.items() if name in table.column_names}
    result = CheckResult(validate(table, columns))
    _report_findings(result)
    for name, column in columns.items():
        if isinstance(column, UnknownColumn):
            _check_personal(table, name, terms, result)
        elif isinstance(column, CategoryColumn) and not column.values:
            _check_label_count(table, name, result)
    if len(columns) == len(terms.modelled):
        _check_rules(table, terms, result)
    if repeating := repeating_ids(table, terms):
        result.problems.append(
            f"{quoted(repeating)} looks like an id and repeats, so one person may have several rows. In a "
            f"study file, set `privacy: {{person: {repeating[0]}}}` to protect people, or "
            "`privacy: {unit: row}` to protect single rows."
        )
    if terms.privacy.person in table.column_names:
        _check_people(table, terms, result)
    return result


def _report_findings(result: CheckResult) -> None:
    changed = defaultdict(list)
    for finding in result.findings:
        if finding.stops:
            such_as = f", such as {quoted(finding.examples)}" if finding.examples else ""
            result.problems.append(
                f'{finding.failed:,} of {finding.checked:,} cells of "{finding.column}" are {finding.problem}'
                f"{such_as}. Correct the column's declaration, or the site's `recode`, `missing` or `convert`."
            )
        elif finding.failed:
            changed[finding.problem, finding.treatment].append(f'{finding.failed:,} in "{finding.column}"')
    result.notes += [
        f"Cells that are {what}: {', '.join(counts)}. They {fate}." for (what, fate), counts in changed.items()
    ]


def _check_personal(table: pa.Table, name: str, terms: Terms, result: CheckResult) -> None:
    """Discovery names a label that enough rows share, even a first name. So such a column has to stop the run."""
    if has_only_digits_and_signs(cells_of(table, name).dictionary):
        return
    texts, counts = text_counts(cells_of(table, name))
    if not (content := personal_content(texts, counts)):
        return
    allowance = Allowance.of(terms)
    lowest = Threshold.of(columns=1, rho=allowance.rho, delta=allowance.threshold_delta, privacy=terms.privacy)
    if content != FREE_TEXT and counts[~is_placeholder(texts)].max() >= max(2, lowest.passing / 3):
        result.problems.append(
            f'"{name}" seems to hold {content}, and some are common enough to come out. `fedsynth init` drafts a '
            f"study that drops it, with `{name}: drop` under `columns`. If they are labels, say `{name}: category`."
        )
    else:
        result.notes.append(f'"{name}" seems to hold {content}. It is left out, unless many rows share a text.')


def _check_label_count(table: pa.Table, name: str, result: CheckResult) -> None:
    labels = len(text_counts(cells_of(table, name))[0])
    if labels > max(MAX_LABELS, table.num_rows / 2):
        result.problems.append(
            f'"{name}" has {labels:,} different labels, and a category keeps {MAX_LABELS:,} at most. '
            "Declare it as `id` or `drop`, or list the `values` to keep and add `other: true`."
        )


def _check_rules(table: pa.Table, terms: Terms, result: CheckResult) -> None:
    for rule, broken, concerned in _broken_rules(table, terms):
        what = f"{broken.sum():,} of {concerned.sum():,} rows break the rule that {rule}"
        if broken.sum() > concerned.sum() / 2 and (broken.sum() >= MANY_ROWS or concerned.mean() > 0.5):
            result.problems.append(f"{what}. Correct the rule, or the site's `rename` or `recode`.")
        elif broken.any():
            result.notes.append(f"{what}; no synthetic row will.")


def _broken_rules(table: pa.Table, terms: Terms) -> Iterator[tuple[Rule, Flags, Flags]]:
    codings = declared_codings(terms)
    combinations = Combinations(terms.rules, codings)
    states = {name: per_row(cells_of(table, name), coding.encode) for name, coding in codings.items()}
    for rule in terms.rules:
        if isinstance(rule, AtLeast):
            gaps = gaps_in(table, rule.column, [rule.at_least], scale := declared_scale(terms, rule.column))[1]
            longest = np.inf if rule.max_gap is None else rule.max_gap * scale.steps_per_unit
            yield rule, (gaps < 0) | (gaps > longest), ~np.isnan(gaps)
        else:
            yield rule, *combinations.broken(rule, states)


def _check_people(table: pa.Table, terms: Terms, result: CheckResult) -> None:
    people, most_rows = person_of_each_row(table, terms.privacy.person), terms.privacy.max_rows_per_person
    nameless = int((people == NOBODY).sum())
    what = f'{nameless:,} of {len(people):,} rows have no "{terms.privacy.person}"'
    if nameless > len(people) / 2:
        result.problems.append(f"{what}. Fill it in, or name another column as `privacy.person`.")
    elif nameless:
        result.notes.append(f"{what}; they are left out.")
    if surplus := int((~within_cap(people, most_rows)).sum()) - nameless:
        result.notes.append(f"{surplus:,} rows are beyond `max_rows_per_person: {most_rows}`; they are left out.")
