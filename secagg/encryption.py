"""CKKS under one-time keys.

    public     a_j                                    uniform, expanded from the run's seed
    trainer    b_j = encode(m_j) + e_j - a_j * s      s uniform, and fresh for every update
    anyone     B_j = the sum of the trainers' b_j

(b_j, a_j) is a SEAL ciphertext under s, so (B_j, a_j) is one under the sum of the keys.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from .encoding import Vector, check_update, chunk_of, pad, slot_signs
from .errors import SecaggError
from .layout import Layout
from .parameters import DEGREE, GRID_BITS, MAX_TRAINERS, MODULUS, grid_step
from .ring import Words, product, reduce
from .rounding import round_to_grid
from .sampling import expand, uniform
from .seal_bridge import ThrowawayCipher, inverse_ntt, scratch_file

Ciphertext = Words
"""The b_j, of shape (chunks, DEGREE)."""

Key = Words
"""A one-time key, a share of one, or a sum of either, of shape (DEGREE,)."""

_OPENING_LIMIT = 4 * 2**GRID_BITS
"""4C, in grid steps: the largest norm that a sum may have for each unit of weight."""

_SATURATION = 16 * 2**GRID_BITS
"""16C, in grid steps: the largest value that SEAL can always encode, and far above any bound."""


class CiphertextSum:
    """Adds ciphertexts as they arrive, so that memory doesn't grow with their number."""

    def __init__(self, layout: Layout) -> None:
        self._unreduced = np.zeros((layout.chunks, DEGREE), dtype=np.int64)
        self._count = 0

    def add(self, ciphertext: Iterable[Words]) -> None:
        """After an error the sum is spoilt."""
        if self._count == MAX_TRAINERS:
            raise SecaggError(f"A sum holds at most {MAX_TRAINERS} updates. Sample fewer trainers a round.")
        for total, chunk in zip_longest(self._unreduced, ciphertext):
            if total is None or chunk is None:
                raise SecaggError("The ciphertext was made for a model of another size.")
            total += chunk
        self._count += 1

    def chunk(self, index: int) -> Words:
        return reduce(self._unreduced[index])


@dataclass(frozen=True)
class Scheme:
    """A run's public parameters. Every `bound` is on the padded norm, per unit of weight."""

    seed: bytes
    layout: Layout

    def public(self, index: int) -> Words:
        """a_j. Expanding it takes microseconds, so it is never stored."""
        return uniform(expand(self.seed, b"public", index), DEGREE, MODULUS).view(np.int64)

    def encrypt(self, update: Vector, weight: float, bound: float) -> tuple[Iterator[Words], Key]:
        """Encrypt weight * update, rounded to the grid, under a new key. Chunks are made as they are read.

        This doesn't clip. An oversized update is encrypted, with values past 16C held at 16C, and its
        sketch gives it away.
        """
        check_update(update, self.layout)
        if not 0 < weight <= 1:
            raise SecaggError(f"A weight lies in (0, 1], and this one is {weight}.")
        key = uniform(os.urandom, DEGREE, MODULUS).view(np.int64)
        return self._chunks(pad(update, self.layout), weight / grid_step(bound), key), key

    def open(
        self, total: CiphertextSum, key_sum: Key, total_weight: float, bound: float
    ) -> NDArray[np.float32] | None:
        """The weighted mean, or None if the sum is too large to be honest, as it is under a wrong key."""
        if not 0 < total_weight <= MAX_TRAINERS:
            raise SecaggError(f"A total weight lies in (0, {MAX_TRAINERS}], and this one is {total_weight}.")
        step, energy_left = grid_step(bound), (_OPENING_LIMIT * total_weight) ** 2
        mean = np.empty((DEGREE, self.layout.chunks), dtype=np.float32)
        with scratch_file() as scratch:
            cipher = ThrowawayCipher(scratch)
            key_change = reduce(key_sum - cipher.key)
            for index in range(self.layout.chunks):
                public = self.public(index)
                noisy = cipher.decrypt(reduce(total.chunk(index) + product(public, key_change)), public)
                energy_left -= np.square(noisy).sum()
                if energy_left < 0:
                    return None
                steps = round_to_grid(noisy, partial(self._plaintext, total, key_sum, index))
                # Rounding removes the noise. Adding zero removes its last trace, the sign of a zero.
                mean[:, index] = (steps * slot_signs(public) + 0.0) * step / total_weight
        return mean.reshape(-1)[: self.layout.length]

    def _chunks(self, padded: Vector, steps_per_unit: float, key: Key) -> Iterator[Words]:
        with scratch_file() as scratch:
            cipher = ThrowawayCipher(scratch)
            for index in range(self.layout.chunks):
                public = self.public(index)
                steps = np.rint(chunk_of(padded, index, self.layout) * steps_per_unit)
                c0, c1 = cipher.encrypt(steps.clip(-_SATURATION, _SATURATION) * slot_signs(public))
                yield reduce(c0 + product(c1, cipher.key) - product(public, key))

    def _plaintext(self, total: CiphertextSum, key_sum: Key, index: int) -> Words:
        return inverse_ntt(reduce(total.chunk(index) + product(self.public(index), key_sum)))
