"""A rough additive model of the background's outputs, one step function per feature.

Most of an estimate's noise comes from which background rows it happens to draw: a few too many with a large
capital gain, say. The step functions measure that imbalance feature by feature, so that it can be taken out.
A poor fit leaves more noise, and no bias.
"""

from dataclasses import dataclass

import numpy as np

BINS = 48
SWEEPS = 2
PRIOR_ROWS = 5  # shrinks the step of a bin with few rows


@dataclass(frozen=True)
class Trends:
    bins: np.ndarray  # (rows, features)
    steps: np.ndarray  # (features, bins, outputs), with mean zero over the rows
    variance: np.ndarray  # (features, outputs)

    def at(self, rows: np.ndarray, wanted: slice) -> np.ndarray:
        """Each feature's step for these rows, as (rows, features, outputs)."""
        return self.steps[:, :, wanted][np.arange(len(self.steps)), self.bins[rows]]


def bin_edges(levels: np.ndarray) -> np.ndarray:
    """Quantiles of each column of a sample, as (features, bins - 1). NaN sorts last."""
    return np.sort(levels.T)[:, np.linspace(0, len(levels) - 1, BINS - 1).astype(int)]


def to_bins(levels: np.ndarray, edges: np.ndarray) -> np.ndarray:
    columns = [np.searchsorted(own, column) for own, column in zip(edges, levels.T, strict=True)]
    return np.array(columns, dtype=np.uint8).T


def fit_trends(bins: np.ndarray, scores: np.ndarray) -> Trends:
    """Backfitting: each feature in turn takes the mean, per bin, of what the others leave unexplained."""
    counts = np.stack([np.bincount(column, minlength=BINS) for column in bins.T])
    steps = np.zeros((len(counts), BINS, scores.shape[1]))
    for output, left in enumerate(np.ascontiguousarray((scores - scores.mean(axis=0)).T)):
        for feature in np.tile(np.arange(len(counts)), SWEEPS):
            column = bins[:, feature].astype(np.intp)
            change = np.bincount(column, left, BINS) / (counts[feature] + PRIOR_ROWS)
            steps[feature, :, output] += change
            left -= change[column]
    shares = counts[:, :, None] / len(bins)
    steps -= (shares * steps).sum(axis=1, keepdims=True)
    return Trends(bins, steps, (shares * steps**2).sum(axis=1))
