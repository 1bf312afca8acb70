"""One data holder judges any synthetic table, outside a run."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedsynth.errors import Refusal, quoted
from fedsynth.evaluation.comparison import Comparison
from fedsynth.evaluation.disclosure import copied, twinned
from fedsynth.evaluation.evidence import Evidence, evidence_of
from fedsynth.evaluation.variables import Variable, date_variable, label_variable, number_variable
from fedsynth.site.drafting.tally import Tally
from fedsynth.site.drafting.types import type_of
from fedsynth.site.people import person_of_each_row, repeating_ids, within_cap
from fedsynth.study.study import Evaluation, Terms
from fedsynth.tables.categories import loose_form
from fedsynth.tables.cells import cells_of, text_counts
from fedsynth.tables.dates import parse_dates
from fedsynth.tables.numbers import parse_numbers
from fedsynth.tables.reading import read_table

FEWEST_IDENTIFIERS = 20
# The share of held-out rows that may equal a real one, beyond the share of real rows that do, and chance.
MOST_OVERLAP = 0.25


@dataclass(frozen=True)
class Files:
    real: Path
    synthetic: Path
    holdout: Path | None


def evaluate_files(files: Files, settings: Evaluation, person: str | None) -> Evidence:
    real, synthetic = read_table(files.real), read_table(files.synthetic)
    held_out = read_table(files.holdout) if files.holdout else real.slice(0, 0)
    if lacking := [name for name in real.column_names if name not in held_out.column_names]:
        raise Refusal(f"The held-out file has no column {quoted(lacking)}. Give it the columns of {files.real.name}.")
    if person and person not in real.column_names:
        raise Refusal(f'{files.real.name} has no column "{person}". Use one of {quoted(real.column_names, most=30)}.')
    person = person or next(iter(repeating_ids(real, Terms())), None)

    shared = [name for name in real.column_names if name in synthetic.column_names]
    tables = [table for table in (real, held_out, synthetic) if table.num_rows]
    variables = (_variable(name, tables, name in settings.named) for name in shared if name != person)
    compared = [variable for variable in variables if variable]
    names = [variable.name for variable in compared]
    identifying = [name for name in shared if name not in names]
    if not compared:
        raise Refusal(f"{files.real.name} and {files.synthetic.name} share no column but ids. Give them one header.")
    if unknown := [name for name in settings.named if name not in names]:
        raise Refusal(f"{quoted(unknown)} is not a column of both tables. Use one of {quoted(names, most=30)}.")

    marked = [within_cap(person_of_each_row(table, person), 1) for table in (real, held_out) if table.num_rows]
    comparison = Comparison.of(compared, settings, (real, held_out, synthetic), marked)
    seen, unseen = comparison.real.values, comparison.held_out.values
    if len(unseen) and copied(unseen, seen).mean() > twinned(seen) + MOST_OVERLAP + len(unseen) ** -0.5:
        raise Refusal(
            f"Many held-out rows are also in {files.real.name}, which would hide a leak. Take them out there."
        )
    evidence = evidence_of(comparison)
    people = int(marked[0].sum())
    evidence.identifiers = {name: _share_repeated(name, real, synthetic, people) for name in identifying}
    notes = {
        "Not compared, because they are empty or look like ids, names or free text: {}.": identifying,
        "Not in the synthetic table: {}.": [name for name in real.column_names if name not in shared],
        "Not in the real table: {}.": [name for name in synthetic.column_names if name not in shared],
        "The attacks use one row for each {}.": [person] if person else [],
    }
    evidence.notes = [note.format(quoted(columns, most=30)) for note, columns in notes.items() if columns]
    return evidence


def _variable(name: str, tables: list[pa.Table], wanted: bool) -> Variable | None:
    """Typed from the real table, as `init` would draft it."""
    columns = [cells_of(table, name) for table in tables]
    kind, _ = type_of(name, [Tally.of(columns[0])])
    if kind in ("number", "date"):
        is_iso = not np.isnan(parse_dates(columns[0].dictionary)).all()  # A date may be a number of eight digits.
        return date_variable(name) if kind == "date" and is_iso else number_variable(name)
    return label_variable(name, columns) if kind == "category" or wanted else None


def _share_repeated(name: str, real: pa.Table, synthetic: pa.Table, people: int) -> float:
    """The share of identifying texts that both tables hold. Serial numbers and first names would meet by chance."""
    ours, theirs = (pc.unique(loose_form(text_counts(cells_of(table, name))[0])) for table in (real, synthetic))
    found = pc.sum(pc.is_in(ours.filter(np.isnan(parse_numbers(ours))), theirs)).as_py() or 0
    return found / min(len(ours), len(theirs)) if found >= FEWEST_IDENTIFIERS and 2 * len(ours) > people else 0.0
