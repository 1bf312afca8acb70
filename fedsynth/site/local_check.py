"""The data holder's own look at a table, before anything is spent. It alone may stop on a cell."""

from dataclasses import dataclass, field

import pyarrow as pa

from fedsynth.errors import quoted
from fedsynth.site.people import NOBODY, person_of_each_row, repeating_ids, within_cap
from fedsynth.site.validation import Finding, validate
from fedsynth.study.study import Terms


@dataclass
class CheckResult:
    """Problems stop the run; notes tell what will be changed."""

    findings: list[Finding]
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def check_table(table: pa.Table, terms: Terms) -> CheckResult:
    result = CheckResult(validate(table, terms.modelled))
    for finding in result.findings:
        examples = [text for text in finding.examples if text]
        what = f'{finding.failed:,} of {finding.checked:,} cells of "{finding.column}" are {finding.problem}'
        if finding.failed > finding.checked / 2:
            such_as = f", such as {quoted(examples)}" if examples else ""
            result.problems.append(
                f"{what}{such_as}. Correct the column's declaration, or the site's `recode` or `missing`."
            )
        elif finding.failed:
            result.notes.append(f"{what}; they {finding.treatment}.")

    if repeating := repeating_ids(table, terms):
        result.problems.append(
            f"{quoted(repeating)} looks like an id and repeats, so one person may have several rows. In a "
            f"study file, set `privacy: {{person: {repeating[0]}}}` to protect people, or "
            "`privacy: {unit: row}` to protect single rows."
        )
    if terms.privacy.person:
        _check_people(table, terms, result)
    return result


def _check_people(table: pa.Table, terms: Terms, result: CheckResult) -> None:
    people, most_rows = person_of_each_row(table, terms), terms.privacy.max_rows_per_person
    nameless = int((people == NOBODY).sum())
    what = f'{nameless:,} of {len(people):,} rows have no "{terms.privacy.person}"'
    if nameless > len(people) / 2:
        result.problems.append(f"{what}. Fill it in, or name another column as `privacy.person`.")
    elif nameless:
        result.notes.append(f"{what}; they are left out.")
    if surplus := int((~within_cap(people, most_rows)).sum()) - nameless:
        result.notes.append(f"{surplus:,} rows are beyond `max_rows_per_person: {most_rows}`; they are left out.")
