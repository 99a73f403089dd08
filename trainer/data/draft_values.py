"""What a draft makes of a set of numbers: a range that hides them, a marker for "missing", a task."""

import math

import numpy as np

from .schema import Range

_MOST_NUMBERED_CLASSES = 20
_NINES = (99, 999, 9999, 99999, 999999)
_LEAST_LEVELS_FOR_A_SENTINEL = 10


def rounded_range(values: np.ndarray) -> Range:
    """Rounded outward to one digit of its width, so that the ends are nobody's own values."""
    present = values[np.isfinite(values)]
    if len(present) == 0:
        return 0.0, 1.0
    low, high = float(present.min()), float(present.max())
    exponent = math.floor(math.log10((high - low) or abs(high) or 1))
    step = 10.0**exponent
    # The ends lie strictly outside the values, except for 0, which says no more than their sign.
    first = math.ceil(low / step - 1e-4) - 1
    last = math.floor(high / step + 1e-4) + 1
    return round((max(first, 0) if low >= 0 else first) * step, -exponent), round(last * step, -exponent)


def are_classes(values: np.ndarray) -> bool:
    """Whether a numeric target holds codes for classes, and not amounts."""
    distinct = np.unique(values)
    if len(distinct) <= 2:
        return True
    if not np.array_equal(distinct, np.round(distinct)) or 2 * len(distinct) > len(values):
        return False
    return len(distinct) <= _MOST_NUMBERED_CLASSES


def sentinels(values: np.ndarray) -> list[int]:
    """Repeated values at either end that stand apart, like -1, 999, or a blood pressure of 0."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) <= _LEAST_LEVELS_FOR_A_SENTINEL:
        return []
    found: list[int] = []
    low, second_lowest, second_highest, high = (float(distinct[index]) for index in (0, 1, -2, -1))
    spread = second_highest - second_lowest
    far_below = -low in _NINES and second_lowest - low > 3 * spread
    only_negative = -low in (1, 9, *_NINES) and second_lowest >= 0
    common_zero = low == 0 and counts[0] > len(values) / 500
    impossible_zero = common_zero and second_lowest > max(values[values > 0].std(dtype=np.float64), 1)
    if counts[0] > 1 and (far_below or only_negative or impossible_zero):
        found.append(int(low))
    if counts[-1] > 1 and high in _NINES and high - second_highest > 3 * spread:
        found.append(int(high))
    return found


def has_long_tail(values: np.ndarray) -> bool:
    """Whether a few values dwarf the rest so far that a linear scale would flatten the others."""
    present = values[~np.isnan(values)].astype(np.float64)
    if len(present) == 0 or np.abs(present).max() < 100:
        return False
    low, high = np.quantile(present, [0.05, 0.95])
    return bool(np.ptp(present) > 40 * present.std() or 0 < 40 * (high - low) < np.ptp(present))
