"""Records that come as arrays: .npz files and MNIST's idx files."""

import gzip
import math
import struct
import zipfile
import zlib
from pathlib import Path
from typing import Literal

import numpy as np

from ..errors import DataError
from .limits import MAX_BYTES, refuse_past
from .records import Records
from .schema import MAX_MAGNITUDE, ImageSchema, Schema, TableSchema
from .spelling import value_key

Part = Literal["train", "test"]

_IDX_UNSIGNED_BYTES = b"\0\0\x08"


def read_npz(path: Path, labelled: bool) -> tuple[np.ndarray, np.ndarray | None]:
    remedy = "Save numbers with numpy.savez(FILE, x=records, y=labels)."
    try:
        with zipfile.ZipFile(path) as archive:
            refuse_past(MAX_BYTES, sum(member.file_size for member in archive.infolist()), "bytes", path)
        with np.load(path, allow_pickle=False) as arrays:
            if absent := [name for name in ("x", "y")[: 1 + labelled] if name not in arrays]:
                raise DataError(f"{path} has no array {' or '.join(absent)}, only {arrays.files}. {remedy}")
            return arrays["x"], arrays["y"] if labelled else None
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"{path} can't be read as .npz: {error}. {remedy}") from error


def idx_file(folder: Path, part: Part, content: str) -> Path | None:
    prefix = "train" if part == "train" else "t10k"
    return min((path for path in folder.glob(f"{prefix}-{content}?idx*") if path.is_file()), default=None)


def read_idx(folder: Path, part: Part, labelled: bool) -> tuple[np.ndarray, np.ndarray | None]:
    return _read_idx(folder, part, "images"), _read_idx(folder, part, "labels") if labelled else None


def to_records(x: np.ndarray, y: np.ndarray | None, schema: Schema, source: str) -> Records:
    if x.ndim == 0 or len(x) == 0:
        raise DataError(f"{source} has no records. Give this site some, or leave it out of the run.")
    problems: list[str] = []
    values, labels = x, None
    try:
        values = conform(x, schema, source)
    except DataError as error:
        problems += error.problems
    try:
        labels = None if y is None else match_labels(y, len(x), schema, source)
    except DataError as error:
        problems += error.problems
    if problems:
        raise DataError(*problems)
    return Records(values, labels)


def conform(x: np.ndarray, schema: Schema, source: str) -> np.ndarray:
    """A batch in the schema's raw shape: uint8 for pixels that came as whole numbers, else float32."""
    if isinstance(schema, TableSchema):
        raise DataError(
            f"{source} holds arrays, but the schema is a table's. Give a CSV, xlsx or Parquet file."
        )
    if x.dtype.kind not in "biuf":
        raise DataError(f"{source}: x holds {x.dtype}, not numbers. Convert it with astype('float32').")
    if isinstance(schema, ImageSchema):
        x = _pixels(_channels_first(x, schema), source)
    else:
        if (np.abs(x) > np.float64(MAX_MAGNITUDE)).any():
            raise DataError(f"{source}: x holds infinite or huge values. Write NaN where a value is missing.")
        x = x.astype(np.float32, copy=False)
    if x.shape[1:] != schema.raw_shape:
        raise DataError(
            f"{source}: a record has shape {x.shape[1:]}, but the schema says {schema.raw_shape}. "
            "Reshape the records, or correct the schema."
        )
    return x


def match_labels(y: np.ndarray, count: int, schema: Schema, source: str) -> np.ndarray:
    """Class indices, from names or else from positions in the schema's classes; or regression targets."""
    if y.shape not in ((count,), (count, 1)):
        raise DataError(f"{source}: y has shape {y.shape}. Give one label for each of the {count} records.")
    y = y.ravel()
    if schema.task == "regression":
        if y.dtype.kind not in "biuf" or not (np.abs(y) <= np.float64(MAX_MAGNITUDE)).all():
            raise DataError(f"{source}: y must hold finite numbers. Remove the records that have no target.")
        return y.astype(np.float32)
    indices = {value_key(name): index for index, name in enumerate(schema.classes)}
    if not any(key.lstrip("-").isdigit() for key in indices):
        indices |= {str(index): index for index in range(len(schema.classes))}
    distinct, inverse = np.unique(y, return_inverse=True)
    names = label_names(distinct)
    if unknown := [name for name in names if value_key(name) not in indices]:
        raise DataError(
            f"{source}: the labels {unknown[:5]} are not among the schema's classes {schema.classes[:20]}. "
            "Correct them, or add them to the classes."
        )
    return np.array([indices[value_key(name)] for name in names], np.int64)[inverse]


def label_names(labels: np.ndarray) -> list[str]:
    if labels.dtype.kind in "biuf":
        return [str(int(label)) if float(label).is_integer() else str(label) for label in labels]
    return [label.decode(errors="replace") if isinstance(label, bytes) else str(label) for label in labels]


def _channels_first(x: np.ndarray, schema: ImageSchema) -> np.ndarray:
    channels, height, width = schema.raw_shape
    if channels == 1 and x.shape[1:] in ((height, width), (height * width,)):
        return x.reshape(-1, 1, height, width)
    if x.shape[1:] == (height, width, channels) != schema.raw_shape:
        return x.transpose(0, 3, 1, 2)
    return x


def _pixels(x: np.ndarray, source: str) -> np.ndarray:
    if x.dtype == np.uint8 or x.size == 0:
        return x
    low, high = x.min(), x.max()
    if x.dtype.kind in "bf" and low >= 0 and high <= 1:
        return x.astype(np.float32, copy=False)
    if low >= 0 and high <= 255 and (x == x.astype(np.uint8)).all():
        return x.astype(np.uint8)
    raise DataError(
        f"{source}: pixels run from {low} to {high}. Give whole numbers in 0..255 or floats in 0..1, "
        "and put any normalisation in the schema's mean and std."
    )


def _read_idx(folder: Path, part: Part, content: str) -> np.ndarray:
    path = idx_file(folder, part, content)
    if path is None:
        raise DataError(f"{folder} has no idx file of {part} {content}. Put MNIST's four files there.")
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            magic, axes = struct.unpack(">3sB", file.read(4))
            if magic != _IDX_UNSIGNED_BYTES:
                raise ValueError("it is not an idx file of bytes")
            shape = struct.unpack(f">{axes}I", file.read(4 * axes))
            refuse_past(MAX_BYTES, math.prod(shape), "bytes", path)
            return np.frombuffer(file.read(math.prod(shape)), np.uint8).reshape(shape)
    except (ValueError, EOFError, struct.error, gzip.BadGzipFile, zlib.error) as error:
        raise DataError(f"{path} is damaged: {error}. Download it again.") from error
