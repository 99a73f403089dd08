"""Reading any kind of DATA against a schema."""

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType

from . import arrays
from .records import Records
from .schema import Schema


def load(
    path: Path | str,
    schema: Schema,
    *,
    renames: Mapping[str, str] = MappingProxyType({}),
    labelled: bool = True,
    part: arrays.Part = "train",
) -> Records:
    """`renames` maps the file's column names to the schema's. `part` picks among MNIST's idx files."""
    path = Path(path)
    x, y = arrays.read_idx(path, part, labelled) if path.is_dir() else arrays.read_npz(path, labelled)
    return arrays.to_records(x, y, schema, str(path))
