"""What a bundle needs to read data without fedseal or pydantic."""

import dataclasses
import json
from pathlib import Path
from typing import Any

from . import schema as kinds

_PACKAGE = Path(__file__).parent
_NOT_NEEDED_TO_PREDICT = ("draft", "split")

PORTABLE_MODULES = (
    "errors.py",
    *sorted(
        f"data/{path.name}"
        for path in _PACKAGE.glob("*.py")
        if not path.name.startswith(_NOT_NEEDED_TO_PREDICT)
    ),
)
"""Paths relative to the trainer package."""

_TYPES = {
    "table": kinds.TableSchema,
    "image": kinds.ImageSchema,
    "array": kinds.ArraySchema,
    "number": kinds.NumberColumn,
    "date": kinds.DateColumn,
    "category": kinds.CategoryColumn,
    "label": kinds.LabelColumn,
    "target": kinds.TargetColumn,
    "dropped": kinds.DroppedColumn,
}


def schema_to_json(schema: kinds.Schema) -> str:
    return json.dumps(dataclasses.asdict(schema), indent=1)


def schema_from_json(text: str) -> kinds.Schema:
    return _build(json.loads(text))


def _build(fields: dict[str, Any]) -> Any:
    for name, value in fields.items():
        if name in ("range", "target_range", "years") and value:
            fields[name] = tuple(value)
        elif name in ("ranges", "columns"):
            fields[name] = [tuple(each) if name == "ranges" else _build(each) for each in value]
    return _TYPES[fields["kind"]](**fields)
