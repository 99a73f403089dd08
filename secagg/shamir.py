"""Shamir's secret sharing of vectors, in the keys' field or the masks'. Validator i holds x = i + 1."""

import math
import os
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from .errors import SecaggError
from .parameters import MAX_VALIDATORS, MODULUS
from .ring import product, reduce
from .sampling import uniform

Elements = NDArray[np.integer]
"""int64 in the keys' field, and uint64 in the masks'."""


def split(secret: Elements, validators: int, threshold: int, modulus: int) -> list[Elements]:
    if not 1 <= threshold <= validators <= MAX_VALIDATORS:
        raise SecaggError(
            f"Can't share among {validators} validators with a threshold of {threshold}. "
            f"Use 1 to {MAX_VALIDATORS} validators, and a threshold from 1 to their number."
        )
    polynomial = [secret, *(uniform(os.urandom, len(secret), modulus) for _ in range(threshold - 1))]
    return [
        combine(polynomial, [x**power for power in range(threshold)], modulus)
        for x in range(1, validators + 1)
    ]


def interpolate(shares: Mapping[int, Elements], modulus: int, at: int = 0) -> Elements:
    """The value of the polynomial through all of these shares. At 0, that is the secret."""
    points = [index + 1 for index in shares]
    lagrange = [
        math.prod(at - other for other in points if other != x)
        * pow(math.prod(x - other for other in points if other != x), -1, modulus)
        for x in points
    ]
    return combine(list(shares.values()), lagrange, modulus)


def combine(vectors: Sequence[Elements], factors: Sequence[int], modulus: int) -> Elements:
    """The sum of factor * vector. Applied to shares, it gives a share of that sum of their secrets."""
    if not vectors or len(vectors) != len(factors) or len({vector.shape for vector in vectors}) != 1:
        raise SecaggError("Adding shares needs at least one, all of one length, and a weight for each.")
    terms = [(vector, int(factor) % modulus) for vector, factor in zip(vectors, factors, strict=True)]
    if modulus == MODULUS:
        return reduce(np.sum([product(vector.astype(np.int64), factor) for vector, factor in terms], axis=0))
    exact = np.sum([vector.astype(object) * factor for vector, factor in terms], axis=0)
    return (exact % modulus).astype(np.uint64)


def to_contract_words(elements: Elements) -> bytes:
    """Big-endian 8-byte words, as the contract reads them."""
    return elements.astype(">u8").tobytes()


def from_contract_words(data: bytes, modulus: int) -> Elements:
    if not data or len(data) % 8:
        raise SecaggError(f"A share is made of 8-byte words, and this one has {len(data)} bytes.")
    elements = np.frombuffer(data, ">u8").astype(np.uint64)
    if elements.max() >= modulus:
        raise SecaggError("A word is not below the modulus, so no honest node wrote it.")
    return elements
