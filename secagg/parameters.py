"""The scheme's constants. The contract repeats those that it needs to judge a sketch."""

import math

from .errors import SecaggError

DEGREE = 4096
"""Coefficients in a ring element, and weights in a chunk: two to each complex slot."""

MODULUS = 281474976694273
"""The one ciphertext prime, 2^48 - 2^14 + 1. Keys are shared in its field too."""

WORD_BYTES = 6

GRID_BITS = 24
"""A weighted update is rounded to multiples of C / 2^24, where C is `norm_ceiling(bound)`."""

SCALE_BITS = 41
"""C is encoded as 2^41, which leaves 17 bits under each grid step for the noise."""

MAX_TRAINERS = 256
MAX_VALIDATORS = 15

SKETCH_ROWS = 64
PROBE_NORM = 1024

MASK_MODULUS = 2**64 - 59
MAX_MASKS = 2048


def norm_ceiling(bound: float) -> float:
    """C: the round's norm bound, rounded up to a power of two."""
    if not 2.0**-100 <= bound <= 2.0**100:
        raise SecaggError(f"The norm bound is {bound}. Use one between 2^-100 and 2^100.")
    mantissa, exponent = math.frexp(bound)
    return math.ldexp(1.0, exponent - 1 if mantissa == 0.5 else exponent)


def grid_step(bound: float) -> float:
    return math.ldexp(norm_ceiling(bound), -GRID_BITS)
