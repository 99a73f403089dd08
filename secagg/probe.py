"""A public direction as small integer polynomials, which can be opened like a sketch row."""

import bisect

import numpy as np
from numpy.typing import NDArray

from .encoding import Vector, chunk_of, coefficients, slot_signs
from .encryption import Scheme
from .errors import SecaggError
from .parameters import DEGREE, PROBE_NORM

# Each validator computes its own direction, and they differ in the last bits. A gain tuned freely would
# settle where some coefficient is about to round the other way; one from a fixed ladder doesn't.
_GAINS = [2 ** ((rung + 0.5) / 256) for rung in range(-256, 768)]
_BLOCK = 16


def probe_of(direction: Vector, scheme: Scheme) -> NDArray[np.int16]:
    """Coefficients of shape (chunks, DEGREE) and norm PROBE_NORM, to 1%. Zero if there is no direction.

    The norm is small so that an inner product with an update can't wrap. On a model of millions of
    weights most coefficients then round to zero, and the probe keeps the signs of the largest.
    """
    layout = scheme.layout
    if direction.shape != (layout.length,):
        raise SecaggError(f"The direction has shape {direction.shape}, and should have ({layout.length},).")
    probe = np.zeros((layout.chunks, DEGREE), dtype=np.int16)
    peak = np.maximum(direction.max(), -direction.min())
    if not 0 < peak < np.inf:
        return probe

    exact = np.empty(probe.shape)
    for index in range(layout.chunks):
        chunk = chunk_of(direction, index, layout) / peak
        exact[index] = coefficients(chunk * slot_signs(scheme.public(index)))
    exact *= PROBE_NORM / np.linalg.norm(exact)

    rung = bisect.bisect_left(
        _GAINS, PROBE_NORM**2, hi=len(_GAINS) - 1, key=lambda gain: _rounded_energy(exact, gain)
    )
    exact *= _GAINS[rung]
    return np.rint(exact, out=probe, casting="unsafe")


def _rounded_energy(exact: NDArray[np.float64], gain: float) -> float:
    blocks = (np.rint(gain * exact[start : start + _BLOCK]) for start in range(0, len(exact), _BLOCK))
    return sum(float(np.vdot(block, block)) for block in blocks)
