"""A site's own names, codes, spellings and units, turned into the study's.

The decimal mark and the date order are settled once for the file. After that, what a cell becomes
depends on that cell and on the study alone.
"""

import datetime
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedsynth.errors import CheckFailed, quoted
from fedsynth.study.columns import Bounded, CategoryColumn, Column, DateColumn, QuantityColumn, UnknownColumn
from fedsynth.study.names import column_by_name, respelled
from fedsynth.study.sites import Conversion, DateOrder, DecimalMark, SiteSettings
from fedsynth.tables.categories import find_labels
from fedsynth.tables.cells import (
    Texts,
    as_texts,
    blank_cells,
    cells_of,
    has_only_digits_and_signs,
    is_placeholder,
    matches,
    replaced,
    rewritten,
)
from fedsynth.tables.date_spellings import date_order, with_iso_dates
from fedsynth.tables.number_spellings import as_plain_numbers, decimal_mark, with_plain_numbers
from fedsynth.tables.numbers import parse_numbers
from fedsynth.tables.sources.source import Source

T = TypeVar("T")

SAMPLED_TEXTS = 2000
CONVERTED_DECIMALS = 9


@dataclass(frozen=True)
class Format:
    decimal: DecimalMark
    dates: DateOrder | None
    typed: frozenset[str]


def renamed_header(source: Source, settings: SiteSettings) -> list[str]:
    header = respelled(source.table.column_names, settings.rename)
    names = [settings.rename.get(name, name) for name in header]
    problems = [
        f"{settings.source} has no column {quoted(lacking)}, which `{key}` names. Correct or remove that entry."
        for key, entries, among in [
            ("rename", list(settings.rename), header),
            ("recode", list(settings.recode), names),
            ("convert", list(settings.convert), names),
        ]
        if (lacking := [name for name in respelled(entries, among) if name not in among])
    ]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        problems.append(f"`rename` gives {settings.source} the column {quoted(repeated)} twice. Rename only one.")
    if problems:
        raise CheckFailed(problems)
    return names


def harmonised(
    source: Source, settings: SiteSettings, declared: Mapping[str, Column], elsewhere: Sequence[str] = ()
) -> pa.Table:
    """Rename, then recode under the new names, then read numbers and dates, then convert units.

    Columns that a vertical study takes from `elsewhere` are blank, whatever the file has.
    """
    names = respelled(renamed_header(source, settings), declared)
    columns = {name: declared.get(name) or column_by_name(name) for name in names}
    recode, convert = _under(names, settings.recode), _under(names, settings.convert)
    table, blank = {}, blank_cells(source.table.num_rows)
    for name, in_file in zip(names, source.table.column_names, strict=True):
        # A column's own recoding comes before the missing codes.
        codes = dict.fromkeys(settings.missing, "") | recode.get(name, {})
        codes = _with_value_labels(codes, source.value_labels.get(in_file, {}), columns[name])
        cells = rewritten(cells_of(source.table, in_file), partial(_recoded, codes=codes))
        table[name] = blank if name in elsewhere else cells

    spelled = [name for name in names if isinstance(columns[name], Bounded | UnknownColumn) or name in convert]
    typed = frozenset(
        name for name, in_file in zip(names, source.table.column_names, strict=True) if in_file in source.typed
    )
    format_ = _settled({name: _sample(table[name].dictionary) for name in spelled}, typed, source.separator, settings)
    for name in spelled:
        table[name] = rewritten(table[name], partial(_canonical, format_=format_, name=name, column=columns[name]))
    for name, conversion in convert.items():
        table[name] = rewritten(table[name], partial(_converted, conversion=conversion))
    absent = [name for name in respelled([*settings.absent, *elsewhere], [*declared, *names]) if name not in table]
    return pa.table(table | dict.fromkeys(absent, blank))


def _under(names: list[str], entries: Mapping[str, T]) -> dict[str, T]:
    return dict(zip(respelled(list(entries), names), entries.values(), strict=True))


def _with_value_labels(codes: dict[str, str], labels: Mapping[str, str], column: Column) -> dict[str, str]:
    """A labelled code becomes its label, unless the study wants numbers or lists the code. Either can be recoded."""
    if not labels:
        return codes
    in_file, texts = pa.array(labels.keys()), pa.array(labels.values())
    wanted = (isinstance(column, CategoryColumn) and column.values) or ()
    listed = pc.and_(find_labels(in_file, wanted).is_valid(), find_labels(texts, wanted).is_null())
    plain = in_file if isinstance(column, QuantityColumn) else pc.if_else(listed, in_file, texts)
    results = pc.coalesce(_looked_up(in_file, codes), _looked_up(texts, codes), plain)
    return codes | dict(zip(labels, results.to_pylist(), strict=True))


def _looked_up(texts: Texts, codes: Mapping[str, str]) -> Texts:
    return pa.array(codes.values(), pa.string()).take(find_labels(texts, list(codes)))


def _recoded(texts: Texts, codes: Mapping[str, str]) -> Texts:
    return pc.coalesce(_looked_up(texts, codes), texts) if codes else texts


def _sample(texts: Texts) -> Texts:
    spread = texts.take(np.arange(0, len(texts), len(texts) // SAMPLED_TEXTS + 1))
    return spread.filter(~is_placeholder(spread))


def _settled(
    samples: Mapping[str, Texts], typed: frozenset[str], separator: str | None, settings: SiteSettings
) -> Format:
    problems, decimal, dates = [], settings.decimal, settings.dates
    try:
        decimal = decimal or decimal_mark(samples, typed, separator, settings.source)
    except CheckFailed as failure:
        problems += failure.problems
    try:
        dates = dates or date_order(samples, settings.source)
    except CheckFailed as failure:
        problems += failure.problems
    if problems or not decimal:
        raise CheckFailed(problems)
    return Format(decimal, dates, typed)


def _canonical(texts: Texts, format_: Format, name: str, column: Column) -> Texts:
    is_date, is_unknown = isinstance(column, DateColumn), isinstance(column, UnknownColumn)

    may_be_dates = is_date or (is_unknown and format_.dates is not None)
    if format_.decimal == "." and not may_be_dates and has_only_digits_and_signs(texts):
        return texts
    if not is_date and (numbers := as_plain_numbers(texts, format_.decimal)) is not None:
        return numbers

    def respell(odd: Texts) -> Texts:
        if may_be_dates:
            last = (isinstance(column, DateColumn) and column.max) or datetime.date.today() + datetime.timedelta(366)
            odd = with_iso_dates(odd, format_.dates, last.year, declared=is_date)
        return (
            odd if is_date else with_plain_numbers(odd, format_.decimal, name in format_.typed, declared=not is_unknown)
        )

    # One quick pass spares the others on the columns with most texts.
    plain = r"^-?\d*\.?\d*$" if format_.decimal == "." else r"^-?\d*$"
    return respell(texts) if is_date else replaced(texts, ~matches(texts, plain), respell)


def _converted(texts: Texts, conversion: Conversion) -> Texts:
    values = parse_numbers(texts) * conversion.scale + conversion.offset
    return pc.if_else(np.isnan(values), texts, as_texts(pa.array(values.round(CONVERTED_DECIMALS))))
