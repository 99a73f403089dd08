"""Prometheus metrics, for `serve` and for `node`."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from wsgiref.simple_server import WSGIServer

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ...contracts.types import Outcome, Phase
from ..ledger.state import Ledger, Run
from ..link import Link
from ..views.runs import run_view
from ..views.status import run_deadline
from ..views.updates import update_state
from .listening import explained_bind

Samples = Mapping[tuple[str, ...], float | None]

STATES = ("waiting", "running", "paused", "ended")
PHASES = (Phase.TRAIN, Phase.CHECK, Phase.OPEN)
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

    def read() -> Iterator[Metric]:
        yield from chain_metrics(link.rpc.patience.waiting_for is None, link.follower.block)
        yield from ledger_metrics(link.ledger)

    with explained_bind(host, port, "--metrics-port"):
        return start_http_server(port, host, registry_of(read))[0]


def chain_metrics(is_up: bool, block: int) -> Iterator[Metric]:
    yield gauge("chain_up", "Whether this process can follow the chain.", is_up)
    yield gauge("block", "The last block read.", block)


def gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"fedseal_{name}", meaning, value)


def ledger_metrics(ledger: Ledger) -> Iterator[Metric]:
    """Of the latest run and all that have not ended. Another thread may be changing the ledger."""
    yield gauge("members", "Registered members.", len(ledger.members))
    runs = list(ledger.runs.values())
    families: dict[str, GaugeMetricFamily | CounterMetricFamily] = {}
    for run in (each for each in runs if each.ending is None or each is runs[-1]):
        for name, meaning, labels, samples in _run_samples(run):
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = families.setdefault(name, kind(f"fedseal_{name}", meaning, labels=["run", *labels]))
            for values, value in samples.items():
                if value is not None:
                    family.add_metric([str(run.id), *values], value)
    yield from families.values()


def _run_samples(run: Run) -> Iterator[tuple[str, str, list[str], Samples]]:
    view, rounds = run_view(run), list(run.rounds.values())
    latest = rounds[-1] if rounds else None
    began = latest and (latest.ended_at or latest.opened_at or latest.closed_at or latest.started_at)
    outcomes = Counter(each.outcome for each in rounds)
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

    fates = Counter((trainer, update_state(each, trainer)) for each in rounds for trainer in each.sampled)
    names = run.trainer_names(range(len(run.roster.trainers)))
    counts = {(name, fate): fates[trainer, fate] for trainer, name in enumerate(names) for fate in FATES}
    yield "updates_total", "What became of each trainer's updates.", ["member", "state"], counts
