"""YAML files that people write, read into records with errors that people can act on."""

import difflib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from fedsynth.errors import Refusal
from fedsynth.study.record import Record

R = TypeVar("R", bound=Record)


def read_yaml(path: Path) -> dict[str, Any]:
    """Every scalar stays text until its field gives it a type, so `no` and `007` remain labels."""
    try:
        content = YAML(typ="base", pure=True).load(path.read_bytes())
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        raise Refusal(f"{path}{where} is not valid YAML: {getattr(error, 'problem', error)}.") from None
    if not isinstance(content, dict | None):
        raise Refusal(f"{path} must hold `key: value` lines.")
    return {key: value for key, value in (content or {}).items() if value != ""}


def validated(record: type[R], content: dict[str, Any], source: str) -> R:
    try:
        return record.model_validate(content)
    except ValidationError as error:
        lines = (f"{source}: {_in_words(problem, record)}" for problem in error.errors())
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
            return f'{".".join(path)} has the type "{context["tag"]}". Use one of {context["expected_tags"]}.'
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
        case "string_pattern_mismatch":
            return f'the name "{key}"{under} may hold only letters, digits, spaces, "_", "." and "-".'
    given = f", not {problem['input']!r}" if isinstance(problem["input"], str | int | float) else ""
    return f"{'.'.join(path)} {problem['msg'].removeprefix('Input ')}{given}."


def _known_keys(record: type[Record]) -> set[str]:
    schema = record.model_json_schema()
    return {key for part in [schema, *schema.get("$defs", {}).values()] for key in part.get("properties", ())}
