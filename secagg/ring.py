"""Arithmetic modulo the ciphertext prime, and its words on the wire.

Ring elements are kept in NTT form, where a product of polynomials is a product word by word.
"""

import numpy as np
from numpy.typing import NDArray

from .errors import SecaggError
from .parameters import MODULUS, WORD_BYTES

Words = NDArray[np.int64]
"""Values in [0, MODULUS). Signed, so that differences need no care."""

_WIRE_WORD = np.dtype(f"V{WORD_BYTES}")


def reduce(values: Words) -> Words:
    # numpy vectorises division by a constant, but not the remainder.
    multiple = values // MODULUS
    multiple *= MODULUS
    return np.subtract(values, multiple, out=multiple)


def product(left: Words, right: Words | int) -> Words:
    """A value congruent to left * right and under 2^49 in size: add up to 2^14 of them, then `reduce`.

    Floats give the quotient to within one, so the remainder is small, and survives int64's wrapping.
    """
    quotient = np.multiply(left, right, dtype=np.float64)
    quotient *= 1 / MODULUS
    multiple = quotient.astype(np.int64)
    multiple *= MODULUS
    return np.subtract(left * right, multiple, out=multiple)


def dot(left: Words, right: Words) -> int:
    return int(product(left, right).sum()) % MODULUS


def words_to_bytes(words: NDArray[np.integer]) -> bytes:
    return _low_bytes(np.ascontiguousarray(words, dtype="<i8")).tobytes()


def words_from_bytes(data: bytes | memoryview, count: int) -> Words:
    if len(data) != count * WORD_BYTES:
        raise SecaggError(f"Expected {count * WORD_BYTES} bytes of words, and got {len(data)}.")
    words = np.zeros(count, dtype="<i8")
    _low_bytes(words)[:] = np.frombuffer(data, _WIRE_WORD)
    if words.max() >= MODULUS:
        raise SecaggError("A word is not below the modulus, so no honest node wrote it.")
    return words


def _low_bytes(words: Words) -> NDArray[np.void]:
    return np.ndarray(words.size, _WIRE_WORD, buffer=words, strides=words.itemsize)
