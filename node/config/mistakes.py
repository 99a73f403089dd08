"""Pydantic's errors, in the words of the TOML file."""

import dataclasses
import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

MOST_SHOWN = 50
# Pydantic names the member of a union that it tried, and says whether a dictionary's key is meant.
_NOT_IN_THE_FILE = re.compile(r"(literal|dict)\[.*\]|\[key\]")

Table = Mapping[str, Any]
"""A table's keys, and the type of each."""


def describe(error: ValidationError, model: type[BaseModel], document: Mapping[str, Any]) -> list[str]:
    problems = error.errors(include_input=False)
    lines = [_sentence(problem, model, document) for problem in problems[:MOST_SHOWN]]
    if len(problems) > MOST_SHOWN:
        lines.append(f"... and {len(problems) - MOST_SHOWN:,} more.")
    return lines


def _sentence(problem: Mapping[str, Any], model: type[BaseModel], document: Mapping[str, Any]) -> str:
    location, fault = problem["loc"], problem["type"]
    place, _ = _follow(location, model, document)
    if fault in ("extra_forbidden", "unexpected_keyword_argument"):
        _, tables = _follow(location[:-1], model, document)
        return f"{place} is not a setting. {_suggest(str(location[-1]), tables[0], model)}"
    if fault == "missing":
        return f"{place} is missing. Add it."
    if fault in ("union_tag_not_found", "union_tag_invalid"):
        kinds = ", ".join(f'"{_kind(table)}"' for table in _follow(location, model, document)[1])
        return f"{place} needs the key kind, with one of {kinds}."
    if fault in ("model_type", "dataclass_type", "dict_type", "model_attributes_type"):
        return f"{place} must be a table, like {{ key = value }}."
    message = problem["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message


def _follow(location: Sequence[str | int], model: type[BaseModel], value: Any) -> tuple[str, list[Table]]:
    """The place as the file spells it, with a column under its name, and the tables that may stand there."""
    place, tables = "", list(_tables(model))
    for part in location:
        if isinstance(part, int):
            value = value[part] if isinstance(value, list) and part < len(value) else None
            is_named = isinstance(value, Mapping) and "name" in value
            place += f"[{value['name']!r}]" if is_named else f"[{part}]"
        elif len(tables) > 1:
            tables = [table for table in tables if _kind(table) == part]
        elif not _NOT_IN_THE_FILE.fullmatch(part):
            value = value.get(part) if isinstance(value, Mapping) else None
            place += f".{part}" if place else part
            tables = list(_tables(tables[0].get(part))) if tables else []
    return place, tables


def _suggest(typed: str, table: Table, model: type[BaseModel]) -> str:
    """The nearest key of this table, unless another table has a much nearer one."""
    siblings = {key: key for key in table}
    # A schema's keys depend on its kind, so one of another kind would be suggested for itself.
    paths = [path for path in _paths(model) if "schema" not in path[:-1]]
    elsewhere = {path[-1]: ".".join(path) for path in paths}
    for names, cutoff in ((siblings, 0.8), (elsewhere, 0.8), (siblings, 0.6)):
        for match in difflib.get_close_matches(typed.lower(), names, n=1, cutoff=cutoff):
            return f"Did you mean {names[match]}?"
    return f"Remove it, or use one of: {', '.join(table)}."


def _kind(table: Table) -> str:
    return get_args(table["kind"])[0]


def _tables(annotation: Any) -> Iterator[Table]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield {field.alias or name: field.annotation for name, field in annotation.model_fields.items()}
    elif dataclasses.is_dataclass(annotation):
        yield {field.name: field.type for field in dataclasses.fields(annotation)}
    elif arguments := get_args(annotation):
        for argument in arguments[:1] if hasattr(annotation, "__metadata__") else arguments:
            yield from _tables(argument)


def _paths(annotation: Any, prefix: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for table in _tables(annotation):
        for key, inner in table.items():
            yield (*prefix, key)
            yield from _paths(inner, (*prefix, key))
