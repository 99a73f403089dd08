"""A user's own torch Dataset, from a Python file that defines `dataset()`."""

import runpy
import traceback
from collections.abc import Generator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import DataError
from .arrays import conform, match_labels
from .findings import Findings
from .images import pixels
from .records import Records, lazily
from .schema import ImageSchema, Schema


class UserDataset:
    """Items are `(x, y)`, or for prediction `x` alone. What the user's code raises becomes a DataError."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._running("running the file"):
            names = runpy.run_path(str(path), run_name="fedseal_dataset")
        if not callable(names.get("dataset")):
            raise DataError(f"{path} defines no function dataset(). Add one that returns a torch Dataset.")
        with self._running("dataset(), which must return a Dataset with a length,"):
            self._items = names["dataset"]()
            self.length = len(self._items)
        if self.length == 0:
            raise DataError(
                f"{path}: dataset() has no items. Give it some, or leave this site out of the run."
            )

    def item(self, index: int) -> tuple[Any, np.ndarray | None]:
        """x is an array or a PIL image."""
        with self._running(f"item {index}"):
            item = self._items[index]
            x, y = (*item, None)[:2] if isinstance(item, tuple | list) else (item, None)
            return x if is_picture(x) else _as_array(x), None if y is None else _as_array(y)

    def label(self, index: int, y: np.ndarray | None) -> np.ndarray:
        if y is None or y.size != 1:
            raise DataError(
                f"{self.path}: item {index} has no single label. Return (x, y), with y a class or a number."
            )
        return y.reshape(())

    @contextmanager
    def _running(self, what: str) -> Generator[None]:
        try:
            yield
        except Exception as error:
            lines = [
                each.lineno
                for each in traceback.extract_tb(error.__traceback__)
                if each.filename == str(self.path)
            ]
            where = f"{self.path}, line {lines[-1]}" if lines else self.path
            raise DataError(
                f"{where}: {what} raised {type(error).__name__}: {error}. Correct the file."
            ) from error


def load_dataset(path: Path, schema: Schema, labelled: bool) -> Records:
    """Reads every item once, for its label and shape. Only the labels stay in memory."""
    dataset, findings = UserDataset(path), Findings()
    labels: list[np.ndarray] = []
    for index in range(dataset.length):
        try:
            x, y = dataset.item(index)
            _conformed(x, schema, f"{path}, item {index}")
            labels += [dataset.label(index, y)] if labelled else []
        except DataError as error:
            findings.problem(str(error), group="item")
    findings.raise_problems()
    values = lazily([partial(_read, dataset, index, schema) for index in range(dataset.length)])
    return Records(
        values, match_labels(np.array(labels), len(labels), schema, str(path)) if labelled else None
    )


def is_picture(x: object) -> bool:
    return hasattr(x, "getbands")


def _as_array(value: Any) -> np.ndarray:
    return value.numpy(force=True) if hasattr(value, "detach") else np.asarray(value)


def _read(dataset: UserDataset, index: int, schema: Schema) -> np.ndarray:
    return _conformed(dataset.item(index)[0], schema, f"{dataset.path}, item {index}")


def _conformed(x: Any, schema: Schema, source: str) -> np.ndarray:
    if is_picture(x) and isinstance(schema, ImageSchema):
        return pixels(x, schema)
    return conform(np.asarray(x)[None], schema, source)[0]
