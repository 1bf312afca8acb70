"""Columns that hold names, e-mail addresses or free text, told by their cells."""

import re
from functools import cache
from importlib import import_module

import numpy as np

from fedsynth.arrays import Integers
from fedsynth.tables.cells import Texts, is_placeholder, matches

NAMES, ADDRESSES, FREE_TEXT = "names", "e-mail addresses", "free text"
EMAIL = r"[^@\s]+@[^@\s]+\.\w\w"
LIKE_A_NAME = r"^[^\d\s]+( [^\d\s]+){0,4}$"
SEVERAL_WORDS = r"[^\d\s]{2}.* .*[^\d\s]{2}"
LOCALES = "cs_CZ da_DK de_CH de_DE en_GB en_IN en_US es_ES fi_FI fr_FR it_IT nl_NL no_NO pl_PL pt_BR ru_RU sv_SE tr_TR"
# A few labels, such as White and Black, may be names by chance; many are not.
FEWEST_NAMES, COMMONEST = 8, 100
FEWEST_TEXTS = 20


def personal_content(texts: Texts, counts: Integers) -> str | None:
    """What a column holds, given its distinct texts and their rows, if that is personal details."""
    commonest = np.argsort(-counts, kind="stable")[:COMMONEST]
    sample = texts.take(commonest)
    sample = sample.filter(~is_placeholder(sample))
    if 2 * matches(sample, EMAIL).sum() > len(sample):
        return ADDRESSES
    candidates = sample.filter(matches(sample, LIKE_A_NAME)).to_pylist()
    if len(candidates) >= FEWEST_NAMES and sum(map(_is_a_name, candidates)) >= max(FEWEST_NAMES, len(sample) / 2):
        return NAMES
    if len(sample) >= FEWEST_TEXTS and 2 * matches(sample, SEVERAL_WORDS).sum() > len(sample):
        filled = counts[~is_placeholder(texts)]
        return FREE_TEXT if 2 * len(filled) > filled.sum() else None
    return None


def _is_a_name(text: str) -> bool:
    given, family = _known_names()
    words = re.findall(r"[^\W\d]{3,}", text.casefold())
    known = sum(word in given or word in family for word in words)
    return bool(words) and (known == len(words) or (2 * known >= len(words) and not given.isdisjoint(words)))


@cache
def _known_names() -> tuple[set[str], set[str]]:
    """Faker's lists of common given names and family names."""
    providers = [import_module(f"faker.providers.person.{locale}").Provider for locale in LOCALES.split()]
    given, family = (
        {name.casefold() for provider in providers for name in getattr(provider, kind)}
        for kind in ("first_names", "last_names")
    )
    return given, family
