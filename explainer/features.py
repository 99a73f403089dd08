"""How a raw row splits into the features that share its output: columns, patches or pixels."""

from collections.abc import Sequence

import numpy as np

from .config import Method
from .errors import ExplainerError

GRID = 7


def feature_count(raw_shape: Sequence[int], method: Method) -> int:
    """The number of SHAP values for a row of this shape. Patches and pixels come in reading order."""
    match raw_shape, method:
        case (_, height, width), "gradient":
            return height * width
        case (_, _, _), _:
            return GRID * GRID
        case (_,), "gradient":
            raise ExplainerError(
                'The "gradient" method explains images only, as categories and missing cells have no '
                'gradient. Use "permutation" for a table.'
            )
        case (columns,), _:
            return columns
    raise ExplainerError(
        f"Rows of shape {tuple(raw_shape)} can't be explained. "
        "Pass table rows as (columns,) or images as (channels, height, width)."
    )


def patch_of_pixel(height: int, width: int) -> np.ndarray:
    """Each pixel's patch number, as (height, width). A side under 7 pixels leaves some patches empty."""
    return (np.arange(height) * GRID // height)[:, None] * GRID + np.arange(width) * GRID // width


def differing(row: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Where each of `others` differs from `row`, as (others, features). Two missing cells are equal."""
    cells = (others != row) & ~(np.isnan(others) & np.isnan(row))
    if row.ndim == 1:
        return cells
    patches = np.zeros((len(others), GRID * GRID), dtype=bool)
    image, y, x = np.nonzero(cells.any(axis=1))
    patches[image, patch_of_pixel(*row.shape[1:])[y, x]] = True
    return patches


def per_cell(per_feature: np.ndarray, raw_shape: Sequence[int]) -> np.ndarray:
    """Spreads a (rows, features) array so that it broadcasts against raw rows."""
    if len(raw_shape) == 1:
        return per_feature
    return per_feature[:, None, patch_of_pixel(*raw_shape[1:])]


def mix(row: np.ndarray, others: np.ndarray, coalitions: np.ndarray) -> np.ndarray:
    """Each of `others`, with the features in its coalition taken from `row`."""
    return np.where(per_cell(coalitions, row.shape), row, others)
