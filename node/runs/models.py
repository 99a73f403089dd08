"""Choosing one of a run's models, and taking it home."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

from ..errors import ConfigError
from ..ledger.scores import weighted_mean
from ..ledger.state import Run
from .opened import OpenedRun


def choose_round(run: Run, choice: str) -> tuple[int, bytes]:
    """A round's number and its model's digest. `choice` is a number, `last` or `best`."""
    models = {each.number: each.model for each in run.rounds.values() if each.model and each.number > 0}
    if not models:
        raise ConfigError(f"Run {run.id} has trained no model yet. See `fedseal status`.")
    if choice == "last":
        number = max(models)
    elif choice == "best":
        number = _best(run, list(models))
    elif choice.isdecimal() and int(choice) in models:
        number = int(choice)
    else:
        raise ConfigError(
            f"Run {run.id} has no model of round {choice!r}. Name `best`, `last`, or a round "
            f"from {min(models)} to {max(models)} that updated the model."
        )
    return number, models[number]


def export_bundle(
    opened: OpenedRun, run: Run, choice: str, directory: Path, measured: dict[str, float] | None = None
) -> dict[str, Any]:
    """Executes the run's code. Returns the model card, whose scores are `measured` or else the sites' own."""
    from ...trainer.bundle import write_bundle

    number, digest = choose_round(run, choice)
    card = {
        "run": run.id,
        "run_hash": run.hash.hex(),
        "round": number,
        "hash": digest.hex(),
        "scores": measured or _scores(run, number),
        "scored_on": "a simulation's test rows"
        if measured
        else "each site's held-out rows, as a weighted mean",
        "sites": run.trainer_names(range(len(run.roster.trainers))),
    }
    write_bundle(directory, opened.blueprint, opened.state(digest), card)
    return card


def _best(run: Run, numbers: list[int]) -> int:
    """The lowest held-out loss. A mean over fewer sites is not comparable, so only the rounds that the
    most common set of sites scored compete. With no scores, the last."""
    scored = [number for number in numbers if "loss" in _scores(run, number)]
    if not scored:
        return numbers[-1]
    panels = Counter(frozenset(run.rounds[number].scores) for number in scored)
    panel = max(panels, key=lambda sites: (panels[sites], len(sites)))

    def loss(number: int) -> float:
        reports = {site: run.rounds[number].scores[site] for site in panel}
        return weighted_mean(reports, run.roster.samples).get("loss", math.inf)

    return min((number for number in reversed(scored) if panel <= run.rounds[number].scores.keys()), key=loss)


def _scores(run: Run, number: int) -> dict[str, float]:
    return weighted_mean(run.rounds[number].scores, run.roster.samples)
