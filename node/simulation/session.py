"""A simulated run from start to finish, and what it leaves in its folder."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ...contracts.types import Ending
from ...trainer.baselines import compare, plot_comparison
from ...trainer.learner import Learner
from ..errors import ConfigError, NodeError
from ..runs.models import choose_round, export_bundle
from .federation import Simulation
from .watch import RoundReport, watch


@dataclass
class Report:
    parameters: int
    metrics: dict[str, float]
    rounds: list[RoundReport]
    bundle: Path
    pictures: list[Path] = field(default_factory=list)
    comparison: list[dict[str, Any]] | None = None


def finish(
    simulation: Simulation, out: Path, on_round: Callable[[RoundReport], object] | None = None
) -> Report:
    """Follows the run to its end, and leaves the last model's bundle in `out`/model."""
    rounds, run, opened = watch(simulation, on_round), simulation.run, simulation.opened
    if run.ending is Ending.NO_STATISTICS:
        raise NodeError("The sites' scaling statistics could not be summed. Their messages are above.")
    if not any(each.outcome == "updated" for each in rounds):
        raise NodeError("No round had enough accepted updates to change the model. The reasons are above.")
    export_bundle(opened, run, "last", out / "model", measured=rounds[-1].metrics)
    return Report(len(opened.state(run.model).weights), rounds[-1].metrics, rounds, out / "model")


def compare_with_baselines(simulation: Simulation, report: Report, out: Path) -> None:
    """Trains each site alone and all rows pooled, in the clear, from the same model and settings."""
    plan, opened, run = simulation.plan, simulation.opened, simulation.run
    rows = plan.evaluation_rows()
    if not len(rows):
        raise ConfigError(
            "A comparison needs rows to score on. Pass --test, or set training.holdout above 0."
        )
    federated = Learner(opened.blueprint).evaluate(opened.state(choose_round(run, "last")[1]), rows)
    initial = opened.state(run.terms.initial_model)
    results = compare(opened.blueprint, initial, plan.training_rows(), rows, federated, plan.seed)
    plot_comparison(results, out / "comparison.png")
    report.comparison = [asdict(result) for result in results]
    report.pictures.append(out / "comparison.png")
