"""The background rows that one job draws from, scored once."""

from dataclasses import dataclass

import numpy as np

from .background import Background
from .scorer import Scorer


@dataclass(frozen=True)
class Pool:
    """Rows in order of predicted class and then confidence, so that an evenly spaced draw is stratified."""

    scorer: Scorer
    background: Background
    indices: np.ndarray  # (rows,) into the background
    scores: np.ndarray  # (rows, outputs)
    base: np.ndarray  # (outputs,)

    def __len__(self) -> int:
        return len(self.indices)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Positions in the pool, one from each of `count` equal strata. Every row is equally likely."""
        return (np.arange(count) * len(self) + rng.integers(len(self), size=count)) // count

    def raw(self, positions: np.ndarray) -> np.ndarray:
        return self.background.raw(self.indices[positions])


def score_pool(scorer: Scorer, background: Background, size: int, rng: np.random.Generator) -> Pool:
    """A pool of `size` rows picked at random, or of the whole background if that is no larger."""
    indices = np.sort(rng.choice(len(background), min(size, len(background)), replace=False))
    scores = np.concatenate(
        [scorer.score(background.raw(indices[batch])) for batch in scorer.batches(len(indices))]
    )
    order = np.lexsort((scores.max(axis=1), scores.argmax(axis=1)))
    return Pool(scorer, background, indices[order], scores[order], scores.mean(axis=0))
