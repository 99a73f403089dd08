"""The chance that the norm check refuses an honest update, or passes one that is too large.

Each shape of update gives the distribution of one row's square over its mean, taking a projection of many
coefficients as normal. The check adds SKETCH_ROWS independent ones.
"""

import numpy as np
from scipy.stats import binom, chi2

from fedseal.secagg.parameters import SKETCH_ROWS

SLACK, CELL, CELLS = 1.5, 1 / 256, 2**18
EDGES = (np.arange(CELLS // 8) + 0.5) * CELL


def spread_over(chunks: int) -> np.ndarray:
    """Half of the chunks are folded in, on average, and their energies add."""
    folded = np.arange(chunks + 1)
    return _mixture(2 * folded / chunks, binom.pmf(folded, chunks, 0.5))


def repeated_in(chunks: int) -> np.ndarray:
    """Equal chunks add up or cancel, as their multipliers do."""
    heads = np.arange(2 * chunks + 1)
    return _mixture(2 * (heads - chunks) ** 2 / chunks, binom.pmf(heads, 2 * chunks, 0.5))


def in_one_coefficient() -> np.ndarray:
    return np.where(EDGES < 4, 0.75, 1.0)


def chance_to_pass(row: np.ndarray, factor: float) -> float:
    """For an update of `factor` times the bound, whose rows have this distribution function at EDGES."""
    total = np.fft.irfft(np.fft.rfft(np.diff(row, prepend=0), CELLS) ** SKETCH_ROWS)
    return float(total[: int(SKETCH_ROWS * (SLACK / factor) ** 2 / CELL) + 1].sum())


def _mixture(scales: np.ndarray, chances: np.ndarray) -> np.ndarray:
    return chances @ chi2.cdf(EDGES / np.maximum(scales, 1e-30)[:, None], 1)
