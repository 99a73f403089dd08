"""Prometheus metrics, for `serve` and for `node`."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from threading import Lock
from typing import get_args
from wsgiref.simple_server import WSGIServer

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ...contracts.types import Outcome, Phase
from ..ledger.state import Ledger, Run
from ..link import Link
from ..views.rounds import PHASES
from ..views.runs import RunState, run_view
from ..views.status import run_deadline
from ..views.updates import update_state
from .listening import explained_bind

Samples = Mapping[tuple[str, ...], float | None]

STATES = get_args(RunState)
FATES = ("accepted", "refused", "late", "declined")


class Source(Collector):
    def __init__(self, read: Callable[[], Iterable[Metric]]) -> None:
        self._read = read

    def collect(self) -> list[Metric]:
        return list(self._read())


def registry_of(read: Callable[[], Iterable[Metric]]) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(Source(read))
    return registry


def serve_node_metrics(link: Link, host: str, port: int) -> WSGIServer:
    """Serves what the node's own ledger says, on a thread that ends with the process."""
    ledger_metrics = LedgerMetrics()

    def read() -> Iterator[Metric]:
        yield from chain_metrics(link.rpc.patience.waiting_for is None, link.follower.block)
        yield from ledger_metrics.read(link.ledger)

    with explained_bind(host, port, "--metrics-port"):
        return start_http_server(port, host, registry_of(read))[0]


def chain_metrics(is_up: bool, block: int) -> Iterator[Metric]:
    yield gauge("chain_up", "Whether this process can follow the chain.", is_up)
    yield gauge("block", "The last block read.", block)


def gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"fedseal_{name}", meaning, value)


@dataclass
class Tally:
    """Counts each ended round once, so that a scrape costs the same however long the run."""

    run: Run
    counted: int = 0
    outcomes: Counter[Outcome | None] = field(default_factory=Counter)
    fates: Counter[tuple[int, str]] = field(default_factory=Counter)

    def catch_up(self) -> None:
        for ended in list(self.run.rounds.values())[self.counted :]:
            if ended.phase is Phase.ENDED:
                self.counted += 1
                self.outcomes[ended.outcome] += 1
                self.fates.update((trainer, update_state(ended, trainer)) for trainer in ended.sampled)


class LedgerMetrics:
    def __init__(self) -> None:
        self._tallies: dict[int, Tally] = {}
        self._lock = Lock()

    def read(self, ledger: Ledger) -> list[Metric]:
        """Of the latest run and all that have not ended. Another thread may be changing the ledger."""
        runs = list(ledger.runs.values())
        families: dict[str, GaugeMetricFamily | CounterMetricFamily] = {}
        for run in (each for each in runs if each.ending is None or each is runs[-1]):
            for name, meaning, labels, samples in _run_samples(run, self._tally(run)):
                kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
                family = families.setdefault(name, kind(f"fedseal_{name}", meaning, labels=["run", *labels]))
                for values, value in samples.items():
                    if value is not None:
                        family.add_metric([str(run.id), *values], value)
        return [gauge("members", "Registered members.", len(ledger.members)), *families.values()]

    def _tally(self, run: Run) -> Tally:
        with self._lock:
            tally = self._tallies.get(run.id)
            if tally is None or tally.run is not run:  # A reorg makes a new ledger.
                tally = self._tallies[run.id] = Tally(run)
            tally.catch_up()
            return tally


def _run_samples(run: Run, tally: Tally) -> Iterator[tuple[str, str, list[str], Samples]]:
    view, latest, outcomes, fates = run_view(run), run.latest, tally.outcomes, tally.fates
    began = latest and (latest.ended_at or latest.opened_at or latest.closed_at or latest.started_at)
    yield "run_state", "1 for the run's state.", ["state"], {(each,): each == view.state for each in STATES}
    yield (
        "phase",
        "1 for the round's phase.",
        ["phase"],
        {(each.label,): each is run.phase for each in PHASES},
    )
    yield "phase_start_timestamp_seconds", "When the phase or wait began.", [], {(): began or run.proposed_at}
    yield "deadline_timestamp_seconds", "The phase's deadline, if it has one.", [], {(): run_deadline(run)}
    yield "round", "The latest round's number.", [], {(): view.round}
    yield "rounds_planned", "The rounds planned.", [], {(): view.rounds}
    yield "rounds_total", "Ended rounds.", ["outcome"], {(each.label,): outcomes[each] for each in Outcome}
    yield "score", "The sites' latest mean scores.", ["metric"], {(k,): v for k, v in view.metrics.items()}
    yield (
        "validators_spare",
        "Validators present, less the threshold.",
        [],
        {(): len(run.present_validators) - view.threshold},
    )

    seated = [member for member in view.members if member.roles != ["auditor"]]
    for name, meaning, value in (
        ("present", "Whether the member is still awaited.", lambda member: member.present),
        ("strikes", "The member's strikes.", lambda member: member.strikes),
        ("suspended", "Whether the member is suspended.", lambda member: member.returns_at is not None),
        ("reputation", "The member's reputation.", lambda member: member.reputation),
        ("earned_wei_total", "What the member has earned.", lambda member: int(member.earned)),
    ):
        yield f"member_{name}", meaning, ["member"], {(member.name,): value(member) for member in seated}

    names = run.trainer_names(range(len(run.roster.trainers)))
    counts = {(name, fate): fates[trainer, fate] for trainer, name in enumerate(names) for fate in FATES}
    yield "updates_total", "What became of updates in ended rounds.", ["member", "state"], counts
