"""Drafting a schema for images, arrays and Datasets."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import DataError
from .arrays import label_names, to_records
from .dataset import UserDataset, is_picture
from .draft_columns import in_order
from .draft_values import are_classes, rounded_range
from .images import class_folders, image_files, load_images, open_image
from .schema import ArraySchema, ImageSchema, Schema

_LARGEST_KEPT_SIDE = 64
_SAMPLED_IMAGES = 200
_SAMPLED_VALUES = 2**24
_MOST_RANGES = 4096
_LEAST_IMAGE_SIDE = 8


def draft_images(path: Path, notes: list[str]) -> tuple[Schema, int]:
    files = image_files(path)
    classes = set(class_folders(path, files))
    if len(classes) < 2:
        raise DataError(
            f"{path} needs a folder of images for each of two or more classes. For a table, give its file."
        )
    if {name.casefold() for name in classes} <= {"train", "test", "val", "valid", "validation"}:
        raise DataError(f"{path} holds splits, not classes. Give the folder of the training images.")
    forms = []
    for file in files[:: len(files) // _SAMPLED_IMAGES + 1]:
        with open_image(file) as image:
            forms.append(_form(image))
    schema = _picture_schema(forms, {"classes": in_order([*classes])}, notes)
    return schema, len(load_images(path, schema, True))


def draft_arrays(x: np.ndarray, y: np.ndarray | None, source: str, notes: list[str]) -> tuple[Schema, int]:
    if y is None or x.ndim < 2 or x.size == 0 or x.dtype.kind not in "biuf":
        raise DataError(
            f"{source}: x holds {x.dtype} in shape {x.shape}. Give numbers, with the records along the first "
            "of two or more axes."
        )
    schema = _array_schema(x, _outcome(y, source, notes), notes)
    return schema, len(to_records(x, y, schema, source))


def draft_dataset(path: Path, notes: list[str]) -> tuple[Schema, int]:
    dataset = UserDataset(path)
    first, _ = dataset.item(0)
    stride = dataset.length * np.asarray(first).size // _SAMPLED_VALUES + 1
    sample, labels = [], []
    for index in range(dataset.length):
        x, y = dataset.item(index)
        labels.append(dataset.label(index, y))
        if index % stride == 0:
            sample.append(_form(x) if is_picture(first) else x)
    outcome = _outcome(np.array(labels), str(path), notes)
    if is_picture(first):
        return _picture_schema(sample, outcome, notes), dataset.length
    if len(shapes := {x.shape for x in sample}) > 1:
        raise DataError(
            f"{path}: items have different shapes, like {[*shapes][:2]}. Resize or pad them to one."
        )
    return _array_schema(np.stack(sample), outcome, notes), dataset.length


def _outcome(y: np.ndarray, source: str, notes: list[str]) -> dict[str, Any]:
    """The schema's `classes` or `target_range`."""
    if y.size != max(y.shape, default=1):
        raise DataError(f"{source}: y has shape {y.shape}. Give one label for each record, not one-hot rows.")
    distinct = np.unique(y)
    if y.dtype.kind in "iuf":
        numbered = (
            y.dtype.kind != "f"
            and np.array_equal(distinct, np.arange(len(distinct)))
            and 2 * len(distinct) <= y.size
        )
        if not numbered and not are_classes(y.ravel()):
            notes.append(
                "The target is predicted as a number. For classes, replace `target_range` with `classes`."
            )
            return {"target_range": rounded_range(y)}
        if not np.isfinite(distinct).all():
            raise DataError(f"{source}: y must hold finite numbers. Remove the records that have no label.")
    if len(distinct) < 2:
        raise DataError(
            f"{source} has one label only, so there is nothing to learn. Draft from data with every class."
        )
    return {"classes": in_order(label_names(distinct))}


def _array_schema(x: np.ndarray, outcome: dict[str, Any], notes: list[str]) -> Schema:
    shape = x.shape[1:]
    if len(shape) == 3 and shape[0] not in (1, 3):
        shape = (shape[2], *shape[:2])
    channels, height, width = shape if len(shape) == 3 else (1, *shape) if len(shape) == 2 else (0, 0, 0)
    are_pixels = x.dtype == np.uint8 or (x.dtype.kind == "f" and x.min() >= 0 and x.max() <= 1)
    if (channels == 1 or channels == 3) and min(height, width) >= _LEAST_IMAGE_SIDE and are_pixels:
        notes.append(f"The records are taken for images of {height} x {width} pixels.")
        return ImageSchema(kind="image", channels=channels, height=height, width=width, **outcome)
    parts = np.moveaxis(x, 1, 0) if x.shape[1] <= _MOST_RANGES else [x]
    return ArraySchema(kind="array", shape=[*x.shape[1:]], ranges=[*map(rounded_range, parts)], **outcome)


def _form(image: Any) -> tuple[bool, int, int]:
    """Whether it has colour, and its width and height."""
    return image.getbands()[0] not in ("1", "L", "I", "F"), *image.size


def _picture_schema(
    forms: list[tuple[bool, int, int]], outcome: dict[str, Any], notes: list[str]
) -> ImageSchema:
    width, height = Counter(form[1:] for form in forms).most_common(1)[0][0]
    shrink = max(1, max(width, height) / _LARGEST_KEPT_SIDE)
    if any(form[1:] != (width, height) for form in forms):
        width = height = min(max(width, height), _LARGEST_KEPT_SIDE)
    else:
        width, height = max(1, round(width / shrink)), max(1, round(height / shrink))
    if any(form[1:] != (width, height) for form in forms):
        notes.append(
            f"Images are scaled and cropped to {height} x {width}. Edit `height` and `width` to suit."
        )
    channels = 3 if any(colour for colour, _, _ in forms) else 1
    return ImageSchema(kind="image", channels=channels, height=height, width=width, **outcome)
