"""`fedseal demo` and `fedseal simulate`: a whole federation on this machine."""

import os
import sys
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .options import ANY_PATH, FILE, FOLDER, Command
from .output import json_option, print_json, print_table, progress, say

if TYPE_CHECKING:
    from ..simulation.plan import Plan
    from ..simulation.session import Report
    from ..simulation.watch import RoundReport

COUNT = click.IntRange(min=1)


@dataclass(frozen=True)
class Wishes:
    """What to do beside the run itself."""

    out: Path
    as_json: bool
    compare: bool = False


def shared_options(command: Command) -> Command:
    options = [
        click.option("--trainers", type=COUNT, help="Sites to split one file into. [default: 4]"),
        click.option(
            "--validators", type=COUNT, help="How many of the sites also validate. [default: up to 3]"
        ),
        click.option("--rounds", type=COUNT, help="Rounds, in place of the run's."),
        click.option("--deadline", type=COUNT, metavar="SECONDS", help="Time for a round's training."),
        click.option("--seed", type=click.IntRange(0, 2**63 - 1), help="Repeats the split and the training."),
        click.option(
            "--fault",
            "faults",
            multiple=True,
            metavar="NAME=KIND[@ROUND]",
            help=(
                "Makes a site misbehave: scale:X, noise, garbage, sign-flip, label-flip, free-ride, "
                "crash or slow."
            ),
        ),
        click.option("--out", type=FOLDER, default="out", show_default=True, help="Where the results go."),
        json_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command()
@shared_options
def demo(out: Path, as_json: bool, **settings: Any) -> None:
    """Train and explain a digit classifier across four sites.

    Starts a chain, deploys the contracts, and runs a node for each site on the bundled MNIST sample.

    \b
    Example:
      fedseal demo --fault trainer-4=scale:1000
    """
    _load_torch()
    from ..simulation.demo import TEST_FILE, TRAINING_FILE, demo_config
    from ..simulation.plan import make_plan

    _run(make_plan(demo_config(), [TRAINING_FILE], test=TEST_FILE, **settings), Wishes(out, as_json))


@click.command()
@click.argument("run_toml", type=FILE)
@click.argument("data", type=ANY_PATH, nargs=-1, required=True)
@click.option("--test", type=ANY_PATH, help="Rows to score on. [default: the sites' held-out rows]")
@click.option("--split", metavar="iid|dirichlet:A", help="How to split one file. [default: iid]")
@click.option("--compare", is_flag=True, help="Also train each site alone and all rows pooled.")
@shared_options
def simulate(
    run_toml: Path, data: tuple[Path, ...], compare: bool, out: Path, as_json: bool, **settings: Any
) -> None:
    """Run run.toml here, with a real chain and real encryption.

    Each DATA is one site, or a single DATA is split among several.

    \b
    Example:
      fedseal simulate run.toml north.csv south.csv east.csv --compare
    """
    from ..config.run import read_run

    config = read_run(run_toml)
    _load_torch()
    from ..simulation.plan import make_plan

    _run(make_plan(config, data, **settings), Wishes(out, as_json, compare))


def _load_torch() -> None:
    """This process forks, and a thread pool does not survive that."""
    progress("Loading torch")
    import torch

    torch.set_num_threads(1)


def _run(plan: "Plan", wishes: Wishes) -> None:
    from ...trainer.bundle import check_destination
    from ..simulation.federation import launch
    from ..simulation.session import compare_with_baselines, finish

    check_destination(wishes.out / "model")
    wishes.out.mkdir(parents=True, exist_ok=True)
    roster = plan.config.roster
    for note in plan.notes:
        progress(note)
    progress(f"Starting a chain and {len(roster.trainers)} sites, of which {len(roster.validators)} validate")
    threads = max(1, (os.cpu_count() or 1) // len(plan.sites))
    with redirect_stdout(sys.stderr), launch(plan, threads=threads) as simulation:
        report = finish(simulation, wishes.out, lambda ended: progress(_round_line(ended, plan)))
        if wishes.compare:
            progress("Training each site alone, and all rows pooled")
            compare_with_baselines(simulation, report, wishes.out)
    _print(report, wishes.as_json)


def _round_line(ended: "RoundReport", plan: "Plan") -> str:
    parts = [
        f"{len(ended.accepted)} accepted",
        *(f"{name} {reason}" for name, reason in ended.reasons.items()),
    ]
    if ended.outcome != "updated":
        parts.append(f"model unchanged ({ended.outcome})")
    scores = f"; {_scores(ended.metrics)}" if ended.metrics else ""
    return f"Round {ended.round}/{plan.config.training.rounds} ({ended.seconds:.1f} s): {', '.join(parts)}{scores}"


def _scores(metrics: dict[str, float]) -> str:
    return ", ".join(
        f"{name} {value:.2%}" if name == "accuracy" else f"{name} {value:.4g}"
        for name, value in metrics.items()
    )


def _print(report: "Report", as_json: bool) -> None:
    if as_json:
        paths = {"bundle": str(report.bundle), "pictures": [str(picture) for picture in report.pictures]}
        print_json(asdict(report) | paths)
        return
    if report.comparison:
        rows = [
            (
                row["name"],
                f"{row['training_rows']:,}",
                *(f"{row['scores'][name] or 0:.4f}" for name in report.metrics),
            )
            for row in report.comparison
        ]
        print_table(("trained on", "rows", *report.metrics), rows)
    say(f"Trained {report.parameters:,} parameters. {_scores(report.metrics).capitalize()}".strip())
    say(f"Model: {report.bundle}")
    for picture in report.pictures:
        say(f"Picture: {picture}")
