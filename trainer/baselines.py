"""Training in the clear and in one process, to measure the encrypted run against."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from .config import TrainingConfig
from .data.records import Records, concatenate
from .data.statistics import site_statistics
from .learner import Blueprint, Learner
from .scores import Scores
from .state import GlobalState, advance

_COLOURS = {"alone": "#9aa5b1", "federated": "#1f6feb", "pooled": "#3e4c59"}
_TITLES = {
    "accuracy": "Accuracy (higher is better)",
    "auc": "AUC (higher is better)",
    "rmse": "RMSE (lower is better)",
    "loss": "Loss (lower is better)",
}


@dataclass(frozen=True)
class Comparison:
    """One way to train, and its scores on the common test rows."""

    name: str
    kind: Literal["alone", "federated", "pooled"]
    training_rows: int
    scores: Scores


def federate(
    learner: Learner,
    state: GlobalState,
    sites: Sequence[Records],
    training: TrainingConfig,
    seed: int | None = None,
    on_round: Callable[[int, GlobalState], object] | None = None,
) -> GlobalState:
    """Pools the statistics, then runs every round, with no clipping, rounding or encryption.

    `sites` holds each site's training rows. `on_round` gets each round's number, from 1, and its result.
    """
    rng = np.random.default_rng(seed)
    statistics = [site_statistics(site, learner.blueprint.schema) for site in sites]
    state = state.with_statistics(_mean_by_rows(statistics, sites))
    for number in range(1, training.rounds + 1):
        rate = training.learning_rate * training.learning_rate_decay ** (number - 1)
        count = max(1, round(training.fraction * len(sites)))
        sampled = [sites[index] for index in rng.choice(len(sites), count, replace=False)]
        updates = [
            learner.train(state, site, rate, training.epochs, int(rng.integers(2**63))) for site in sampled
        ]
        state = advance(state, _mean_by_rows(updates, sampled), training, learner.layout)
        if on_round:
            on_round(number, state)
    return state


def compare(
    blueprint: Blueprint,
    state: GlobalState,
    sites: Mapping[str, Records],
    test: Records,
    federated: Scores,
    seed: int | None = None,
) -> list[Comparison]:
    """Each site alone, then the federation, then all rows pooled: from the same state and settings."""
    learner = Learner(blueprint)

    def trained_on(records: Records) -> Scores:
        return learner.evaluate(federate(learner, state, [records], blueprint.training, seed), test)

    pooled = concatenate(list(sites.values()))
    return [
        *(Comparison(f"{name} alone", "alone", len(site), trained_on(site)) for name, site in sites.items()),
        Comparison("federated", "federated", len(pooled), federated),
        Comparison("pooled", "pooled", len(pooled), trained_on(pooled)),
    ]


def plot_comparison(rows: Sequence[Comparison], path: Path) -> None:
    """One panel for each score. Dots, because bars from zero would hide the differences."""
    from matplotlib.figure import Figure

    shown = [name for name in _TITLES if any(getattr(row.scores, name) is not None for row in rows)] or [
        "loss"
    ]
    figure = Figure(figsize=(2.2 + 3.2 * len(shown), 1.2 + 0.36 * len(rows)), layout="constrained")
    panels = figure.subplots(1, len(shown), sharey=True, squeeze=False)[0]
    for panel, name in zip(panels, shown, strict=True):
        for position, row in enumerate(rows):
            if (value := getattr(row.scores, name)) is None:
                continue
            colour = _COLOURS[row.kind]
            panel.plot(value, position, "o", color=colour, markersize=8)
            label = panel.annotate(f"{value:#.4g}", (value, position), (8, -3), textcoords="offset points")
            label.set(fontsize=9, bbox={"color": "white", "pad": 1})  # over the federated line
            if row.kind == "federated":
                panel.axvline(value, color=colour, linewidth=1, alpha=0.3)
        panel.set_title(_TITLES[name], fontsize=11)
        panel.margins(x=0.3)
        panel.locator_params(axis="x", nbins=4)
        panel.tick_params(axis="y", length=0)
        panel.spines[["top", "right", "left"]].set_visible(False)
    labels = [f"{row.name} ({row.training_rows:,} rows)" for row in rows]
    panels[0].set_yticks(range(len(rows)), labels, parse_math=False)
    panels[0].set_ylim(len(rows) - 0.5, -0.5)
    figure.suptitle(f"Alone, federated and pooled, on the same {rows[0].scores.rows:,} test rows")
    figure.savefig(path, dpi=150)


def _mean_by_rows(vectors: Sequence[np.ndarray], sites: Sequence[Records]) -> np.ndarray:
    total = sum(len(site) * vector.astype(np.float64) for vector, site in zip(vectors, sites, strict=True))
    return np.asarray(total) / sum(map(len, sites))
