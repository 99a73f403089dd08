"""A simulated run from start to finish, and what it leaves in its folder."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from ...contracts.types import Ending
from ...trainer import bundle
from ...trainer.baselines import Comparison, compare, plot_comparison
from ...trainer.learner import Learner
from ..audit import evidence
from ..config.toml import write_toml
from ..errors import ConfigError, NodeError
from ..explaining.explain import explain_in_simulation
from ..runs.models import choose_round, export_bundle
from .federation import Simulation, launch
from .plan import Plan
from .watch import RoundReport, watch

Progress = Callable[[str], object]


@dataclass(frozen=True)
class Wishes:
    """What to do beside the run itself."""

    out: Path
    # How many of the evaluation rows the sites explain together, once the run has ended.
    explain: int = 0
    compare: bool = False
    audit: bool = False
    # Where REST and the dashboard listen, if at all. 0 takes any free port.
    port: int | None = None
    # Whether the user stays after the run, and so could use a second dashboard that holds a key.
    lingers: bool = False


@dataclass
class Report:
    parameters: int
    metrics: dict[str, float]
    rounds: list[RoundReport]
    bundle: Path
    pictures: list[Path] = field(default_factory=list)
    comparison: list[Comparison] | None = None
    evidence: Path | None = None
    dashboard: str | None = None


@contextmanager
def simulated(plan: Plan, wishes: Wishes, progress: Progress, threads: int = 1) -> Iterator[Report]:
    """Yields once the run has ended. The chain, the nodes and REST stay up until the block does."""
    _check_wishes(plan, wishes)
    roster = plan.config.roster
    for note in plan.notes:
        progress(note)
    progress(f"Starting a chain and {len(roster.trainers)} sites, of which {len(roster.validators)} validate")
    if wishes.port is not None:  # loaded later, it would keep the clock from seeing round 1 start
        import_module("..rest.server", __package__)
    with launch(plan, threads=threads) as simulation, ExitStack() as stack:
        dashboard = None if wishes.port is None else _serve(stack, simulation, wishes.port, progress)
        report = _train(simulation, wishes.out, progress)
        report.dashboard = dashboard
        if wishes.explain:
            rows = plan.evaluation_rows().take(slice(wishes.explain))
            progress(
                f"Each site explains {len(rows)} records against its own, and the contract averages them"
            )
            report.pictures += explain_in_simulation(simulation, rows, wishes.out)
        if wishes.audit:
            progress("Auditing the run")
            report.evidence = _audit(simulation, wishes.out)
        if wishes.compare:
            progress("Training each site alone, and all rows pooled")
            report.comparison = _compare(simulation)
            report.pictures.append(wishes.out / "comparison.png")
            plot_comparison(report.comparison, report.pictures[-1])
        if wishes.lingers and wishes.explain:
            _serve_with_key(stack, simulation, progress)
        yield report


def describe_metrics(metrics: dict[str, float]) -> str:
    return ", ".join(
        f"{name} {value:.2%}" if name == "accuracy" else f"{name} {value:.4g}"
        for name, value in metrics.items()
    )


def _check_wishes(plan: Plan, wishes: Wishes) -> None:
    """Whatever would fail after the run fails before it."""
    bundle.check_destination(wishes.out / "model")
    if wishes.audit:
        evidence.check_destination(wishes.out / "evidence")
    if (wishes.compare or wishes.explain) and not len(plan.evaluation_rows()):
        raise ConfigError(
            "There are no rows to score or explain. Pass --test, or set training.holdout above 0."
        )
    if wishes.explain and plan.config.privacy.differential:
        raise ConfigError(
            "Differential privacy turns federated explanations off. Explain the bundle offline."
        )
    wishes.out.mkdir(parents=True, exist_ok=True)


def _serve(stack: ExitStack, simulation: Simulation, port: int, progress: Progress) -> str:
    from ..rest.server import serving

    link, invite = simulation.link, simulation.folder / "invite.toml"
    server = stack.enter_context(serving(link.invite, link.endpoint, "127.0.0.1", port))
    write_toml(invite, link.invite.model_dump(exclude_none=True), "A simulation's federation.")
    progress(f"Dashboard: {server.url}")
    progress(f"In a terminal: fedseal status --watch --invite {invite}")
    return server.url


def _serve_with_key(stack: ExitStack, simulation: Simulation, progress: Progress) -> None:
    """Apart from the first server, which so needs no token."""
    from ..rest.server import serving

    link = simulation.link
    server = stack.enter_context(serving(link.invite, link.endpoint, "127.0.0.1", 0, simulation.admin))
    progress(f"As a member sees it, with the explained rows: {server.url}")


def _train(simulation: Simulation, out: Path, progress: Progress) -> Report:
    total = simulation.plan.config.training.rounds
    rounds = watch(simulation, lambda ended: progress(_describe_round(ended, total)))
    run, opened = simulation.run, simulation.opened
    if run.ending is Ending.NO_STATISTICS:
        raise NodeError("The sites' scaling statistics could not be summed. Their messages are above.")
    if not any(each.outcome == "updated" for each in rounds):
        raise NodeError("No round had enough accepted updates to change the model. The reasons are above.")
    export_bundle(opened, run, "last", out / "model", measured=rounds[-1].metrics)
    return Report(len(opened.state(run.model).weights), rounds[-1].metrics, rounds, out / "model")


def _describe_round(ended: RoundReport, total: int) -> str:
    parts = [f"{len(ended.accepted)} accepted", *(f"{name} {why}" for name, why in ended.reasons.items())]
    if ended.outcome != "updated":
        parts.append(f"model unchanged ({ended.outcome})")
    scores = f"; {describe_metrics(ended.metrics)}" if ended.metrics else ""
    return f"Round {ended.round}/{total} ({ended.seconds:.1f} s): {', '.join(parts)}{scores}"


def _audit(simulation: Simulation, out: Path) -> Path:
    link, opened = simulation.link, simulation.opened
    evidence.write_evidence(link, link.read().run(), out / "evidence", opened.run_key)
    evidence.write_run_key(opened.run_key, out / "run.key")
    return out / "evidence"


def _compare(simulation: Simulation) -> list[Comparison]:
    """Trains each site alone and all rows pooled, in the clear, from the same model and settings."""
    plan, opened, run = simulation.plan, simulation.opened, simulation.run
    rows = plan.evaluation_rows()
    federated = Learner(opened.blueprint).evaluate(opened.state(choose_round(run, "last")[1]), rows)
    initial = opened.state(run.terms.initial_model)
    return compare(opened.blueprint, initial, plan.training_rows(), rows, federated, plan.seed)
