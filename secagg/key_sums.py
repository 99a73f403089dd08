"""Shares of the accepted trainers' summed key, and opening their sum with them."""

import hashlib
import itertools
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from . import shamir
from .encryption import CiphertextSum, Key, Scheme
from .errors import SecaggError
from .layout import KEY_BYTES
from .parameters import DEGREE, MAX_VALIDATORS, MODULUS
from .ring import words_from_bytes, words_to_bytes
from .submission import after_header

_HEADER = b"FSK\x01"
SHARE_SIZE = len(_HEADER) + KEY_BYTES


def add_shares(shares: Iterable[Key]) -> Key:
    """One validator's shares of several keys, added into its share of their sum."""
    terms = list(shares)
    return shamir.combine(terms, [1] * len(terms), MODULUS).astype(np.int64)


def share_to_bytes(share: Key) -> bytes:
    return _HEADER + words_to_bytes(share)


def share_from_bytes(data: bytes) -> Key:
    return words_from_bytes(after_header(data, _HEADER, SHARE_SIZE), DEGREE)


def open_sum(
    scheme: Scheme,
    total: CiphertextSum,
    shares: Mapping[int, Key],
    threshold: int,
    total_weight: float,
    bound: float,
) -> NDArray[np.float32] | None:
    """The mean under the first `threshold` shares that open it, or None if no such subset exists.

    All subsets of the first k shares come before any with the next, so one liar costs few tries.
    """
    if threshold < 1 or not all(0 <= index < MAX_VALIDATORS for index in shares):
        raise SecaggError(f"A run has 1 to {MAX_VALIDATORS} validators, and a threshold of at least 1.")
    indexed = list(shares.items())
    tried: set[bytes] = set()
    for last in range(threshold - 1, len(indexed)):
        for earlier in itertools.combinations(indexed[:last], threshold - 1):
            key_sum = shamir.interpolate(dict([*earlier, indexed[last]]), MODULUS).astype(np.int64)
            digest = hashlib.sha256(key_sum.tobytes()).digest()
            if digest in tried:
                continue
            tried.add(digest)
            if (mean := scheme.open(total, key_sum, total_weight, bound)) is not None:
                return mean
    return None
