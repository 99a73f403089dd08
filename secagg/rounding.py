"""Rounds a decrypted chunk to the grid, with the same result on every machine.

Honest sums lie close to grid points. But a trainer can aim halfway between two, where the last bits of
SEAL's floating-point decoder would decide, and validators with different processors would never agree on
a model. So a value that close to a tie is decoded again, in integers.
"""

import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .parameters import DEGREE, GRID_BITS, MODULUS, SCALE_BITS
from .ring import Words

DECODER_ERROR = 2.0**-44
"""Over the chunk's norm: several times the worst error of an FFT of this length in float64."""

_ONE = 2**128


def round_to_grid(decoded: NDArray[np.float64], polynomial: Callable[[], Words]) -> NDArray[np.float64]:
    """`polynomial` gives the coefficients that were decoded. It is called only if a value is in doubt."""
    steps = np.rint(decoded)
    doubtful = np.flatnonzero(0.5 - np.abs(decoded - steps) <= DECODER_ERROR * np.linalg.norm(decoded))
    if len(doubtful):
        centred = ((polynomial() + MODULUS // 2) % MODULUS - MODULUS // 2).astype(object)
        steps[doubtful] = [_nearest_step(centred, index) for index in doubtful.tolist()]
    return steps


def _nearest_step(coefficients: NDArray[np.object_], index: int) -> int:
    """Values 2i and 2i + 1 are the real and imaginary parts at z^(3^i), where z = exp(i*pi/N)."""
    slot, is_imaginary = divmod(index, 2)
    angles = pow(3, slot, 2 * DEGREE) * np.arange(DEGREE) - is_imaginary * DEGREE // 2
    step = _ONE << (SCALE_BITS - GRID_BITS)
    return (coefficients @ _cosines()[angles % (2 * DEGREE)] + step // 2) // step


@functools.cache
def _cosines() -> NDArray[np.object_]:
    """cos(k*pi/N) in fixed point, by halving the angle and then by Chebyshev's recurrence."""
    first = -_ONE
    for _ in range(DEGREE.bit_length() - 1):
        first = math.isqrt((_ONE + first) * _ONE // 2)
    table = [_ONE, first]
    while len(table) < 2 * DEGREE:
        table.append(2 * first * table[-1] // _ONE - table[-2])
    return np.array(table, dtype=object)
