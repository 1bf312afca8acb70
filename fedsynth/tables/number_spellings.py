"""Numbers as files spell them: decimal commas, and marks between thousands."""

from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedsynth.arrays import Flags
from fedsynth.errors import CheckFailed
from fedsynth.study.sites import DecimalMark
from fedsynth.tables.cells import Texts, matches, replaced

GAPS = " '\u2019"
OTHER_MARK: dict[DecimalMark, DecimalMark] = {".": ",", ",": "."}
EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


def _is_number(texts: Texts, mark: DecimalMark) -> Flags:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{OTHER_MARK[mark]}{GAPS}]\d{{3}})+)"
    return matches(texts, rf"^[+-]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$")


def _in_ascii(texts: Texts) -> Texts:
    """No-break spaces, full-width digits and the typographer's minus."""
    return pc.replace_substring(pc.utf8_normalize(texts, "NFKD"), "\u2212", "-")


def decimal_mark(samples: Mapping[str, Texts], typed: Collection[str], separator: str | None, file: str) -> DecimalMark:
    """The mark that the columns of numbers show. The points of `typed` columns are not the file's spelling."""
    shown: dict[DecimalMark, str] = {}
    doubtful = []
    for name, sample in samples.items():
        texts = _in_ascii(sample)
        point, comma = _is_number(texts, "."), _is_number(texts, ",")
        if 2 * (point | comma).sum() <= len(texts):
            continue
        only: dict[DecimalMark, Flags] = {".": point & ~comma, ",": comma & ~point}
        if name in typed:
            only["."] &= matches(texts, ",")
        mark = max(only, key=lambda mark: only[mark].sum())
        if only[mark].any():
            shown.setdefault(mark, f'{texts.filter(only[mark])[0]} in "{name}"')
        either = matches(texts, EITHER) & (matches(texts, ",") | (separator != "," and name not in typed))
        doubtful += [f'{text} in "{name}"' for text in texts.filter(either)[:1]]
    if len(shown) == 2 or (doubtful and not shown):
        doubt = " and ".join(shown.values()) or f"{doubtful[0]}, which may be thousands or a fraction"
        raise CheckFailed(
            [f'{file} has {doubt}. Name its decimal mark under the site: `decimal: "."` or `decimal: ","`.']
        )
    return next(iter(shown), ".")


def as_plain_numbers(texts: Texts, mark: DecimalMark) -> Texts | None:
    """A short cut past every respelling, if all texts are numbers that have no mark but `mark`."""
    nulls, offsets, content = texts.buffers()
    spelled = np.frombuffer(content or b"", np.uint8)
    if mark == ",":
        if (spelled == ord(".")).any():
            return None
        pointed = spelled + (spelled == ord(",")) * np.uint8(ord(".") - ord(","))
        texts = pa.Array.from_buffers(
            texts.type, len(texts), [nulls, offsets, pa.py_buffer(pointed)], offset=texts.offset
        )
    try:
        blank = pc.or_(pc.equal(texts, ""), pc.equal(texts, "NA"))
        numbers = texts.filter(pc.invert(blank)) if blank.true_count else texts
        # A failing cast takes its time, so the first few are tried first.
        numbers[:100].cast(pa.float64())
        numbers.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return texts


def with_plain_numbers(texts: Texts, mark: DecimalMark, typed: bool, declared: bool) -> Texts:
    """In a column `declared` as numbers, a cell that only the other mark explains is read too."""

    def plain(spelled: Texts) -> Texts:
        simple = _in_ascii(spelled)
        for tried in (mark, OTHER_MARK[mark]) if declared else (mark,):
            bare = pc.replace_substring(
                pc.replace_substring_regex(simple, f"[{OTHER_MARK[tried]}{GAPS}]", ""), ",", "."
            )
            fits = _is_number(simple, tried)
            spelled, simple = pc.if_else(fits, bare, spelled), pc.if_else(fits, "", simple)
        return spelled

    points_group = mark == "," and not typed
    return replaced(texts, matches(texts, r"[,. ']|[^ -~]" if points_group else r"[, ']|[^ -~]"), plain)
