"""Floats as the contracts' fixed-point numbers."""

import math

from ...contracts.types import MAX_BOUND, NORM_ONE, RATE_ONE


def to_rate(value: float) -> int:
    return max(1, round(value * RATE_ONE))


def to_bound(norm: float) -> int:
    return min(MAX_BOUND, math.ceil(norm * NORM_ONE))
