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
        everyone = np.tile(np.arange(len(pool)), round(draws / len(pool)))
        return _walks(pool, everyone, row, output, wanted, rng).mean(axis=0)

    halves = np.stack([pool.draw(draws // 2, rng), pool.draw(draws // 2, rng)])
    samples = _walks(pool, halves.ravel(), row, output, wanted, rng)
    trends = pool.trends.at(halves.ravel(), wanted)
    shape = (*halves.shape, *samples.shape[1:])
    return _corrected_mean(
        samples.reshape(shape),
        trends.reshape(shape),
        pool.trends.variance[:, wanted],
        (output - pool.base)[wanted],
    )


def _walks(
    pool: Pool,
    positions: np.ndarray,
    row: np.ndarray,
    output: np.ndarray,
    wanted: slice,
    rng: np.random.Generator,
) -> np.ndarray:
    batches = pool.scorer.batches(len(positions))
    return np.concatenate([_walk(pool, positions[batch], row, output, wanted, rng) for batch in batches])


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
        mixed = np.concatenate([mix(row, starts, coalitions), mix(row, starts, ~coalitions)])
        scores = pool.scorer.score(mixed)[:, wanted]
        lead[walk[batch], step[batch]] = scores[: len(starts)] - scores[len(starts) :]
    changes = np.diff(lead, axis=1) / 2
    return changes[np.arange(len(others))[:, None], turn] * differs[:, :, None]


def _corrected_mean(
    samples: np.ndarray, trends: np.ndarray, trend_variance: np.ndarray, total: np.ndarray
) -> np.ndarray:
    """The mean of (halves, draws, features, outputs), less the noise that two known means reveal.

    Over the pool each trend averages zero, and the values sum to `total`. Each half is corrected with
    coefficients from the other, which keeps the estimate unbiased however few its draws. A bias would be the
    same at every site, and stay in their mean.
    """
    means, imbalance = samples.mean(axis=1), trends.mean(axis=1)
    samples, trends = samples - means[:, None], trends - imbalance[:, None]
    spread = np.maximum((trends**2).mean(axis=1), trend_variance) + np.finfo(float).tiny
    slopes = (samples * trends).mean(axis=1) / spread
    values = means - slopes[::-1] * imbalance
    residual = total - values.sum(axis=1, keepdims=True)
    return (values + residual * shares_by_size((samples**2).mean(axis=1))[::-1]).mean(axis=0)


def shares_by_size(values: np.ndarray) -> np.ndarray:
    """Shares of one over the features of (..., features, outputs): by |value|, or equal if all are zero."""
    sizes = np.abs(values) + ~values.any(axis=-2, keepdims=True)
    return sizes / sizes.sum(axis=-2, keepdims=True)
