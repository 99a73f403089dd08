"""The background rows that one job draws from, scored once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .background import Background
from .features import levels
from .scorer import Scorer
from .trends import Trends, bin_edges, fit_trends, to_bins


@dataclass(frozen=True)
class Pool:
    """Rows in order of predicted class and then confidence, so that an evenly spaced draw is stratified."""

    scorer: Scorer
    background: Background
    indices: np.ndarray  # (rows,) into the background
    scores: np.ndarray  # (rows, outputs)
    base: np.ndarray  # (outputs,)
    bins: np.ndarray  # (rows, features)

    def __len__(self) -> int:
        return len(self.indices)

    @cached_property
    def trends(self) -> Trends:
        return fit_trends(self.bins, self.scores)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Positions in the pool, one from each of `count` equal strata. Every row is equally likely."""
        return (np.arange(count) * len(self) + rng.integers(len(self), size=count)) // count

    def raw(self, positions: np.ndarray) -> np.ndarray:
        return self.background.raw(self.indices[positions])


def score_pool(scorer: Scorer, background: Background, size: int, rng: np.random.Generator) -> Pool:
    """A pool of `size` rows picked at random, or of the whole background if that is no larger."""
    indices = rng.choice(len(background), min(size, len(background)), replace=False)
    edges = bin_edges(levels(background.raw(indices[: scorer.batch_rows])))
    batches = (background.raw(indices[batch]) for batch in scorer.batches(len(indices)))
    parts = [(scorer.score(rows), to_bins(levels(rows), edges)) for rows in batches]
    scores, bins = (np.concatenate(part) for part in zip(*parts, strict=True))
    order = np.lexsort((scores.max(axis=1), scores.argmax(axis=1)))
    return Pool(scorer, background, indices[order], scores[order], scores.mean(axis=0), bins[order])
