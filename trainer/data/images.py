"""Folders of images, read one at a time when a batch needs them."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..errors import DataError
from .findings import Findings
from .records import Records, lazily
from .schema import ImageSchema
from .spelling import listed, quoted, value_key

if TYPE_CHECKING:
    from PIL.Image import Image

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".ppm", ".pgm", ".tif", ".tiff", ".webp")
_HIDDEN = (".", "__MACOSX", "Thumbs.db", "desktop.ini")


def load_images(path: Path, schema: ImageSchema, labelled: bool) -> Records:
    """Only each file's header is read now. Records come in the order of `image_files`."""
    findings = Findings()
    files = image_files(path)
    if not files:
        raise DataError(
            f"{path} has no images ({', '.join(IMAGE_SUFFIXES)}). Put them in one folder per class."
        )
    for file in files:
        try:
            open_image(file).close()
        except DataError as error:
            findings.problem(str(error))
    labels = _labels(path, files, schema, findings) if labelled else None
    findings.raise_problems()
    if others := [file.name for file in _visible_files(path) if file.suffix.lower() not in IMAGE_SUFFIXES]:
        findings.notes.append(
            f"{path}: passed over {len(others):,} files of other types: {listed(others, 3)}."
        )
    return Records(lazily([partial(_read_image, file, schema) for file in files]), labels, findings.notes)


def image_files(path: Path) -> list[Path]:
    """The image, or those in and under the folder, sorted."""
    return [file for file in _visible_files(path) if file.suffix.lower() in IMAGE_SUFFIXES]


def class_folders(root: Path, files: list[Path]) -> list[str]:
    """The name of each file's class."""
    if loose := [file for file in files if root in (file, file.parent)]:
        raise DataError(
            f"{loose[0]} is in no class's folder. Give a folder with one folder of images per class."
        )
    return [file.relative_to(root).parts[0] for file in files]


def open_image(file: Path) -> "Image":
    from PIL import Image

    try:
        return Image.open(file)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise _unreadable(file, error) from error


def pixels(image: "Image", schema: ImageSchema) -> np.ndarray:
    """CHW bytes, or floats from 16 bits: upright, scaled to cover the schema's size, and cropped to it."""
    from PIL import Image, ImageOps
    from torchvision.transforms import functional

    image = ImageOps.exif_transpose(image)
    if image.mode in ("I", "F"):
        raise ValueError("its 32-bit pixels have no fixed range")
    if image.mode.startswith("I;16"):  # `convert` would clip these to white
        image = Image.fromarray(np.asarray(image, np.float32) / 65535)
    else:
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        image = image.convert("L" if schema.channels == 1 else "RGB")
    image = ImageOps.fit(image, (schema.width, schema.height), Image.Resampling.BILINEAR)
    return functional.pil_to_tensor(image).expand(schema.raw_shape).numpy()


def _visible_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    # Each child is walked by itself, since rglob would not enter a class folder that is a link.
    found = (file for child in path.iterdir() for file in (child.rglob("*") if child.is_dir() else [child]))
    return sorted(
        file
        for file in found
        if not any(part.startswith(_HIDDEN) for part in file.relative_to(path).parts) and not file.is_dir()
    )


def _read_image(file: Path, schema: ImageSchema) -> np.ndarray:
    with open_image(file) as image:
        try:
            # A JPEG decodes several times faster at a fraction of its size.
            side = 2 * max(schema.height, schema.width)
            image.draft(None, (side, side))
            return pixels(image, schema)
        except (OSError, ValueError, SyntaxError) as error:
            raise _unreadable(file, error) from error


def _unreadable(file: Path, error: Exception) -> DataError:
    return DataError(
        f"{file} can't be read as an image: {error}. Save it again as PNG or JPEG, or remove it."
    )


def _labels(root: Path, files: list[Path], schema: ImageSchema, findings: Findings) -> np.ndarray | None:
    if not schema.classes:
        raise DataError(
            f"{root}: folders give classes, but the schema has a target_range. Use .npz or a Dataset."
        )
    try:
        folders = class_folders(root, files)
    except DataError as error:
        findings.problem(str(error))
        return None
    indices = {value_key(name): index for index, name in enumerate(schema.classes)}
    labels = {folder: indices.get(value_key(folder), -1) for folder in dict.fromkeys(folders)}
    for folder in (folder for folder, label in labels.items() if label < 0):
        findings.problem(
            f"{root}: the folder {quoted(folder)} is not one of the classes ({listed(schema.classes)}). "
            "Rename or move it, or add it to the schema's classes."
        )
    return np.array([labels[folder] for folder in folders], np.int64)
