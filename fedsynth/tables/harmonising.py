"""A site's own names and codes, turned into the study's."""

from collections.abc import Mapping
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from fedsynth.errors import CheckFailed, quoted
from fedsynth.study.sites import SiteSettings
from fedsynth.tables.categories import find_labels
from fedsynth.tables.cells import Texts, cells_of, rewritten


def harmonised(table: pa.Table, settings: SiteSettings) -> pa.Table:
    """Rename, then recode under the new names. A column's own recoding comes before the missing codes."""
    names = [settings.rename.get(name, name) for name in table.column_names]
    file = settings.data.name
    problems = [
        f"{file} has no column {quoted(absent)}, which `{key}` names. Correct or remove that entry."
        for key, absent in [
            ("rename", [name for name in settings.rename if name not in table.column_names]),
            ("recode", [name for name in settings.recode if name not in names]),
        ]
        if absent
    ]
    if repeated := {name for name in names if names.count(name) > 1}:
        problems.append(f"`rename` gives {file} the column {quoted(sorted(repeated))} twice. Rename only one.")
    if problems:
        raise CheckFailed(problems)

    table = table.rename_columns(names)
    blanks = dict.fromkeys(settings.missing, "")
    columns = [
        rewritten(cells_of(table, name), partial(_recoded, codes=blanks | settings.recode.get(name, {})))
        for name in names
    ]
    return pa.table(columns, names)


def _recoded(texts: Texts, codes: Mapping[str, str]) -> Texts:
    if not codes:
        return texts
    return pc.coalesce(pa.array(codes.values()).take(find_labels(texts, list(codes))), texts)
