"""A report as text. Every string goes through `_text`, since members choose their own names."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import timedelta
from decimal import Decimal

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from ..errors import ChainError
from ..text import one_line
from .report import Gas, Report
from .rounds import Round
from .runs import Run
from .updates import rounded

REFRESH_SECONDS = 1.0
# A file or a pipe has no width, and a wrapped line would hide from grep.
UNWRAPPED = 10_000
COLOURS = {
    **dict.fromkeys(("accepted", "updated", "submitted", "voted", "checked", "ready"), "green"),
    **dict.fromkeys(("awaited", "declined", "late", "absent", "suspended"), "yellow"),
    "refused": "red",
}


def show(report: Report) -> None:
    _print(_console(), render(report))


def watch(read: Callable[[], Report]) -> None:
    """Redraws a terminal. Anything else gets the text again whenever more than the clock has changed."""
    console = _console()
    if console.is_terminal:
        with Live(console=console, auto_refresh=False) as live:
            for report, failure in _follow(read):
                live.update(render(report, failure), refresh=True)
    else:
        last = None
        for report, failure in _follow(read):
            if (news := (report.summary, report.members, report.details, failure)) != last:
                _print(console, Group(render(report, failure), Text()))
                last = news


def render(report: Report, failure: str | None = None) -> RenderableType:
    parts: list[RenderableType] = [_text(_headline(report), "bold"), _text(report.summary)]
    if failure:
        parts.insert(0, _text(f"This may be out of date. {failure}", "bold red"))
    if report.gas:
        parts.append(_gas(report.gas, (report.rounds or 0) - (report.round or 0)))
    if report.details:
        parts += [Text(), _members(report, report.details)]
    if report.history:
        parts += [Text(), _rounds(report.history)]
    if setbacks := list(_setbacks(report.history)):
        parts += [Text(), _table(("round", "trainer", "verdict", "reason"), setbacks)]
    return Group(*parts)


def _follow(read: Callable[[], Report]) -> Iterator[tuple[Report, str | None]]:
    report, failure = read(), None
    while True:
        yield report, failure
        time.sleep(REFRESH_SECONDS)
        try:
            report, failure = read(), None
        except ChainError as error:
            failure = str(error)


def _headline(report: Report) -> str:
    if report.run is None:
        return f"Federation {report.federation.address}, with {report.federation.members} members"
    place = "" if report.round is None else f", round {report.round} of {report.rounds}"
    clock = "" if report.seconds_left is None else f", {timedelta(seconds=report.seconds_left)} left"
    return f"Run {report.run}{place}: {report.phase if report.state == 'running' else report.state}{clock}"


def _gas(gas: Gas, rounds_to_come: int) -> Text:
    sentence = f"{gas.site} has gas for about {gas.rounds:,} more rounds"
    if gas.rounds >= rounds_to_come:
        return _text(f"{sentence}.")
    return _text(f"{sentence}, and {rounds_to_come:,} are to come. Ask the admin to fund it.", "yellow")


def _members(report: Report, run: Run) -> Table:
    header = ["member", "roles", "state", "strikes", "points", "earned", "reputation"]
    rows = [
        [
            standing.name,
            " ".join(standing.roles),
            member.state,
            f"{standing.strikes}/{run.strike_limit}"
            + (f", suspended until round {standing.returns_at}" if standing.returns_at else ""),
            f"{standing.trainer_points + standing.validator_points:,}",
            coins(standing.earned),
            "" if standing.reputation is None else f"{standing.reputation:.3f}",
        ]
        for member, standing in zip(report.members, run.members, strict=True)
    ]
    return _table(header, rows)


def _rounds(history: Sequence[Round]) -> Table:
    names = list(dict.fromkeys(name for each in history for name in each.metrics))
    rows = [
        [
            str(each.round),
            each.outcome or each.phase,
            "" if each.phase in ("train", "check") else _accepted(each),
            rounded(each.bound),
            "" if each.ended_at is None else str(each.ended_at - each.started_at),
            *(_score(name, each.metrics.get(name)) for name in names),
            (each.model or "")[:12],
        ]
        for each in history
    ]
    return _table(("round", "outcome", "accepted", "bound", "seconds", *names, "model"), rows)


def _accepted(judged: Round) -> str:
    return f"{len(judged.accepted)}/{sum(update.state != 'not-sampled' for update in judged.updates)}"


def _setbacks(history: Sequence[Round]) -> Iterator[Sequence[str]]:
    for each in history:
        for update in each.updates:
            if update.state in ("refused", "late", "declined"):
                reason = update.reason + " (a strike)" * update.strike
                yield str(each.round), update.trainer, update.verdict or update.state, reason
        if each.reason and each.outcome != "updated":
            yield str(each.round), "", str(each.outcome), each.reason


def _score(name: str, value: float | None) -> str:
    return "" if value is None else f"{value:.2%}" if name == "accuracy" else f"{value:.4g}"


def coins(wei: str) -> str:
    return f"{float(Decimal(wei).scaleb(-18)):.6g}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """Leaves out the columns that are empty."""
    table = Table(box=None, pad_edge=False, header_style="dim")
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    for column in columns:
        table.add_column(column[0], overflow="fold")
    for row in list(zip(*columns, strict=True))[1:]:
        table.add_row(*(_text(cell, COLOURS.get(cell, "")) for cell in row))
    return table


def _text(text: str, style: str = "") -> Text:
    return Text(one_line(text), style)


def _console() -> Console:
    console = Console()
    if not console.is_terminal:
        console.width = UNWRAPPED
    return console


def _print(console: Console, content: RenderableType) -> None:
    with console.capture() as capture:
        console.print(content)
    print("\n".join(line.rstrip() for line in capture.get().splitlines()), flush=True)
