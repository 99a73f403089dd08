"""All that touches Microsoft SEAL, through TenSEAL's `sealapi`.

`sealapi` moves words in and out by file only. So SEAL is never given a key of ours: it works under a
throwaway key that stays in memory, and the caller moves ciphertexts between the two. SEAL parses only
what this module wrote, never a peer's bytes. The format is SEAL's own, which is why TenSEAL is pinned.
"""

import functools
import os
import struct
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tenseal.sealapi
import zstandard
from numpy.typing import NDArray

from .parameters import DEGREE, GRID_BITS, MODULUS, SCALE_BITS
from .ring import Words

_seal: Any = tenseal.sealapi  # A compiled module with no type information.

_STEP_SCALE = 2.0 ** (SCALE_BITS - GRID_BITS)
_HEADER = struct.Struct("<HBBBBHQ")  # magic, own size, major, minor, compression, reserved, total size
_METADATA = struct.Struct("<4QBQQQdQ")  # parameters' id, NTT flag, size, degree, primes, scale, correction
_COUNT = struct.Struct("<Q")
_MAX_POLYNOMIALS = 16  # in one ciphertext


class ThrowawayCipher:
    """SEAL's CKKS under a fresh key. A chunk is DEGREE values in grid steps, two to a complex slot."""

    def __init__(self, scratch: Path) -> None:
        secret_key = _seal.KeyGenerator(context()).secret_key()
        key_words = secret_key.data()
        self.key: Words = np.array([key_words[index] for index in range(DEGREE)], dtype=np.int64)
        self._scratch = scratch
        self._encoder = _seal.CKKSEncoder(context())
        self._encryptor = _seal.Encryptor(context(), secret_key)
        self._decryptor = _seal.Decryptor(context(), secret_key)

    def encrypt(self, chunk: NDArray[np.float64]) -> Words:
        """(c0, c1), with c0 + c1 * key = encode(chunk) + noise."""
        plaintext, ciphertext = _seal.Plaintext(), _seal.Ciphertext()
        self._encoder.encode(chunk.view(np.complex128).tolist(), _STEP_SCALE, plaintext)
        self._encryptor.encrypt_symmetric(plaintext, ciphertext)
        return _read_out(ciphertext, self._scratch)

    def decrypt(self, c0: Words, c1: Words) -> NDArray[np.float64]:
        plaintext = _seal.Plaintext()
        self._decryptor.decrypt(load_ciphertext(np.stack([c0, c1]), self._scratch), plaintext)
        return np.array(self._encoder.decode_complex(plaintext), dtype=np.complex128).view(np.float64)


@functools.cache
def context() -> Any:
    parameters = _seal.EncryptionParameters(_seal.SCHEME_TYPE.CKKS)
    parameters.set_poly_modulus_degree(DEGREE)
    parameters.set_coeff_modulus([_seal.Modulus(MODULUS)])
    return _seal.SEALContext(parameters, True, _seal.SEC_LEVEL_TYPE.TC256)


@contextmanager
def scratch_file() -> Iterator[Path]:
    """A private path to pass words through. On Linux it names memory."""
    if sys.platform == "linux":
        with os.fdopen(os.memfd_create("fedseal"), "rb") as memory:
            yield Path(f"/proc/self/fd/{memory.fileno()}")
    else:
        with tempfile.TemporaryDirectory(prefix="fedseal-") as folder:
            yield Path(folder, "ciphertext")


def ntt(polynomials: NDArray[np.signedinteger]) -> Words:
    """The NTT form of each row of small coefficients. Not for keys: the rows pass through the file."""
    evaluator = _seal.Evaluator(context())
    transformed = np.empty(polynomials.shape, dtype=np.int64)
    # SEAL refuses a ciphertext that is zero after its first polynomial, so each batch ends with ones.
    ones, batch = np.ones((1, DEGREE), dtype=np.int64), _MAX_POLYNOMIALS - 1
    with scratch_file() as scratch:
        for start in range(0, len(polynomials), batch):
            rows = np.concatenate([polynomials[start : start + batch], ones])
            carrier = load_ciphertext(rows + (rows < 0) * MODULUS, scratch, ntt_form=False)
            evaluator.transform_to_ntt_inplace(carrier)
            transformed[start : start + batch] = _read_out(carrier, scratch)[:-1]
    return transformed


def inverse_ntt(element: Words) -> Words:
    """The coefficients of one ring element. Not for keys either."""
    with scratch_file() as scratch:
        carrier = load_ciphertext(np.stack([element, np.ones_like(element)]), scratch)
        _seal.Evaluator(context()).transform_from_ntt_inplace(carrier)
        return _read_out(carrier, scratch)[0]


def load_ciphertext(polynomials: Words, scratch: Path, ntt_form: bool = True) -> Any:
    words = _frame(_COUNT.pack(polynomials.size) + polynomials.astype("<i8", copy=False).tobytes())
    metadata = _METADATA.pack(
        *context().first_parms_id(), ntt_form, len(polynomials), DEGREE, 1, _STEP_SCALE, 1
    )
    scratch.write_bytes(_frame(metadata + words))
    ciphertext = _seal.Ciphertext()
    ciphertext.load(context(), str(scratch))
    return ciphertext


def _read_out(ciphertext: Any, scratch: Path) -> Words:
    try:
        ciphertext.save(str(scratch))
    except RuntimeError as error:  # all that SEAL says of a full disk
        raise OSError(f"Can't write the temporary file {scratch}") from error
    start, count = _METADATA.size + _HEADER.size + _COUNT.size, ciphertext.size() * DEGREE
    body = zstandard.decompress(scratch.read_bytes()[_HEADER.size :], max_output_size=start + 8 * count)
    return np.frombuffer(body[start:], "<i8").reshape(-1, DEGREE)


def _frame(body: bytes) -> bytes:
    """SEAL 4.3's header, uncompressed."""
    return _HEADER.pack(0xA15E, _HEADER.size, 4, 3, 0, 0, _HEADER.size + len(body)) + body
