"""One data holder judges any synthetic table, outside a run."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from fedsynth.errors import Refusal, quoted
from fedsynth.evaluation.comparison import Comparison
from fedsynth.evaluation.evidence import Evidence, evidence_of
from fedsynth.evaluation.variables import Variable, inferred_variable, lone_texts
from fedsynth.site.people import person_of_each_row, repeating_ids, within_cap
from fedsynth.study.columns import Modelled
from fedsynth.study.names import column_by_name
from fedsynth.study.study import Evaluation, Terms
from fedsynth.tables.categories import loose_form
from fedsynth.tables.cells import cells_of, text_counts
from fedsynth.tables.reading import read_table

# A column in which more rows than this share have a text of their own holds ids or free text.
IDENTIFYING_SHARE = 0.5
FEWEST_IDENTIFIERS = 20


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
    others = [table for table in (held_out, synthetic) if table.num_rows]
    variables = [inferred_variable(n, cells_of(real, n), [cells_of(table, n) for table in others]) for n in shared]
    identifying = [v for v in variables if v.name not in settings.named and (v.name == person or _identifies(v, real))]
    compared = [variable for variable in variables if variable not in identifying]
    names = [variable.name for variable in compared]
    if not compared:
        raise Refusal(f"{files.real.name} and {files.synthetic.name} share no column but ids. Give them one header.")
    if unknown := [name for name in settings.named if name not in names]:
        raise Refusal(f"{quoted(unknown)} is not a column of both tables. Use one of {quoted(names, most=30)}.")

    marked = [within_cap(person_of_each_row(table, person), 1) for table in (real, held_out) if table.num_rows]
    evidence = evidence_of(Comparison.of(compared, settings, (real, held_out, synthetic), marked))
    # Two tables can both number their rows from one, so numbers are not looked for.
    evidence.identifiers = {v.name: _share_repeated(v.name, real, synthetic) for v in identifying if not v.ordered}
    notes = {
        "Not compared, because they look like ids, names or free text: {}.": [v.name for v in identifying],
        "Not in the synthetic table: {}.": [name for name in real.column_names if name not in shared],
        "Not in the real table: {}.": [name for name in synthetic.column_names if name not in shared],
        "The attacks use one row for each {}.": [person] if person else [],
    }
    evidence.notes = [note.format(quoted(columns, most=30)) for note, columns in notes.items() if columns]
    return evidence


def _identifies(variable: Variable, real: pa.Table) -> bool:
    if not isinstance(column_by_name(variable.name), Modelled):
        return True
    most = max(IDENTIFYING_SHARE * real.num_rows, FEWEST_IDENTIFIERS)
    return not variable.ordered and len(lone_texts(cells_of(real, variable.name))) > most


def _share_repeated(name: str, real: pa.Table, synthetic: pa.Table) -> float:
    """Of the synthetic table's distinct texts or the real table's, whichever are fewer."""
    ours, theirs = (pc.unique(loose_form(text_counts(cells_of(table, name))[0])) for table in (real, synthetic))
    found = pc.sum(pc.is_in(ours, theirs)).as_py()
    return found / min(len(ours), len(theirs)) if found >= FEWEST_IDENTIFIERS else 0.0
