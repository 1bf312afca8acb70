"""YAML files that people write, read into records with errors that people can act on."""

import difflib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent, Event, ScalarEvent

from fedsynth.errors import Refusal, printable
from fedsynth.study.notations import NOTATIONS
from fedsynth.study.record import Record
from fedsynth.study.sites import NAME_RULES

R = TypeVar("R", bound=Record)

MOST_BYTES, MOST_VALUES, MOST_LEVELS = 2_000_000, 1_000_000, 20
MOST_PROBLEMS = 20


def read_yaml(path: Path) -> dict[str, Any]:
    """Every scalar stays text until its field gives it a type, so `no` and `007` remain labels."""
    try:
        with path.open("rb") as file:
            text = file.read(MOST_BYTES + 1)
        if len(text) > MOST_BYTES:
            raise Refusal(f"{path} is over {MOST_BYTES // 10**6} MB, which no settings need. Check the path.")
        _require_modest(YAML(typ="base", pure=True).parse(text), path)
        content = YAML(typ="base", pure=True).load(text)
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    # The parser lets the other errors through, for a bad escape, key or directive.
    except (YAMLError, ValueError, OverflowError, TypeError, AssertionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        raise Refusal(f"{path}{where} is not valid YAML: {printable(str(getattr(error, 'problem', error)))}.") from None
    if not isinstance(content, dict | None):
        raise Refusal(f"{path} must hold `key: value` lines.")
    return {key: value for key, value in (content or {}).items() if value != ""}


def _require_modest(events: Iterable[Event], path: Path) -> None:
    """Counts what aliases stand for, since a few lines of them can stand for billions of values."""
    values = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in events:
        if isinstance(event, AliasEvent):
            values += sizes.get(event.anchor, 0)
        elif isinstance(event, ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // 10
            values += sizes[event.anchor]
        elif isinstance(event, CollectionStartEvent):
            opened.append((event.anchor, values))
            values, sizes[event.anchor] = values + 1, MOST_VALUES  # Until it ends, an alias would be endless.
        elif isinstance(event, CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        if len(opened) > MOST_LEVELS:
            raise Refusal(f"{path} is nested over {MOST_LEVELS} levels deep. Check its brackets and indents.")
        if values > MOST_VALUES:
            raise Refusal(f"With its aliases written out, {path} has over {MOST_VALUES:,} values. Use fewer.")


def validated(record: type[R], content: dict[str, Any], source: str) -> R:
    try:
        return record.model_validate(content)
    except ValidationError as error:
        lines = [printable(f"{source}: {_in_words(problem, record)}") for problem in error.errors()[:MOST_PROBLEMS]]
        if error.error_count() > MOST_PROBLEMS:
            lines.append(f"{source} has {error.error_count() - MOST_PROBLEMS:,} more problems.")
        raise Refusal("\n".join(lines)) from None


def _in_words(problem: ErrorDetails, record: type[Record]) -> str:
    path = [str(step) for step in problem["loc"] if step != "[key]"]
    if path[:1] in (["columns"], ["rules"]):
        del path[2:3]  # Pydantic puts the column's type, or the rule's kind, here.
    *parents, key = path or [""]
    under = f" under {'.'.join(parents)}" if parents else ""
    match problem["type"]:
        case "extra_forbidden":
            similar = difflib.get_close_matches(key, _known_keys(record) - {key}, n=1)
            remedy = f'Did you mean "{similar[0]}"?' if similar else "Remove it."
            if parents[:1] == ["columns"] and key in _known_keys(record):
                remedy = "Give the column a `type` that takes it, or remove it."
            return f'unknown key "{key}"{under}. {remedy}'
        case "missing" if key.isdigit():
            return f"{'.'.join(parents)} should be a pair, such as [a, b]."
        case "missing":
            return f'"{key}" is missing{under}. Add it.'
        case "union_tag_invalid":
            context = problem["ctx"]
            types = context["expected_tags"].replace("'notated'", ", ".join(map(repr, NOTATIONS)))
            return f'{".".join(path)} has the type "{context["tag"]}". Use one of {types}.'
        case "value_error":
            return f"{'.'.join(path)}: {problem['ctx']['error']}.".removeprefix(": ")
        case "too_long":
            return f"{'.'.join(path)} may have {problem['ctx']['max_length']:,} entries at most."
        case "unknown_rule":
            return f"{'.'.join(path)}: {problem['msg']}."
        case "model_type" | "dict_type":
            return f"{'.'.join(path)} should hold `key: value` entries."
        case "tuple_type":
            return f"{'.'.join(path)} should be a list, such as [a, b]."
        case "string_pattern_mismatch" if rule := NAME_RULES.get(problem["ctx"]["pattern"]):
            return f'the site\'s name "{problem["input"]}" may hold only {rule}, and begins with a letter or digit.'
    given = f", not {problem['input']!r}" if isinstance(problem["input"], str | int | float) else ""
    return f"{'.'.join(path)} {problem['msg'].removeprefix('Input ')}{given}."


@cache
def _known_keys(record: type[Record]) -> set[str]:
    schema = record.model_json_schema()
    return {key for part in [schema, *schema.get("$defs", {}).values()] for key in part.get("properties", ())}
