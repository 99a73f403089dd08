"""Follows a simulated run to its end, timing and scoring each round."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

from ...contracts.types import Phase, positions
from ...trainer.learner import Learner
from ...trainer.scores import Scores
from ..chain.doorbell import Doorbell
from ..errors import NodeError
from ..ledger.scores import METRICS
from ..ledger.state import Round, Run
from .faults import CRASHED
from .federation import Simulation

POLL_SECONDS = 0.2


@dataclass(frozen=True)
class RoundReport:
    round: int
    seconds: float
    outcome: str
    accepted: list[str]
    rejected: list[str]
    absent: list[str]
    # Why each sampled trainer that was not accepted was not.
    reasons: dict[str, str]
    upload_bytes: int
    metrics: dict[str, float]


def watch(
    simulation: Simulation, on_round: Callable[[RoundReport], object] | None = None
) -> list[RoundReport]:
    """Scoring has its own thread, so that it does not delay the clock."""
    learner, rows = Learner(simulation.opened.blueprint), simulation.plan.evaluation_rows()

    def report(run: Run, ended: Round, seconds: float) -> RoundReport:
        state = simulation.opened.state(ended.model or ended.base_model)
        result = _describe(run, ended, seconds, learner.evaluate(state, rows) if len(rows) else Scores(0))
        if on_round:
            on_round(result)
        return result

    scorer = ThreadPoolExecutor(1)
    try:
        futures = [
            scorer.submit(report, simulation.run, ended, seconds)
            for ended, seconds in ended_rounds(simulation)
            if ended.number > 0
        ]
        return [future.result() for future in futures]
    finally:
        scorer.shutdown(cancel_futures=True)


def ended_rounds(simulation: Simulation) -> Iterator[tuple[Round, float]]:
    """Each round as it ends, with the seconds that it took."""
    link, wake, rounds = simulation.link, threading.Event(), simulation.link.contracts.rounds
    topics = [rounds.topic(event) for event in ("RoundStarted", "RoundEnded", "RunEnded")]
    started: dict[int, float] = {}
    reported: set[int] = set()
    with closing(Doorbell(link.endpoint, [rounds.address], topics, wake)):
        while True:
            wake.clear()
            run, now = link.read().run(), time.monotonic()
            for current in [each for number, each in run.rounds.items() if number not in reported]:
                started.setdefault(current.number, now)
                if current.phase is Phase.ENDED:
                    reported.add(current.number)
                    yield current, now - started[current.number]
            if run.phase is Phase.ENDED:
                return
            _require_progress(simulation, run)
            wake.wait(POLL_SECONDS)


def _require_progress(simulation: Simulation, run: Run) -> None:
    """A real run would wait for its sites to return. Simulated ones never do."""
    ended = simulation.processes.exit_codes()
    for name, code in ended.items():
        if code not in (CRASHED, -signal.SIGKILL):
            raise NodeError(f"{name}'s node ended with code {code}. Its message is above.")
    roster, terms = simulation.plan.config.roster, run.terms
    has_trainers = len(roster.trainers.keys() - ended) >= terms.min_contributors and ended.keys().isdisjoint(
        run.trainer_names(positions(terms.required_trainers))
    )
    if len(set(roster.validators) - ended.keys()) < terms.threshold or (
        run.phase is Phase.WAITING and not has_trainers
    ):
        raise NodeError(
            f"With {', '.join(ended)} down, the run is below its quorum and would wait for ever. "
            "Simulate more sites or fewer crashes; if none was meant, check that memory suffices."
        )


def _describe(run: Run, ended: Round, seconds: float, scores: Scores) -> RoundReport:
    silences = dict.fromkeys(ended.unanswered, "absent") | dict.fromkeys(ended.declined, "declined")
    return RoundReport(
        round=ended.number,
        seconds=round(seconds, 3),
        outcome="stopped" if ended.outcome is None else ended.outcome.label,
        accepted=run.trainer_names(ended.accepted),
        rejected=run.trainer_names(ended.refusals),
        absent=run.trainer_names(silences),
        reasons=run.by_trainer_name(ended.refusals | silences),
        upload_bytes=run.upload_size(ended.number) if ended.submitted else 0,
        metrics={name: value for name in METRICS if (value := getattr(scores, name)) is not None},
    )
