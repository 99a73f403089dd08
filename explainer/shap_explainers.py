"""shap's own KernelExplainer and GradientExplainer, fed in batches and given a private random generator."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace
from unittest import mock

import numpy as np
import shap
import torch
from shap.explainers import _gradient, _kernel

from .features import differing, per_cell
from .pool import Pool

_patch_lock = threading.Lock()


def kernel_values(
    pool: Pool, row: np.ndarray, wanted: slice, draws: int, rng: np.random.Generator
) -> np.ndarray:
    """Values of the wanted outputs, as (features, outputs), against at most 255 drawn rows."""
    sources = np.concatenate([row[None], pool.raw(pool.draw(min(draws, len(pool)), rng))])

    # shap holds all of its mixed rows at once. It gets one byte a feature, naming the row to take that
    # feature from, which keeps them small and makes a patch one feature.
    def score(origins: np.ndarray) -> np.ndarray:
        mixed = (
            np.take_along_axis(sources, per_cell(origins[batch], row.shape), axis=0)
            for batch in pool.scorer.batches(len(origins))
        )
        return np.concatenate([pool.scorer.score(rows)[:, wanted] for rows in mixed])

    origins = differing(row, sources) * np.arange(len(sources), dtype=np.uint8)[:, None]
    with _drawing_from(rng, _kernel):
        # By default shap would zero all but ten features.
        values = shap.KernelExplainer(score, origins[1:]).shap_values(origins[:1], l1_reg=False, silent=True)
    return values[0]


def gradient_values(
    pool: Pool, image: np.ndarray, wanted: slice, draws: int, rng: np.random.Generator
) -> np.ndarray:
    """Expected gradients of the wanted outputs, summed over channels, as (pixels, outputs)."""
    scorer = pool.scorer
    model = torch.nn.Sequential(scorer, _Select(wanted))
    positions = pool.draw(draws, rng)
    total = np.zeros(())
    with _drawing_from(rng, _gradient), torch.enable_grad():
        for batch in scorer.batches(draws):
            others = scorer.tensor(pool.raw(positions[batch]))
            explainer = shap.GradientExplainer(model, [others], batch_size=scorer.batch_rows)
            values = explainer.shap_values([scorer.tensor(image[None])], nsamples=len(others))
            total = total + len(others) * np.asarray(values)[0].sum(axis=0)
    return total.reshape(image[0].size, -1) / draws


class _Select(torch.nn.Module):
    def __init__(self, wanted: slice) -> None:
        super().__init__()
        self.wanted = wanted

    def forward(self, scores: torch.Tensor) -> torch.Tensor:
        return scores[:, self.wanted]


@contextmanager
def _drawing_from(rng: np.random.Generator, module: ModuleType) -> Iterator[None]:
    """shap takes no generator, and reseeds numpy's global one. This module of shap gets its own instead."""
    private = SimpleNamespace(**{**vars(np), "random": np.random.RandomState(rng.integers(2**32))})
    with _patch_lock, mock.patch.object(module, "np", private):
        yield
