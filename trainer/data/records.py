"""A site's records, in original units."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np

from .schema import EPOCH, CategoryColumn, DateColumn, Feature, Schema, TableSchema

Indices = slice | Sequence[int] | np.ndarray

OTHER = "(other)"
MISSING = "(missing)"


@dataclass(frozen=True, eq=False)
class Records:
    """`values` holds float32 rows, uint8 pixels, or one function per record that reads it when asked.

    `labels` holds int64 class indices or float32 targets. `notes` says what worked but deserves a word.
    """

    values: np.ndarray = field(repr=False)
    labels: np.ndarray | None = field(default=None, repr=False)
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.values)

    def take(self, indices: Indices) -> "Records":
        chosen = _as_index(indices)
        return Records(self.values[chosen], None if self.labels is None else self.labels[chosen], self.notes)

    def raw(self, indices: Indices = slice(None)) -> np.ndarray:
        """A float32 copy of these records: one number per table column, or CHW pixels in 0..1."""
        chosen = self.values[_as_index(indices)]
        if chosen.dtype != object:
            return _as_float(chosen)
        if len(chosen) == 0:
            return np.empty((0, *(self.values[0]().shape if len(self) else ())), np.float32)
        return np.stack([_as_float(read()) for read in chosen])


def concatenate(parts: Sequence[Records]) -> Records:
    stores = [part.values for part in parts]
    if any(store.dtype == object for store in stores):
        stores = [store if store.dtype == object else lazily([row.copy for row in store]) for store in stores]
    elif len({store.dtype for store in stores}) > 1:
        stores = [_as_float(store) for store in stores]
    labels = [part.labels for part in parts if part.labels is not None]
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    return Records(
        np.concatenate(stores), np.concatenate(labels) if len(labels) == len(parts) else None, notes
    )


def lazily(readers: Sequence[object]) -> np.ndarray:
    """The `values` of records that are read on demand."""
    return np.fromiter(readers, object, len(readers))


def describe_row(schema: Schema, raw_row: np.ndarray) -> list[str]:
    """The cells of one raw row, as a person would write them."""
    values = np.asarray(raw_row).ravel().tolist()
    if isinstance(schema, TableSchema):
        return [_describe(column, value) for column, value in zip(schema.features, values, strict=True)]
    return [f"{value:.7g}" for value in values]


def _describe(column: Feature, value: float) -> str:
    if not np.isfinite(value):
        return MISSING
    if isinstance(column, CategoryColumn):
        return column.categories[int(value)] if 0 <= value < len(column.categories) else OTHER
    if isinstance(column, DateColumn) and -719_162 <= value <= 2_932_896:  # the years 1 to 9999
        return (EPOCH + timedelta(days=value)).isoformat()
    return f"{value:.7g}"


def _as_index(indices: Indices) -> slice | np.ndarray:
    if isinstance(indices, slice):
        return indices
    return np.asarray(indices) if len(indices) else np.empty(0, np.intp)


def _as_float(values: np.ndarray) -> np.ndarray:
    copy = values.astype(np.float32, order="C")
    if values.dtype == np.uint8:
        copy /= 255
    return copy
