"""A column's type, told from its name and its cells at every site."""

import re
from collections.abc import Sequence

import numpy as np

from fedsynth.site.drafting.tally import Tally
from fedsynth.site.personal import personal_content
from fedsynth.study.columns import MANY_ROWS, DroppedColumn, IdColumn
from fedsynth.study.names import column_by_name, ends_like_id, words
from fedsynth.tables.cells import matches
from fedsynth.tables.kinds import Kind

COMPACT_DATE = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])$"
# Such as V57 beside 250.01.
LETTERED_CODE = r"^[A-Z]\d[\d.]*$"
STRAY_SHARE = 0.1
FEW_VALUES, FEW_WORDS = 30, 3


def type_of(name: str, sites: Sequence[Tally]) -> tuple[str, str]:
    """A `type`, with "number" for integer or decimal, and the reason if a reviewer needs one."""
    if isinstance(column_by_name(name), IdColumn):
        return "id", ""
    if isinstance(column_by_name(name), DroppedColumn):
        return "drop", "its name suggests personal details"
    pooled = Tally.pooled(sites)
    filled = pooled.filled
    if not filled.total:
        return "drop", "empty at every site"
    if pooled.share(Kind.DATE) > 1 - STRAY_SHARE:
        return "date", ""
    if _share_matching(filled, COMPACT_DATE) > 1 - STRAY_SHARE:
        return "date", "read as year, month, day"
    if content := personal_content(filled.texts, filled.counts):
        return "drop", f"seems to hold {content}"
    if _is_an_id(name, [site.filled for site in sites], filled):
        return "id", "nearly every row has its own"
    return ("number", "") if _is_numbers(name, sites, pooled) else _of_text(pooled)


def _share_matching(tally: Tally, pattern: str) -> float:
    return float(tally.counts[matches(tally.texts, pattern)].sum() / tally.total)


def _is_an_id(name: str, sites: Sequence[Tally], pooled: Tally) -> bool:
    if pooled.total < MANY_ROWS or sum(len(site.texts) for site in sites) < 0.99 * pooled.total:
        return False
    named = ends_like_id(name) or re.fullmatch(r"column 1|unnamed 0|index|row", words(name))
    digits = len(pooled.texts[0].as_py())
    serial = r"^\d+$" if named else rf"^\d{{{min(max(digits, 7), 99)}}}$"
    return _share_matching(pooled, rf"{serial}|^[A-Za-z]+[\w-]*\d[\w-]*$|^[0-9a-f-]{{32,}}$") > 1 - STRAY_SHARE


def _is_numbers(name: str, sites: Sequence[Tally], pooled: Tally) -> bool:
    filled = pooled.filled
    numbers = np.isin(pooled.kinds, (Kind.INTEGER, Kind.DECIMAL)).sum()
    if _share_matching(filled, r"^0\d+$") > 0.01:
        return False
    if numbers > FEW_VALUES and len(filled.texts) - numbers <= FEW_WORDS:
        return True  # The words stand for "not asked" or the like.
    if numbers <= FEW_VALUES and (ends_like_id(name) or any(site.share(Kind.TEXT) > 0.5 for site in sites)):
        return False
    codes = matches(filled.texts, LETTERED_CODE).sum() > FEW_WORDS
    return not codes and pooled.share(Kind.INTEGER, Kind.DECIMAL) > 1 - STRAY_SHARE


def _of_text(pooled: Tally) -> tuple[str, str]:
    labels = pooled.filled.folded()
    shared = labels.counts[labels.counts >= MANY_ROWS].sum()
    repeating = 3 * len(labels.texts) <= labels.total or labels.total < MANY_ROWS
    if 2 * shared >= labels.total or (repeating and (shared or 2 * labels.total >= pooled.total)):
        return "category", ""
    return "drop", f"most of its texts are held by fewer than {MANY_ROWS}"
