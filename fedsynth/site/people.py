"""The unit of privacy: whose rows are whose, how many count, and who is held out."""

import numpy as np
import pyarrow as pa

from fedsynth.arrays import Flags, Integers
from fedsynth.study.columns import IdColumn
from fedsynth.study.images import SUBFOLDER
from fedsynth.study.names import ends_like_id
from fedsynth.study.study import Terms
from fedsynth.tables.categories import loose_form
from fedsynth.tables.cells import Cells, cells_of, is_placeholder, matches, merged, per_row, rewritten, text_counts

NOBODY = -1
SERIAL_CODE = r"^[A-Za-z]+[-_]?[0-9]{4,}$"


def person_of_each_row(table: pa.Table, person: str | None) -> Integers:
    """A number for each person, and NOBODY where the id is missing."""
    if person is None:
        return np.arange(table.num_rows)
    ids = merged(rewritten(cells_of(table, person), loose_form))
    return np.where(per_row(ids, is_placeholder), NOBODY, ids.indices.to_numpy().astype(int))


def within_cap(people: Integers, most_rows: int) -> Flags:
    """Keep a random `most_rows` of each person's rows. A row of nobody's cannot be bounded, so it goes."""
    kept = np.asarray(people != NOBODY)
    if np.bincount(people[kept]).max(initial=0) > most_rows:
        order = np.lexsort((np.random.default_rng().random(len(people)), people))
        rank = np.arange(len(people)) - np.searchsorted(people[order], people[order])
        kept[order[rank >= most_rows]] = False
    return kept


def held_out(people: Integers, probability: float) -> Flags:
    """One secret coin for each person."""
    return np.asarray(np.random.default_rng().random(people.max() + 2)[people] < probability)


def repeating_ids(table: pa.Table, terms: Terms) -> list[str]:
    """Columns that suggest several rows for one person, when the study names no unit."""
    if terms.privacy.person or terms.privacy.unit:
        return []
    declared = [SUBFOLDER] if terms.images else [n for n, c in terms.columns.items() if isinstance(c, IdColumn)]
    return [name for name in table.column_names if repeats_like_an_id(name, cells_of(table, name), name in declared)]


def repeats_like_an_id(name: str, cells: Cells, declared: bool) -> bool:
    if not (declared or ends_like_id(name) or matches(cells.dictionary[:100], SERIAL_CODE).any()):
        return False
    texts, counts = text_counts(cells)
    filled = ~is_placeholder(texts)
    if counts[filled].max(initial=0) < 2:
        return False
    many_values = filled.sum() >= max(30, counts[filled].sum() / 20)
    serial = many_values and matches(texts, SERIAL_CODE)[filled].all()
    return bool(declared or serial or (many_values and ends_like_id(name)))
