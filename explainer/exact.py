"""Shapley values by enumeration: every coalition, against every background row.

A feature in which the row equals a background row changes nothing, so only the others are enumerated.
"""

import math

import numpy as np

from .background import Background
from .features import differing, mix
from .scorer import Scorer


def fits(scorer: Scorer, rows: np.ndarray, background: Background, evaluations: int) -> bool:
    """Whether enumeration takes at most this many model evaluations. Stops reading as soon as it doesn't."""
    if len(rows) * len(background) > evaluations:
        return False
    indices = np.arange(len(background))
    needed = 0.0
    for batch in scorer.batches(len(indices)):
        others = background.raw(indices[batch])
        for row in rows:
            needed += np.exp2(differing(row, others).sum(axis=1).clip(max=64)).sum()
            if needed > evaluations:
                return False
    return True


def shapley_values(scorer: Scorer, row: np.ndarray, background: Background) -> np.ndarray:
    """The values of every output, as (features, outputs)."""
    indices = np.arange(len(background))
    total = np.zeros(())
    for batch in scorer.batches(len(indices)):
        others = background.raw(indices[batch])
        differs = differing(row, others)
        counts = differs.sum(axis=1)
        for count in np.unique(counts):
            alike = counts == count
            total = total + _sum_over(scorer, row, others[alike], differs[alike])
    return total / len(background)


def _sum_over(scorer: Scorer, row: np.ndarray, others: np.ndarray, differs: np.ndarray) -> np.ndarray:
    """The sum of the values against background rows that each differ in the same number of features."""
    players = int(differs[0].sum())
    # Coalition number n holds a differing feature if n has that feature's bit set.
    bits = np.where(differs, 1 << (differs.cumsum(axis=1) - differs), 0).astype(np.int32)
    joining = [1 / (players * math.comb(players - 1, size)) for size in range(players)]
    weight_inside, weight_outside = np.array([0, *joining]), -np.array([*joining, 0])

    total = np.zeros(())
    count = len(others) << players
    for batch in scorer.batches(count):
        other, number = np.divmod(np.arange(*batch.indices(count), dtype=np.int32), 1 << players)
        coalitions = (bits[other] & number[:, None]) != 0
        scores = scorer.score(mix(row, others[other], coalitions))
        size = np.bitwise_count(number)[:, None]
        inside = coalitions.T @ (weight_inside[size] * scores)
        outside = (differs[other] ^ coalitions).T @ (weight_outside[size] * scores)
        total = total + inside + outside
    return total
