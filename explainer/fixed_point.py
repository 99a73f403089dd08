"""SHAP values as the integers that a contract can add."""

import numpy as np

from .attributions import Attributions
from .errors import ExplainerError

STEP = 2.0**-20
LIMIT = 2**31  # every integer's magnitude is below this


def to_fixed(attributions: Attributions) -> np.ndarray:
    """Rows of (base, values...), each entry within a step and each row summing to `quantise(output)`.

    Rounding each entry alone would leave an error in the sum that depends on the site's data.
    """
    steps = _in_range(np.column_stack([attributions.base, attributions.values]).astype(np.float64) / STEP)
    floors = np.floor(steps)
    shortfall = quantise(attributions.output) - floors.sum(axis=1)
    if np.any(shortfall < 0) or np.any(shortfall > steps.shape[1]):
        raise ExplainerError("A base value and its SHAP values don't add up to the output. Explain it again.")
    remainder_rank = np.argsort(floors - steps, axis=1, kind="stable").argsort(axis=1)
    return _in_range(floors + (remainder_rank < shortfall[:, None])).astype(np.int64)


def quantise(array: np.ndarray) -> np.ndarray:
    """The nearest whole number of steps, as int64."""
    return _in_range(np.rint(np.asarray(array, dtype=np.float64) / STEP)).astype(np.int64)


def from_fixed(integers: np.ndarray) -> np.ndarray:
    """The float64 numbers that the integers stand for, in the same shape."""
    return _in_range(np.asarray(integers, dtype=np.float64)) * STEP


def _in_range(steps: np.ndarray) -> np.ndarray:
    if not np.all(np.abs(steps) < LIMIT):
        raise ExplainerError(
            f"An output or SHAP value is not a number between -{LIMIT * STEP:g} and {LIMIT * STEP:g}. "
            "Check the rows for extreme cells, or explain a round from before the model diverged."
        )
    return steps
