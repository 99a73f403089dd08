"""The default estimator: antithetic permutations, each against a background row of its own.

shap's explainers average every coalition over one small background. Drawing a new row for each permutation
samples both at once, so the same number of model evaluations sees far more of either.
"""

import numpy as np

from . import exact
from .features import differing, feature_count, mix
from .pool import Pool


def shapley_values(
    pool: Pool, row: np.ndarray, output: np.ndarray, wanted: slice, draws: int, rng: np.random.Generator
) -> np.ndarray:
    """Values of the wanted outputs, as (features, outputs), that sum to `output - pool.base`."""
    if len(pool) <= draws:
        evaluations = 2 * draws * feature_count(row.shape, "permutation")
        if exact.fits(pool.scorer, row[None], pool.background, evaluations):
            return exact.shapley_values(pool.scorer, row, pool.background)[:, wanted]
        draws = len(pool) * round(draws / len(pool))  # every row equally often

    positions = pool.draw(draws, rng)
    samples = np.concatenate(
        [_walk(pool, positions[batch], row, output, wanted, rng) for batch in pool.scorer.batches(draws)]
    )
    return _mean_summing_to((output - pool.base)[wanted], samples)


def _walk(
    pool: Pool,
    positions: np.ndarray,
    row: np.ndarray,
    output: np.ndarray,
    wanted: slice,
    rng: np.random.Generator,
) -> np.ndarray:
    """Turns each background row into `row` a feature at a time, in a random order and in its reverse.

    Returns the mean change that each feature made, as (positions, features, outputs).
    """
    others = pool.raw(positions)
    differs = differing(row, others)
    features = differs.shape[1]
    # Features that are already equal go last, and are never evaluated.
    turn = np.argsort(rng.random(differs.shape) - differs, axis=1).argsort(axis=1)
    steps = np.arange(features + 1)
    walk, step = np.nonzero((steps > 0) & (steps < differs.sum(axis=1, keepdims=True)))

    # The reverse order meets the complements of the forward order's coalitions, so both are summed up in
    # lead[walk, step] = f(coalition) - f(complement).
    gap = output[wanted] - pool.scores[positions, wanted]
    lead = np.repeat(gap[:, None], features + 1, axis=1)
    lead[:, 0] = -gap
    for batch in pool.scorer.batches(len(walk)):
        starts, coalitions = others[walk[batch]], turn[walk[batch]] < step[batch, None]
        forward = pool.scorer.score(mix(row, starts, coalitions))
        reverse = pool.scorer.score(mix(row, starts, ~coalitions))
        lead[walk[batch], step[batch]] = (forward - reverse)[:, wanted]
    changes = np.diff(lead, axis=1) / 2
    return changes[np.arange(len(others))[:, None], turn] * differs[:, :, None]


def _mean_summing_to(target: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """The samples' mean, corrected by how far their totals miss the known one (a control variate).

    Each feature takes a share of the residual by its covariance with the total. Where the totals vary less
    than the residual, that regression would extrapolate, and the shares shade into the values' sizes.
    """
    values = samples.mean(axis=0)
    residual = target - values.sum(axis=0)
    totals = samples.sum(axis=1)
    covariance = np.einsum("sfo,so->fo", samples, totals - totals.mean(axis=0)) / len(samples)
    shares = covariance + residual**2 * shares_by_size(values)
    whole = shares.sum(axis=0)
    return values + shares * np.divide(residual, whole, out=np.zeros_like(whole), where=whole > 0)


def shares_by_size(values: np.ndarray) -> np.ndarray:
    """Shares in proportion to |values| that sum to one over the features, and are equal if all are zero."""
    sizes = np.abs(values) + ~values.any(axis=0)
    return sizes / sizes.sum(axis=0)
