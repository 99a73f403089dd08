"""Shares of random projections of an encrypted update, from which the contract reads its norm.

Row r is <g_r, sum_j c_rj * (b_j + a_j * s)>, for a ternary polynomial g_r and ternary multipliers c_rj.
That is linear in the key s, so a share of the key gives a share of the row. With the opened rows centred,

    weighted, padded norm = C * sqrt(128 * sum(r[:64]^2)) / 2^41
    cosine with the probe = 4 * r[64] / (1024 * sqrt(sum(r[:64]^2)))

because g and c each keep half of the energy, and encoding keeps 2 / DEGREE of it.
"""

from collections.abc import Callable, Iterator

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

_SPAN = 512 * _BLOCK
"""Chunks whose folds add up within int64."""

_INVERSE_DEGREE = pow(DEGREE, -1, MODULUS)


class Sketcher:
    """One round's projections. All the work that doesn't depend on an update is done here, once."""

    def __init__(self, scheme: Scheme, seed: bytes, direction: Vector | None = None) -> None:
        self._chunks = scheme.layout.chunks
        self._multipliers = ternary(expand(seed, b"multipliers"), SKETCH_ROWS, self._chunks)
        self._rows = _dual(ternary(expand(seed, b"rows"), SKETCH_ROWS, DEGREE))
        self._probe = None if direction is None else _dual(probe_of(direction, scheme))
        self._key_rows = [reduce(row) for row in self._project(scheme.public)]

    def share(self, ciphertext: Ciphertext, key_share: Key) -> bytes:
        """This validator's share of each row, and then of the direction's, as the contract reads them."""
        if ciphertext.shape != (self._chunks, DEGREE):
            raise SecaggError("The ciphertext was made for a model of another size.")
        rows = zip(self._project(ciphertext.__getitem__), self._key_rows, strict=True)
        sums = [int(row.sum()) + dot(key_row, key_share) for row, key_row in rows]
        return to_contract_words(np.array([total * _INVERSE_DEGREE % MODULUS for total in sums]))

    def _project(self, chunk_at: Callable[[int], Words]) -> Iterator[Words]:
        """For each row, g_r(1/X) * sum_j c_rj * chunk_j, unreduced. Then the probe's, if any.

        Products go one ring element at a time, which keeps their temporaries in the cache.
        """
        folded, exact = np.zeros((SKETCH_ROWS, DEGREE), dtype=np.int64), np.empty((SKETCH_ROWS, DEGREE))
        probed = np.zeros(DEGREE, dtype=np.int64)
        for start in range(0, self._chunks, _BLOCK):
            if start and start % _SPAN == 0:
                folded = reduce(folded)
            chunks = [chunk_at(index) for index in range(start, min(start + _BLOCK, self._chunks))]
            multipliers = self._multipliers[:, start : start + _BLOCK].astype(np.float64)
            np.matmul(multipliers, np.array(chunks, dtype=np.float64), out=exact)
            np.add(folded, exact, out=folded, dtype=np.int64, casting="unsafe")
            if self._probe is not None:
                probed = reduce(sum(map(product, self._probe[start:], chunks), start=probed))
        yield from map(product, self._rows, map(reduce, folded))
        if self._probe is not None:
            yield probed


def _dual(polynomials: NDArray[np.signedinteger]) -> Words:
    """NTT(g(1/X)) of each row g. Its inner product with NTT(m) is DEGREE * <g, m>."""
    return ntt(np.concatenate([polynomials[:, :1], -polynomials[:, :0:-1]], axis=1))
