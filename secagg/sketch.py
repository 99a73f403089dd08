"""Shares of random projections of an encrypted update, from which the contract reads its norm.

Row r is <g_r, sum_j c_rj * (b_j + a_j * s)>, for a ternary polynomial g_r and ternary multipliers c_rj.
That is linear in the key s, so a share of the key gives a share of the row. With the opened rows centred,

    weighted, padded norm = C * sqrt(128 * sum(r[:64]^2)) / 2^41
    cosine with the probe = 4 * r[64] / (1024 * sqrt(sum(r[:64]^2)))

because g and c each keep half of the energy, and encoding keeps 2 / DEGREE of it.
"""

import numpy as np
from numpy.typing import NDArray

from .encoding import Vector
from .encryption import Ciphertext, Key, Scheme
from .errors import SecaggError
from .parameters import DEGREE, MODULUS, SKETCH_ROWS
from .probe import probe_of
from .ring import Words, dot, product, reduce
from .sampling import expand, ternary
from .seal_bridge import ntt
from .shamir import to_contract_words

_BLOCK = 32
"""Chunks folded at once. 32 words of 48 bits add up within float64's 53, so BLAS is exact in any order."""

_INVERSE_DEGREE = pow(DEGREE, -1, MODULUS)


class Sketcher:
    """One round's projections. All the work that doesn't depend on an update is done here, once."""

    def __init__(self, scheme: Scheme, seed: bytes, direction: Vector | None = None) -> None:
        chunks = scheme.layout.chunks
        self._blocks = [range(start, min(start + _BLOCK, chunks)) for start in range(0, chunks, _BLOCK)]
        self._multipliers = ternary(expand(seed, b"multipliers"), SKETCH_ROWS, chunks).astype(np.float64)
        self._rows = _dual(ternary(expand(seed, b"rows"), SKETCH_ROWS, DEGREE))
        self._probe = None if direction is None else _dual(probe_of(direction, scheme))

        folded = np.zeros((SKETCH_ROWS, DEGREE), dtype=np.int64)
        probed = np.zeros(DEGREE, dtype=np.int64)
        for block in self._blocks:
            self._fold(np.stack([scheme.public(index) for index in block]), block, folded, probed)
        self._key_rows = reduce(product(self._rows, folded))
        self._key_probe = probed

    def share(self, ciphertext: Ciphertext, key_share: Key) -> bytes:
        """This validator's share of each row, and then of the direction's, as the contract reads them."""
        if ciphertext.shape != (self._multipliers.shape[1], DEGREE):
            raise SecaggError("The ciphertext was made for a model of another size.")
        folded = np.zeros((SKETCH_ROWS, DEGREE), dtype=np.int64)
        probed = np.zeros(DEGREE, dtype=np.int64)
        for block in self._blocks:
            self._fold(ciphertext[block.start : block.stop], block, folded, probed)
        sums = dot(self._rows, folded) + dot(self._key_rows, key_share)
        if self._probe is not None:
            sums = np.append(sums, reduce(probed + product(self._key_probe, key_share)).sum())
        return to_contract_words(reduce(product(reduce(sums), _INVERSE_DEGREE)))

    def _fold(self, chunks: Words, block: range, folded: Words, probed: Words) -> None:
        """Add a block of chunks to `folded` under each row's multipliers, and to `probed` under the probe."""
        exact = self._multipliers[:, block.start : block.stop] @ chunks.astype(np.float64)
        folded[:] = reduce(folded + exact.astype(np.int64))
        if self._probe is not None:
            probed[:] = reduce(probed + product(self._probe[block.start : block.stop], chunks).sum(axis=0))


def _dual(polynomials: NDArray[np.signedinteger]) -> Words:
    """NTT(g(1/X)), whose inner product with NTT(m) is DEGREE * <g, m>.

    In SEAL's bit-reversed order, the roots that are each other's inverses lie at mirrored places.
    """
    return ntt(polynomials)[:, ::-1]
