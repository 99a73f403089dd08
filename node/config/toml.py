"""Reads and writes TOML files through pydantic models, and says in plain words what is wrong with one."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, ValidationInfo

from ..errors import ConfigError, StateError
from .mistakes import describe

MAX_BYTES = 16_000_000
_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")

Model = TypeVar("Model", bound=BaseModel)


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    if "\0" in str(path):
        raise ValueError("a path can't hold a null character")
    try:
        return (info.context or Path()) / path.expanduser()
    except RuntimeError:
        raise ValueError(f"{path.parts[0]} is nobody's home folder. Write the path in full") from None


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
    except (ValueError, RecursionError) as error:
        hint = (
            " In a path, write / for each backslash."
            if "Unescaped" in str(error) or "hex" in str(error)
            else ""
        )
        raise ConfigError(f"{path} is not valid TOML: {error}. Correct that line.{hint}") from None
    return validate(document, model, str(path), path.parent)


def validate(
    document: Mapping[str, Any], model: type[Model], source: str, folder: Path | None = None
) -> Model:
    try:
        return model.model_validate(document, context=folder)
    except ValidationError as error:
        problems = describe(error, model, document)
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
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    except OSError as error:
        raise ConfigError(f"Can't create {path}: {error.strerror}. Use another folder.") from None
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        path.unlink()  # half a file would stand in the way of the next try
        raise StateError(f"Can't write {path}: {error.strerror}. Free some disk space.") from None
