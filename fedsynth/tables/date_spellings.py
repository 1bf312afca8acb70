"""Dates as files spell them: 31/01/2024, 1/31/24, 31 Jan 2024, January 31, 2024."""

import datetime
import re
from collections import Counter
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from fedsynth.errors import CheckFailed
from fedsynth.study.sites import DateOrder
from fedsynth.tables.cells import Texts, matches, replaced

# English, German, French, Spanish, Italian and Dutch. Three letters or more of a name stand for it.
MONTHS = [
    "january januar janvier enero gennaio januari",
    "february februar février febrero febbraio februari",
    "march märz mrz mars marzo maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio mei",
    "june juni juin junio giugno",
    "july juli juillet julio luglio",
    "august août agosto augustus",
    "september septembre septiembre settembre",
    "october oktober octobre octubre ottobre",
    "november novembre noviembre",
    "december dezember décembre diciembre dicembre",
]
TIME = r"(,? +|[T:])\d{1,2}:\d{2}.*$"
_NUMERIC = r"\d{1,2}[/-]\d{1,2}[/-]\d\d|\d\d\.\d\d\.\d\d|\d{1,2}[./-] ?\d{1,2}[./-] ?\d{4}"
_YEAR_FIRST = r"\d{4}[./]\d{1,2}[./]\d{1,2}|\d{4}-(\d-\d{1,2}|\d\d-\d)"
_DAY, _MONTH = r"\d{1,2}(st|nd|rd|th)?", "[A-Za-zäéûÄÉÛ]{3,10}"
_NAMED = rf"({_DAY}[ ./-]*{_MONTH}[ .,/-]*|{_MONTH}[ .]+{_DAY},? )(\d\d){{1,2}}"
SPELLED = f"^({_NUMERIC}|{_YEAR_FIRST}|{_NAMED})($|{TIME})"
# Columns in two orders both show theirs; a few cells against the rest are slips.
SLIPS = 0.05


def date_order(samples: Mapping[str, Texts], file: str) -> DateOrder | None:
    """The order that the columns of dates show, or None if they are all ISO dates."""
    shown: Counter[DateOrder] = Counter()
    example, spelled = None, False
    for name, texts in samples.items():
        if 2 * matches(texts, rf"{SPELLED}|^\d{{4}}-\d\d-\d\d").sum() <= len(texts):
            continue
        spelled |= bool(matches(texts, SPELLED).any())
        for text in _days(texts.filter(matches(texts, f"^({_NUMERIC})($|{TIME})"))).unique().to_pylist():
            day_first, month_first = (_iso(text, order, datetime.date.today().year) for order in ("dmy", "mdy"))
            if day_first != month_first:
                example = example or f'{text} in "{name}"'
            if bool(day_first) != bool(month_first):
                shown["dmy" if day_first else "mdy"] += 1
    if example is None:
        return "dmy" if spelled else None  # Every order reads them alike.
    if not shown or min(shown["dmy"], shown["mdy"]) > SLIPS * shown.total():
        doubt = "are in more than one order" if shown else "may have the day or the month first"
        raise CheckFailed(
            [f"The dates of {file}, such as {example}, {doubt}. Name the order under the site: `dates: dmy` or `mdy`."]
        )
    return shown.most_common()[0][0]


def with_iso_dates(texts: Texts, order: DateOrder | None, last_year: int, declared: bool) -> Texts:
    """A year of two digits is the latest up to `last_year`. In a column `declared` as dates, 20240131 is one."""

    def iso(spelled: Texts) -> Texts:
        days = _days(spelled).dictionary_encode()
        dates = pa.array([_iso(text, order or "dmy", last_year) for text in days.dictionary.to_pylist()], pa.string())
        return pc.coalesce(dates.take(days.indices), spelled)

    return replaced(texts, matches(texts, SPELLED + (rf"|^\d{{8}}($|{TIME})" if declared else "")), iso)


def _days(texts: Texts) -> Texts:
    return pc.replace_substring_regex(texts, TIME, "")


def _iso(text: str, order: DateOrder, last_year: int) -> str | None:
    numbers = [text[:4], text[4:6], text[6:]] if text.isdigit() else re.findall("[0-9]+", text)
    if len(numbers) == 2:
        word = re.sub(r"\d+(st|nd|rd|th)?|\W", "", text).lower()
        months = [number for number, names in enumerate(MONTHS, 1) if f" {word}" in f" {names}"]
        parts = {"d": numbers[0], "m": str(months[0] if len(months) == 1 else 0), "y": numbers[1]}
    else:
        # A year of four digits shows its own place.
        places = "ymd" if len(numbers[0]) == 4 else "dmy" if order == "ymd" and len(numbers[2]) == 4 else order
        parts = dict(zip(places, numbers, strict=True))
    year = int(parts["y"]) if len(parts["y"]) > 2 else last_year - (last_year - int(parts["y"])) % 100
    try:
        return datetime.date(year, int(parts["m"]), int(parts["d"])).isoformat()
    except ValueError:
        return None
