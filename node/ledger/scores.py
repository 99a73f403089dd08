"""Scores between floats and the contract's millionths."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...contracts.types import SCORE_ONE, Scores

if TYPE_CHECKING:
    from ...trainer.scores import Scores as SiteScores

UNDEFINED = -1
LARGEST = 2**63 - 1
METRICS = ("loss", "accuracy", "auc", "rmse")


def to_chain(scores: "SiteScores") -> Scores:
    values = (getattr(scores, name) for name in METRICS)
    return Scores(
        scores.rows,
        *(
            UNDEFINED if value is None else max(UNDEFINED, min(LARGEST, round(value * SCORE_ONE)))
            for value in values
        ),
    )


def defined(scores: Scores) -> dict[str, float]:
    """A site's report is its own word, so a share above 1 is dropped."""
    limits = {"accuracy": SCORE_ONE, "auc": SCORE_ONE}
    values = {name: getattr(scores, name) for name in METRICS}
    return {
        name: value / SCORE_ONE for name, value in values.items() if 0 <= value <= limits.get(name, LARGEST)
    }


def weighted_mean(reports: dict[int, Scores], samples: Sequence[int]) -> dict[str, float]:
    """Weighted by the roster's counts, which no site can inflate. A mean of AUCs is not the pooled AUC."""
    sites = [(samples[trainer], defined(scores)) for trainer, scores in reports.items()]
    means = {}
    for name in METRICS:
        if weighted := [(weight, values[name]) for weight, values in sites if name in values]:
            means[name] = sum(weight * value for weight, value in weighted) / sum(
                weight for weight, _ in weighted
            )
    return means
