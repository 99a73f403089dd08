"""Reading any kind of DATA against a schema."""

from collections.abc import Generator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import MappingProxyType
from typing import Literal

import numpy as np

from ..errors import DataError
from .arrays import Part, idx_file, read_idx, read_npz, to_records
from .dataset import load_dataset
from .findings import Findings
from .images import IMAGE_SUFFIXES, load_images
from .records import Records
from .schema import ImageSchema, Schema, TableSchema
from .spelling import listed
from .tables import load_table

Format = Literal["table", "images", "idx", "npz", "dataset"]


def load(
    path: Path | str,
    schema: Schema,
    *,
    renames: Mapping[str, str] = MappingProxyType({}),
    labelled: bool = True,
    part: Part = "train",
) -> Records:
    """Raises one DataError with every problem found.

    `renames` maps the file's column names to the schema's. `part` picks among MNIST's idx files.
    """
    path = Path(path)
    with reading(path):
        match format_of(path), schema:
            case "table", TableSchema():
                records = load_table(path, schema, renames, labelled)
            case "images", ImageSchema():
                records = load_images(path, schema, labelled)
            case "idx", _:
                records = to_records(*read_idx(path, part, labelled), schema, str(path))
            case "npz", _:
                records = to_records(*read_npz(path, labelled), schema, str(path))
            case "dataset", _:
                records = load_dataset(path, schema, labelled)
            case found, _:
                raise DataError(
                    f"{path} is read as {'a table' if found == 'table' else 'a folder of images'}, but "
                    f"the schema's kind is {schema.kind!r}. Give the data that the schema was drafted for."
                )
    records.notes.extend(_label_notes(path, records, schema))
    return records


def read_every_record(records: Records) -> None:
    """Raises what lazy records would raise only in training, such as an image that is cut short."""
    findings = Findings()
    for read in records.values if records.values.dtype == object else ():
        try:
            read()
        except DataError as error:
            findings.problem(str(error))
    findings.raise_problems()


def format_of(path: Path) -> Format:
    if not path.exists():
        raise DataError(f"{path} does not exist. Check the path, and the folder that it is relative to.")
    if path.is_dir():
        return "idx" if idx_file(path, "train", "images") or idx_file(path, "test", "images") else "images"
    if not path.is_file():
        raise DataError(
            f"{path} is a pipe or a device, which can be read only once. Save the data to a file."
        )
    suffix = path.suffix.lower()
    if suffix in IMAGE_SUFFIXES:
        return "images"
    return "npz" if suffix == ".npz" else "dataset" if suffix == ".py" else "table"


@contextmanager
def reading(path: Path) -> Generator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(f"{path} can't be read: {error}. Check the path and its permissions.") from error


def _label_notes(path: Path, records: Records, schema: Schema) -> list[str]:
    if records.labels is None:
        return []
    if schema.target_range:
        low, high = np.array(schema.target_range, np.float32)
        outside = np.count_nonzero((records.labels < low) | (records.labels > high))
        return (
            [f"{path}: {outside:,} targets lie outside the schema's range. Check their unit."]
            if outside
            else []
        )
    counts = np.bincount(records.labels, minlength=len(schema.classes))
    if np.count_nonzero(counts) == 1:
        only = listed([schema.classes[counts.argmax()]])
        return [
            f"{path} has only the class {only}. It can train with the other sites, but its AUC is undefined."
        ]
    absent = [name for name, count in zip(schema.classes, counts, strict=True) if count == 0]
    return (
        [f"{path} has no records of {listed(absent)}, which the other sites must supply."] if absent else []
    )
