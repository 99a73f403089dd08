"""From an update to chunks: clipping, private padding, and the map from slots to coefficients."""

import math

import numpy as np
from numpy.typing import NDArray

from .errors import SecaggError
from .layout import Layout
from .parameters import DEGREE
from .ring import Words
from .sampling import private_unit_vector

Vector = NDArray[np.floating]

_SLOTS = DEGREE // 2
# SEAL's slot i is the polynomial's value at z^(3^i), z = exp(i*pi/N). For odd i, the conjugate root is
# taken, so that every exponent is 1 + 4k, and one FFT of half the degree inverts the map.
_SLOT_ORDER = np.argsort([pow(-3, slot, 2 * DEGREE) for slot in range(_SLOTS)])
_TWIST = np.exp(-1j * np.pi * np.arange(_SLOTS) / DEGREE) / _SLOTS


def clip(update: Vector, bound: float, layout: Layout) -> tuple[Vector, bool]:
    """Shrink an update until its padded norm is within the bound, and say whether that was needed."""
    check_update(update, layout)
    padded_norm = layout.inflation * _norm(update)
    if padded_norm <= bound:
        return update, False
    return np.multiply(update, bound / padded_norm, dtype=np.float64, out=np.empty_like(update)), True


def check_update(update: Vector, layout: Layout) -> None:
    if update.shape != (layout.length,):
        raise SecaggError(f"The update has shape {update.shape}, and the run expects ({layout.length},).")
    if not np.isfinite(update).all():
        raise SecaggError(
            "The update holds NaN or infinity, so training diverged. "
            "Lower the learning rate, or look for extreme values in the data."
        )


def pad(update: Vector, layout: Layout) -> Vector:
    """Append private noise to a small update, so that its norm grows by exactly `layout.inflation`."""
    missing = layout.padded_length - layout.length
    if missing == 0:
        return update
    noise_norm = _norm(update) * math.sqrt(missing / layout.length)
    return np.concatenate([update, noise_norm * private_unit_vector(missing)])


def chunk_of(vector: Vector, index: int, layout: Layout) -> NDArray[np.float64]:
    weights = vector[index :: layout.chunks]
    chunk = np.zeros(DEGREE)
    chunk[: len(weights)] = weights
    return chunk


def slot_signs(public: Words) -> NDArray[np.float64]:
    """A public, pseudorandom sign for each value of a chunk, read from the chunk's a_j.

    Neighbouring weights are alike, and lie in neighbouring chunks. Without the signs those chunks would
    add up or cancel when a sketch folds them, and its reading of an honest norm would stray further.
    """
    return 1 - 2 * (public & 1).astype(np.float64)


def coefficients(chunk: NDArray[np.float64]) -> NDArray[np.float64]:
    """The polynomial that SEAL's encoder makes of a chunk at scale 1, before it rounds."""
    slots = chunk.view(np.complex128).copy()
    slots[1::2] = slots[1::2].conj()
    halves = np.fft.fft(slots[_SLOT_ORDER]) * _TWIST
    return np.concatenate([halves.real, halves.imag])


def _norm(vector: Vector) -> float:
    return math.sqrt(np.einsum("i,i", vector, vector, dtype=np.float64))
