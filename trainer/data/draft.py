"""Drafting a schema from one site's data."""

from dataclasses import dataclass
from pathlib import Path

from ..errors import DataError
from .arrays import read_idx, read_npz
from .draft_table import draft_table
from .draft_tensors import draft_arrays, draft_dataset, draft_images
from .load import format_of, reading
from .schema import Schema


@dataclass(frozen=True)
class Draft:
    """`notes` tells the user what was decided for them. The roster sees only `schema`."""

    schema: Schema
    notes: list[str]
    rows: int


def draft_schema(path: Path | str, target: str | None) -> Draft:
    """`target` is a table's column, by name or by position from 1."""
    path, notes = Path(path), list[str]()
    with reading(path):
        found = format_of(path)
        if target is not None and found != "table":
            raise DataError(f"{path} is no table, and brings its own labels. Leave out --target.")
        try:
            if found == "table":
                schema, rows = draft_table(path, target, notes)
            elif found == "images":
                schema, rows = draft_images(path, notes)
            elif found == "dataset":
                schema, rows = draft_dataset(path, notes)
            else:
                x, y = read_npz(path, True) if found == "npz" else read_idx(path, "train", True)
                schema, rows = draft_arrays(x, y, str(path), notes)
        except ValueError as error:  # from the schema's own checks
            raise DataError(f"{path} gives no valid schema: {error}. Correct the data.") from error
    return Draft(schema, notes, rows)
