"""SDV's description of a table, read into declarations and written from an encoding."""

import json
from pathlib import Path
from typing import Any

from fedsynth.errors import Refusal, quoted
from fedsynth.study.notations import NOTATIONS
from fedsynth.tables.categories import CategoryCoding
from fedsynth.tables.dates import DateScale
from fedsynth.tables.encoding import Encoding, OutputColumn
from fedsynth.tables.ids import FreshIds
from fedsynth.tables.notated import NotatedScale

TYPES = {"id": "id", "numerical": "number", "datetime": "date", "categorical": "category", "boolean": "category"}


def sdv_types(path: Path) -> dict[str, str]:
    """Each column's `type`, with "number" for integer or decimal. SDV's other types are personal details."""
    try:
        metadata = json.loads(path.read_bytes())
        tables = metadata.get("tables") or {"table": metadata}
        if len(tables) > 1:
            raise Refusal(f"{path} describes the tables {quoted(tables)}. Keep only the one that the sites hold.")
        (table,) = tables.values()
        return {name: _type_of(column) for name, column in table["columns"].items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Refusal(f"{path} is not SDV metadata. Give the file that `save_to_json` wrote.") from None


def _type_of(column: dict[str, Any]) -> str:
    if column["sdtype"] == "numerical" and "Int" in column.get("computer_representation", ""):
        return "integer"
    return (TYPES | {"ordinal": "category"}).get(column["sdtype"], "category" if column.get("pii") is False else "drop")


def sdv_metadata(encoding: Encoding) -> str:
    table: dict[str, Any] = {"columns": {column.name: _description(column) for column in encoding.columns}}
    if ids := [column.name for column in encoding.columns if isinstance(column, FreshIds)]:
        table["primary_key"] = ids[0]
    return json.dumps({"METADATA_SPEC_VERSION": "V1", "tables": {"synthetic": table}, "relationships": []}, indent=2)


def _description(column: OutputColumn) -> dict[str, str]:
    if isinstance(column, FreshIds | CategoryCoding):
        return {"sdtype": "id" if isinstance(column, FreshIds) else "categorical"}
    if isinstance(column.scale, DateScale):
        return {"sdtype": "datetime", "datetime_format": "%Y-%m-%d"}
    if isinstance(column.scale, NotatedScale):
        return dict(NOTATIONS[column.scale.notation].sdv)
    return {"sdtype": "numerical"}
