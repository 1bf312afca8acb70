"""A draft as YAML: a line for each column and each setting of a site, with comments for the reviewer."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fedsynth.site.drafting.draft import Draft
from fedsynth.study.columns import MANY_ROWS

PREAMBLE = f"""\
# Drafted from real rows: labels that {MANY_ROWS} or more people hold, and bounds rounded outward.
# A study is public. Remove what may not be, correct what is wrong, then set `reviewed: true`.
"""
# Quoted, so that any YAML reader takes them for text.
YAML_WORDS = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
RULES = """\
# rules: # what every synthetic row must keep
#   - {column: discharged, at_least: admitted}
#   - {column: pregnancies, missing_unless: {sex: [female]}}
#   - {columns: [ward, hospital], allowed: [[A1, north], [B1, south]]}"""


def draft_text(draft: Draft, path: Path) -> str:
    return PREAMBLE + "".join(f"{line}\n" for line in _lines(draft, path))


def _lines(draft: Draft, path: Path) -> Iterator[str]:
    study, comments = draft.study, draft.comments
    content = study.model_dump(exclude_defaults=True)
    declared = content.pop("columns", {})
    yield _line("reviewed", content.pop("reviewed"))
    yield _line("name", content.pop("name", path.stem))
    yield "\nsites:"
    for site, settings in content.pop("sites").items():
        if "data" in settings:
            settings["data"] = _seen_from(path, settings["data"]).as_posix()
        yield f"  {in_one_line(site)}:"
        yield from (f"    {_comment([note])}" for note in comments["sites", site])
        yield from (f"    {_line(key, value, comments['sites', site, key])}" for key, value in settings.items())
    yield "\ncolumns:"
    for name, entry in draft.columns.items():
        given = {"type": study.column(name).type, **declared.get(name, {})}
        yield f"  {_line(name, given | entry, comments['columns', name])}"
    rules = content.pop("rules", ())
    yield "\n" + "\n".join(["rules:", *(f"  - {in_one_line(rule)}" for rule in rules)] if rules else [RULES]) + "\n"
    yield from (_comment([note]) for note in comments["privacy",])
    yield _line("privacy", {"epsilon": study.privacy.epsilon, **content.pop("privacy", {})})
    yield from (_line(key, value) for key, value in content.items())


def _seen_from(study: Path, data: Path) -> Path:
    """Relative where the two lie close, so that they can move together."""
    folder = study.resolve().parent
    return Path(os.path.relpath(data, folder)) if data.is_relative_to(folder.parent) else data


def _line(key: str, value: Any, notes: list[str] | None = None) -> str:
    return f"{in_one_line(key)}: {in_one_line(value)} {_comment(notes) if notes else ''}".rstrip()


def _comment(notes: list[str]) -> str:
    return "# " + "".join(letter if letter.isprintable() else " " for letter in "; ".join(notes))


def in_one_line(value: Any) -> str:
    match value:
        case dict():
            return "{" + ", ".join(f"{in_one_line(key)}: {in_one_line(entry)}" for key, entry in value.items()) + "}"
        case list() | tuple():
            return f"[{', '.join(map(in_one_line, value))}]"
        case str():
            plain = re.fullmatch(r"[^\W\d_][\w./-]*( [\w./-]+)*", value) and value.lower() not in YAML_WORDS
            return value if plain else re.sub(r"[^ -~]", _escaped, json.dumps(value, ensure_ascii=False))
    # Only an epsilon is written although it is None.
    return "off" if value is None else str(value).lower()


def _escaped(match: re.Match[str]) -> str:
    return match[0] if match[0].isprintable() else f"\\U{ord(match[0]):08x}"
