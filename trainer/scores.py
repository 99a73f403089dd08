"""How well a model does on some rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Scores:
    """A score is None where it is undefined or not finite."""

    rows: int
    loss: float | None = None
    """Log-loss without class weights, or the mean squared error of the scaled target."""
    accuracy: float | None = None
    auc: float | None = None
    """Only for two classes, and only where the rows hold both."""
    rmse: float | None = None
    """In the target's own units."""


def score_classes(logits: np.ndarray, labels: np.ndarray, loss: float) -> Scores:
    if not np.isfinite(logits).all():
        return Scores(len(labels))
    accuracy = float(np.mean(logits.argmax(axis=1) == labels))
    auc = area_under_curve(logits[:, 1] - logits[:, 0], labels == 1) if logits.shape[1] == 2 else None
    return Scores(len(labels), _finite(loss), accuracy, auc)


def score_values(predicted: np.ndarray, actual: np.ndarray, loss: float) -> Scores:
    rmse = math.sqrt(np.mean(np.square(predicted.astype(np.float64) - actual)))
    return Scores(len(actual), _finite(loss), rmse=_finite(rmse))


def area_under_curve(margins: np.ndarray, is_positive: np.ndarray) -> float | None:
    """The chance that a positive row outranks a negative one, with ties counting half."""
    positives, negatives = margins[is_positive], np.sort(margins[~is_positive])
    if not len(positives) or not len(negatives):
        return None
    below = np.searchsorted(negatives, positives, side="left")
    below_or_tied = np.searchsorted(negatives, positives, side="right")
    return float((below + below_or_tied).mean() / (2 * len(negatives)))


def weighted_mean(sites: Sequence[Scores]) -> Scores:
    """Each score's mean by rows, over the sites that have it. A mean of AUCs is not the pooled AUC."""

    def mean(name: str) -> float | None:
        known = [site for site in sites if site.rows and getattr(site, name) is not None]
        rows = sum(site.rows for site in known)
        return sum(getattr(site, name) * site.rows for site in known) / rows if rows else None

    return Scores(sum(site.rows for site in sites), mean("loss"), mean("accuracy"), mean("auc"), mean("rmse"))


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
