"""`fedseal demo` and `fedseal simulate`: a whole federation on this machine."""

import os
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack, redirect_stdout, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .options import ANY_PATH, FILE, FOLDER, Command
from .output import json_option, print_json, print_table, progress, say

if TYPE_CHECKING:
    from ..config.run import RunConfig
    from ..simulation.session import Report

COUNT = click.IntRange(min=1)
DEFAULT_PORT = 8000
DEMO_DIGITS = 6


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
        click.option("--audit", is_flag=True, help="Write OUT/evidence, and apart from it OUT/run.key."),
        click.option("--serve", is_flag=True, help="Keep the chain and the dashboard up until Ctrl-C."),
        click.option("--port", type=click.IntRange(0, 65535), help=f"For --serve. [default: {DEFAULT_PORT}]"),
        json_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command()
@shared_options
def demo(**options: Any) -> None:
    """Train and explain a digit classifier across four sites.

    Starts a chain, deploys the contracts, and runs REST and a node for each site on the bundled MNIST sample.

    \b
    Example:
      fedseal demo --fault trainer-4=scale:1000 --serve
    """
    _load_torch()
    from ..simulation.demo import TEST_FILE, TRAINING_FILE, demo_config

    _run(demo_config(), [TRAINING_FILE], test=TEST_FILE, explain=DEMO_DIGITS, always_serves=True, **options)


@click.command()
@click.argument("run_toml", type=FILE)
@click.argument("data", type=ANY_PATH, nargs=-1, required=True)
@click.option("--test", type=ANY_PATH, help="Rows to score on. [default: the sites' held-out rows]")
@click.option("--split", metavar="iid|dirichlet:A", help="How to split one file. [default: iid]")
@click.option("--compare", is_flag=True, help="Also train each site alone and all rows pooled.")
@click.option(
    "--explain", type=COUNT, metavar="N", help="At the end, have the sites explain N of those rows."
)
@shared_options
def simulate(run_toml: Path, data: tuple[Path, ...], **options: Any) -> None:
    """Run run.toml here, with a real chain and real encryption.

    Each DATA is one site, or a single DATA is split among several.

    \b
    Example:
      fedseal simulate run.toml north.csv south.csv east.csv --compare
    """
    from ..config.run import read_run

    config = read_run(run_toml)
    _load_torch()
    _run(config, data, **options)


def _load_torch() -> None:
    """This process forks, and a thread pool does not survive that."""
    progress("Loading torch")
    import torch

    torch.set_num_threads(1)


def _run(
    config: "RunConfig",
    data: Sequence[Path],
    *,
    out: Path,
    audit: bool,
    serve: bool,
    port: int | None,
    as_json: bool,
    explain: int | None,
    compare: bool = False,
    always_serves: bool = False,
    **settings: Any,
) -> None:
    from ..simulation.plan import make_plan
    from ..simulation.session import Wishes, simulated

    if port is None and (serve or always_serves):
        port = DEFAULT_PORT if serve else 0
    plan = make_plan(config, data, **settings)
    wishes = Wishes(out, explain or 0, compare, audit, port, lingers=serve)
    threads = max(1, (os.cpu_count() or 1) // len(plan.sites))
    with ExitStack() as stack:
        with redirect_stdout(sys.stderr):  # a print in model.py must not land in the report
            report = stack.enter_context(simulated(plan, wishes, progress, threads))
        _print(report, as_json)
        if serve:
            progress(f"Serving {report.dashboard} until Ctrl-C")
            with suppress(KeyboardInterrupt):
                threading.Event().wait()
        elif report.dashboard:
            progress("The dashboard ends with the run. --serve keeps it up.")


def _print(report: "Report", as_json: bool) -> None:
    from ..simulation.session import describe_metrics

    if as_json:
        print_json(asdict(report))
        return
    if report.comparison:
        print_table(
            ("trained on", "rows", *report.metrics),
            (
                (
                    row.name,
                    f"{row.training_rows:,}",
                    *(_cell(getattr(row.scores, name)) for name in report.metrics),
                )
                for row in report.comparison
            ),
        )
    scores = f": {describe_metrics(report.metrics)}" if report.metrics else ""
    say(f"Trained {report.parameters:,} parameters{scores}")
    say(f"Model: {report.bundle}")
    for picture in report.pictures:
        if picture.suffix == ".png":
            say(f"Picture: {picture}")
    if report.evidence:
        say(f"Evidence: {report.evidence}")


def _cell(score: float | None) -> str:
    return "undefined" if score is None else f"{score:.4f}"
