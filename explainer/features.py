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
    return _bands(height)[:, None] * GRID + _bands(width)


def levels(rows: np.ndarray) -> np.ndarray:
    """One number for each feature, as (rows, features): a table's cell, or the sum of a patch's pixels."""
    if rows.ndim == 2:
        return rows
    down, across = (np.eye(GRID, dtype=np.float32)[_bands(side)] for side in rows.shape[2:])
    return (down.T @ rows.sum(axis=1, dtype=np.float32) @ across).reshape(len(rows), -1)


def differing(row: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Where each of `others` differs from `row`, as (others, features). Two missing cells are equal."""
    return levels((others != row) & ~(np.isnan(others) & np.isnan(row))) > 0


def per_cell(per_feature: np.ndarray, raw_shape: Sequence[int]) -> np.ndarray:
    """Spreads a (rows, features) array so that it broadcasts against raw rows."""
    if len(raw_shape) == 1:
        return per_feature
    return per_feature[:, None, patch_of_pixel(*raw_shape[1:])]


def mix(row: np.ndarray, others: np.ndarray, coalitions: np.ndarray) -> np.ndarray:
    """Each of `others`, with the features in its coalition taken from `row`."""
    return np.where(per_cell(coalitions, row.shape), row, others)


def _bands(side: int) -> np.ndarray:
    return np.arange(side) * GRID // side
