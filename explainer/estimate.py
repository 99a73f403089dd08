"""Interventional SHAP values for any torch model that maps raw rows to logits.

The values are linear in the background, so the sites' results, weighted by their rows, average to the result
on their pooled rows. `effort` is a site's share of those rows: its sampling noise averages out in that mean,
so it does that share of the work.

The default method is unbiased. Its error is |estimate - exact| / |exact| in the Euclidean norm over the rows,
at full effort or in the mean over all sites. On a table expect under 5%: trained nets measure 2-3.5%, and
random ones, which are mostly interactions, 3-4.5%. On the patches of MNIST digits expect about 6%.
"""

import math
from collections.abc import Callable

import numpy as np
import torch

from . import exact, permutation
from .attributions import Attributions
from .background import Background
from .config import Link, Method
from .errors import ExplainerError
from .features import feature_count
from .pool import Pool, score_pool
from .scorer import Scorer

# Background rows drawn for each explained row at full effort.
TABLE_DRAWS: dict[Method, int] = {"permutation": 1024, "kernel": 100}
IMAGE_DRAWS: dict[Method, int] = {"permutation": 128, "kernel": 16, "gradient": 256}
MIN_DRAWS = 8
POOL_ROWS_PER_DRAW = 32
IMPORTANCE_DRAWS = 64  # for each of a row's two estimates: the mean over rows removes their noise

MAX_EXACT_EVALUATIONS = 2**26
MAX_KERNEL_FEATURES = 500


def outputs(model: torch.nn.Module, rows: np.ndarray, link: Link) -> np.ndarray:
    """What `explain` explains, as (rows, outputs)."""
    rows = _as_rows(rows)
    return Scorer(model, link, rows.shape[1:]).score(rows)


def explain(
    model: torch.nn.Module,
    rows: np.ndarray,
    classes: np.ndarray,
    background: Background,
    *,
    link: Link,
    method: Method = "permutation",
    effort: float = 1.0,
    rng: np.random.Generator,
    on_row: Callable[[int], object] | None = None,
) -> Attributions:
    """Explains output `classes[i]` of `rows[i]`. `on_row` hears how many rows are done."""
    _check_share(background, effort)
    rows, classes = _as_rows(rows), np.asarray(classes)
    scorer = _checked_scorer(model, rows, background, link, method)
    scores = scorer.score(rows)
    _check_classes(classes, *scores.shape)

    draws = _draws(rows.shape[1:], background, method, effort)
    pool = score_pool(scorer, background, POOL_ROWS_PER_DRAW * draws, rng)
    values = []
    for row, output, chosen in zip(rows, scores, classes.tolist(), strict=True):
        values.append(_estimate(pool, row, output, slice(chosen, chosen + 1), method, draws, rng)[:, 0])
        if on_row:
            on_row(len(values))
    return Attributions(pool.base[classes], np.stack(values), scores[np.arange(len(rows)), classes])


def importance(
    model: torch.nn.Module,
    background: Background,
    sample_rows: int,
    *,
    link: Link,
    method: Method = "permutation",
    effort: float = 1.0,
    rng: np.random.Generator,
) -> np.ndarray:
    """Mean |SHAP| of the background's own rows, as (outputs, features).

    `sample_rows` is the sample's size over all sites, of which this one explains `effort`. The work per row
    stays the same, since noise inflates an absolute value and that would not average out.
    """
    _check_share(background, effort)
    count = min(math.ceil(sample_rows * effort), len(background))
    if count < 1:
        raise ExplainerError(f"Importance can't be taken over {sample_rows} rows. Ask for at least one.")
    rows = background.raw(rng.choice(len(background), count, replace=False))
    scorer = _checked_scorer(model, rows, background, link, method)

    full_draws = _draws(rows.shape[1:], background, method, 1.0)
    draws = min(full_draws, IMPORTANCE_DRAWS)
    pool = score_pool(scorer, background, POOL_ROWS_PER_DRAW * full_draws, rng)
    total = np.zeros(())
    for row, output in zip(rows, scorer.score(rows), strict=True):
        first = _estimate(pool, row, output, slice(None), method, draws, rng)
        second = first if method == "exact" else _estimate(pool, row, output, slice(None), method, draws, rng)
        # A jackknife: noise inflates each estimate's magnitude about twice as much as it does their mean's.
        total = total + np.abs(first + second) - (np.abs(first) + np.abs(second)) / 2
    return np.maximum(total / count, 0).T


def _estimate(
    pool: Pool,
    row: np.ndarray,
    output: np.ndarray,
    wanted: slice,
    method: Method,
    draws: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """One row's values for the wanted outputs, as (features, outputs), summing to `output - pool.base`."""
    if method == "permutation":
        values = permutation.shapley_values(pool, row, output, wanted, draws, rng)
    elif method == "exact":
        values = exact.shapley_values(pool.scorer, row, pool.background)[:, wanted]
    else:
        from . import shap_explainers  # importing shap takes seconds

        explainer = shap_explainers.kernel_values if method == "kernel" else shap_explainers.gradient_values
        values = explainer(pool, row, wanted, draws, rng)
    # shap's explainers see a few rows of the pool and so miss its mean. The others miss by rounding only.
    residual = (output - pool.base)[wanted] - values.sum(axis=0)
    return values + residual * permutation.shares_by_size(values)


def _draws(raw_shape: tuple[int, ...], background: Background, method: Method, effort: float) -> int:
    if method == "exact":
        return len(background)
    full = TABLE_DRAWS[method] if len(raw_shape) == 1 else IMAGE_DRAWS[method]
    return max(math.ceil(full * effort), MIN_DRAWS)


def _as_rows(rows: np.ndarray) -> np.ndarray:
    rows = np.asarray(rows, dtype=np.float32)
    if rows.size == 0:
        raise ExplainerError("There is nothing to explain. Pass at least one row with at least one feature.")
    return rows


def _check_share(background: Background, effort: float) -> None:
    if len(background) == 0:
        raise ExplainerError("The background is empty. Pass at least one row to compare with.")
    if not 0 < effort <= 1:
        raise ExplainerError(f"The effort is {effort}. Pass this site's share of the rows, in (0, 1].")


def _check_classes(classes: np.ndarray, rows: int, outputs: int) -> None:
    if classes.shape != (rows,) or classes.dtype.kind not in "iu":
        raise ExplainerError(f"Pass one whole number for each of the {rows} rows: the class to explain.")
    if classes.min() < 0 or classes.max() >= outputs:
        raise ExplainerError(f"The model has {outputs} outputs. Pass classes from 0 to {outputs - 1}.")


def _checked_scorer(
    model: torch.nn.Module, rows: np.ndarray, background: Background, link: Link, method: Method
) -> Scorer:
    """The model's scorer, once it is clear that this method can explain these rows."""
    raw_shape = rows.shape[1:]
    features = feature_count(raw_shape, method)
    background_shape = background.raw(np.zeros(1, dtype=np.int64)).shape[1:]
    if background_shape != raw_shape:
        raise ExplainerError(
            f"The rows have shape {raw_shape} and the background's have {background_shape}. "
            "Read both with the same schema."
        )
    if method == "kernel" and features > MAX_KERNEL_FEATURES:
        raise ExplainerError(
            f'The "kernel" method takes at most {MAX_KERNEL_FEATURES} columns, not {features}. '
            'Use "permutation".'
        )
    scorer = Scorer(model, link, raw_shape)
    if method == "exact" and not exact.fits(scorer, rows, background, MAX_EXACT_EVALUATIONS):
        raise ExplainerError(
            f'The "exact" method would evaluate the model more than {MAX_EXACT_EVALUATIONS:,} times. '
            'Use "permutation", or fewer rows and a smaller background.'
        )
    if not np.allclose(scorer.score(rows[:1]), scorer.score(rows[:1]), rtol=1e-4, atol=1e-6):
        raise ExplainerError(
            "The model answers at random in evaluation mode, so it has no SHAP values. "
            "If it calls torch.nn.functional.dropout, pass training=self.training."
        )
    return scorer
