"""Which payloads a bucket can do without.

They are the updates and key shares of a run's older rounds, and the mask shares of its ended explanations.
Manifests, models and the rows that were explained stay for good.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from ...contracts.types import NO_DIGEST, Phase
from ..ledger.state import Ledger, Round, Run


@dataclass(frozen=True)
class Pruning:
    rounds: list[int]
    jobs: list[int]
    digests: list[bytes]


def plan_pruning(ledger: Ledger, run: Run, keep: int) -> Pruning:
    """Spares the run's `keep` latest ended rounds, and all that is under way."""
    ended = [each for each in run.rounds.values() if each.phase is Phase.ENDED]
    rounds = {each.number: each for each in ended[: max(0, len(ended) - keep)]}
    jobs = {job.id: job for job in run.jobs.values() if not job.is_open}
    spent = {digest for each in rounds.values() for digest in _of_round(each)}
    spent |= {digest for job in jobs.values() for digest in job.masks.values()}

    # A member may name any digest as its own, a model's too, so whatever else bears that name is spared.
    for other in ledger.runs.values():
        spent.difference_update(_lasting(other))
        for each in other.rounds.values():
            if other is not run or each.number not in rounds:
                spent.difference_update(_of_round(each), each.votes.values())
        for job in other.jobs.values():
            if other is not run or job.id not in jobs:
                spent.difference_update(job.masks.values())
    return Pruning(list(rounds), list(jobs), sorted(spent - {NO_DIGEST}))


def _of_round(current: Round) -> list[bytes]:
    return [*current.submitted.values(), *current.key_shares.values()]


def _lasting(run: Run) -> Iterator[bytes]:
    yield from (run.terms.manifest, run.terms.initial_model)
    yield from (each.model for each in run.rounds.values() if each.model)
    yield from (job.request.instances for job in run.jobs.values())
