"""Reads and writes TOML files through pydantic models, and says in plain words what is wrong with one."""

import dataclasses
import difflib
import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, ValidationInfo

from ..errors import ConfigError

MAX_BYTES = 16_000_000
_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")

Model = TypeVar("Model", bound=BaseModel)


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return (info.context or Path()) / path.expanduser()


# A path in a file is relative to that file.
FilePath = Annotated[Path, AfterValidator(_beside_the_file)]


def read_toml(path: Path, model: type[Model], remedy: str) -> Model:
    """`remedy` says where the file comes from, in case there is none."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ConfigError(
                f"{path} is larger than {MAX_BYTES:,} bytes, so it is no settings file. {remedy}"
            )
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"Can't read {path}: {error.strerror}. {remedy}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid TOML: {error}. Correct that line.") from None
    return validate(document, model, str(path), path.parent)


def validate(
    document: Mapping[str, Any], model: type[Model], source: str, folder: Path | None = None
) -> Model:
    try:
        return model.model_validate(document, context=folder)
    except ValidationError as error:
        problems = [_describe(problem, model) for problem in error.errors(include_input=False)]
        raise ConfigError("\n  ".join([f"Correct these in {source}:", *problems])) from None


def write_toml(path: Path, document: Mapping[str, Any], header: str, private: bool = False) -> None:
    import tomlkit

    write_new(path, f"# {header}\n{tomlkit.dumps(document)}", private)


def spell(value: object) -> str:
    """A value as TOML, on one line."""
    if isinstance(value, Mapping):
        pairs = [
            f"{key if _BARE_KEY.fullmatch(key) else spell(key)} = {spell(each)}"
            for key, each in value.items()
        ]
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(spell, value))}]"
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    # JSON spells strings, numbers and booleans as TOML does, but leaves DEL bare.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def write_new(path: Path, text: str, private: bool = False) -> None:
    """Never overwrites. A private file is unreadable to others from its first byte."""
    mode = 0o600 if private else 0o666
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(text)
    except OSError as error:
        raise ConfigError(f"Can't create {path}: {error.strerror}. Use another folder.") from None


def _describe(problem: Mapping[str, Any], model: type[BaseModel]) -> str:
    location = problem["loc"]
    place = ".".join(map(str, location))
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"{place} is not a setting. {_suggest(location, model)}"
    if problem["type"] == "missing":
        return f"{place} is missing. Add it."
    message = problem["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message


def _suggest(location: tuple[str | int, ...], model: type[BaseModel]) -> str:
    """The nearest key of the same table, or else of any table."""
    known = set(_keys(model, ()))
    table = tuple(part for part in location[:-1] if any(part in key for key in known))
    siblings = {key[-1]: key[-1] for key in sorted(known) if key[:-1] == table}
    anywhere = {key[-1]: ".".join(key) for key in sorted(known)}
    typed = str(location[-1]).lower()
    for names in (siblings, anywhere):
        for match in difflib.get_close_matches(typed, names, n=1):
            return f"Did you mean {names[match]}?"
    return f"Remove it, or use one of: {', '.join(siblings)}." if siblings else "Remove it."


def _keys(kind: Any, prefix: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        fields = {field.alias or name: field.annotation for name, field in kind.model_fields.items()}
    elif dataclasses.is_dataclass(kind):
        fields = {field.name: field.type for field in dataclasses.fields(kind)}
    else:
        fields = {}
        for argument in get_args(kind):
            yield from _keys(argument, prefix)
    for name, annotation in fields.items():
        yield (*prefix, name)
        yield from _keys(annotation, (*prefix, name))
