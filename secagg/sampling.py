"""Random values from a source of bytes: `os.urandom` for secrets, `expand` for what others must repeat."""

import hashlib
import os
from collections.abc import Callable

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

Source = Callable[[int], bytes]


def expand(seed: bytes, purpose: bytes, index: int = 0) -> Source:
    """The AES-256-CTR stream of a seed, independent for each purpose and index."""
    key = hashlib.sha256(b"fedseal/" + purpose + b"\0" + seed).digest()
    stream = Cipher(algorithms.AES(key), modes.CTR((index << 64).to_bytes(16))).encryptor()
    return lambda size: stream.update(bytes(size))


def uniform(source: Source, count: int, modulus: int) -> NDArray[np.uint64]:
    """Exactly uniform. Both of our primes lie just under a power of two, so a redraw is very rare."""
    while True:
        words = np.frombuffer(source(8 * count), "<u8") >> np.uint64(64 - modulus.bit_length())
        if words.max() < modulus:
            return words


def ternary(source: Source, rows: int, columns: int) -> NDArray[np.int8]:
    """-1, 0 or +1, with 0 half of the time. With only -1 and +1, two errors of q/2 would always cancel."""
    bits = np.frombuffer(source(rows * columns), np.int8).reshape(rows, columns)
    return (bits & 1) - (bits >> 1 & 1)


def private_unit_vector(length: int) -> NDArray[np.float64]:
    """A uniform direction: Box-Muller on the system's randomness, since numpy's generators aren't secure."""
    radius, angle = (uniform(os.urandom, 2 * length, 2**52 - 1).reshape(2, length) + 0.5) / 2**52
    normal = np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * angle)
    return normal / np.linalg.norm(normal)
