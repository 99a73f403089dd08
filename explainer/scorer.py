"""A torch model as a function from raw rows to the outputs that are explained."""

import copy
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from .config import Link
from .errors import ExplainerError

BATCH_CELLS = 2**17
MIN_BATCH_ROWS, MAX_BATCH_ROWS = 8, 2048


class Scorer(torch.nn.Module):
    """Runs a private copy in evaluation mode, so the caller's model never changes, even for a moment."""

    def __init__(self, model: torch.nn.Module, link: Link, raw_shape: Sequence[int]) -> None:
        super().__init__()
        self.model = _copy(model).eval().requires_grad_(False)
        self.link = link
        self.batch_rows = min(max(BATCH_CELLS // math.prod(raw_shape), MIN_BATCH_ROWS), MAX_BATCH_ROWS)
        self.device = next(itertools.chain(model.parameters(), model.buffers()), torch.empty(0)).device

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        try:
            # The clone protects the rows from a first layer that works in place.
            logits = self.model(rows.clone()).reshape(len(rows), -1)
        except Exception as error:
            raise ExplainerError(
                f"The model failed on a batch of {len(rows)} rows ({type(error).__name__}: {error}). "
                "Make it take any number of rows, and any mix of their cells."
            ) from error
        if self.link == "identity":
            return logits
        return logits.sigmoid() if logits.shape[1] == 1 else logits.softmax(dim=1)

    def batches(self, count: int) -> Iterator[slice]:
        return (slice(start, start + self.batch_rows) for start in range(0, count, self.batch_rows))

    def score(self, rows: np.ndarray) -> np.ndarray:
        """The outputs as float64, in shape (rows, outputs)."""
        with torch.no_grad():
            parts = [self(self.tensor(rows[batch])).cpu().numpy() for batch in self.batches(len(rows))]
        scores = np.concatenate(parts, dtype=np.float64)
        if not np.isfinite(scores).all():
            raise ExplainerError(
                "The model's output is NaN or infinite. Check the rows for extreme cells, "
                "or explain a round from before the model diverged."
            )
        return scores

    def tensor(self, rows: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.require(rows, np.float32, ["C", "W"])).to(self.device)


def _copy(model: torch.nn.Module) -> torch.nn.Module:
    # deepcopy refuses a tensor that is part of a graph, as weight_norm and cached activations leave behind.
    detached = {
        id(value): value.detach().clone()
        for module in model.modules()
        for value in (*vars(module).values(), *module.buffers(recurse=False))
        if isinstance(value, torch.Tensor) and not value.is_leaf
    }
    return copy.deepcopy(model, detached)
