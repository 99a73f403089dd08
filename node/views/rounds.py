"""One round: who did what, how it ended, and what it cost."""

from collections.abc import Mapping
from typing import Literal, cast

from ...contracts.types import NO_DIGEST, RATE_ONE, Outcome, Phase
from ..chain.rpc import to_hex
from ..ledger import state
from ..ledger.scores import weighted_mean
from .fields import Hex, Metrics, Time, View
from .updates import Update, update_view

PhaseName = Literal["waiting", "train", "check", "open", "ended"]

PHASES = (Phase.TRAIN, Phase.CHECK, Phase.OPEN)
OUTCOMES = {
    Outcome.UPDATED: "the accepted updates were summed into a new model",
    Outcome.TOO_FEW_SUBMITTED: "fewer than {least} trainers submitted, so the model is unchanged",
    Outcome.TOO_FEW_ACCEPTED: "fewer than {least} updates were accepted, so the model is unchanged",
    Outcome.REQUIRED_SITE_MISSING: "a required site had no accepted update, so the model is unchanged",
    Outcome.VOID: "the sum opened to garbage, so the model is unchanged",
    None: "the run was stopped during this round",
}
# A share of a sketch has 64 rows of 8 bytes, and one more for the direction.
SKETCH_BYTES, DIRECTION_BYTES = 512, 8


class Cost(View):
    seconds: int | None
    """In block time. Null until the phase is over."""
    bytes: int
    """Encrypted updates in train, shares of sketches in check, and the published model in open."""
    gas: int | None
    """From receipts, payloads included. Null until the round has ended and `serve` has read them."""


class Costs(View):
    train: Cost
    check: Cost
    open: Cost


class Round(View):
    run: int
    round: int
    """Round 0, where a run has one, sums the scaling statistics."""
    phase: PhaseName
    outcome: str | None
    """updated, too-few-submitted, too-few-accepted, required-site-missing, void or stopped."""
    reason: str | None
    started_at: Time
    ended_at: Time | None
    deadline: Time | None
    """Of the present phase. Open has none, and check only once the threshold has answered."""
    seconds_left: int | None
    submitted: list[str]
    awaited: list[str]
    accepted: list[str]
    rejected: list[str]
    absent: list[str]
    bound: float
    learning_rate: float
    epochs: int
    model: Hex | None
    metrics: Metrics
    """The mean of the sites' reports, weighted by samples."""
    updates: list[Update]
    costs: Costs


class Transaction(View):
    hash: Hex
    block: int
    phase: PhaseName
    event: str
    """The first event that it logged for this round."""


class RoundDetail(Round):
    base_model: Hex
    checkers: list[str]
    voters: list[str]
    transactions: list[Transaction]


def round_view(run: state.Run, current: state.Round, now: int, gas: Mapping[Phase, int | None]) -> Round:
    updates = [update_view(run, current, trainer) for trainer in range(len(run.roster.trainers))]
    ended, deadline = current.phase is Phase.ENDED, phase_deadline(current)
    return Round(
        run=run.id,
        round=current.number,
        phase=phase_name(current.phase),
        outcome=outcome_name(current) if ended else None,
        reason=OUTCOMES[current.outcome].format(least=run.terms.min_contributors) if ended else None,
        started_at=current.started_at,
        ended_at=current.ended_at,
        deadline=deadline,
        seconds_left=seconds_left(deadline, now),
        submitted=run.trainer_names(current.submitted),
        awaited=awaited(run, current),
        accepted=[update.trainer for update in updates if update.state == "accepted"],
        rejected=[update.trainer for update in updates if update.state == "refused"],
        absent=[update.trainer for update in updates if update.state in ("late", "declined")],
        bound=current.norm_bound,
        learning_rate=current.learning_rate / RATE_ONE,
        epochs=current.epochs,
        model=to_hex(current.model) if current.model else None,
        metrics=weighted_mean(current.scores, run.roster.samples),
        updates=updates,
        costs=_costs(run, current, gas),
    )


def round_detail(
    run: state.Run, current: state.Round, now: int, gas: Mapping[Phase, int | None]
) -> RoundDetail:
    return RoundDetail(
        **dict(round_view(run, current, now, gas)),
        base_model=to_hex(current.base_model),
        checkers=run.validator_names(current.checks),
        voters=run.validator_names(current.votes),
        transactions=[
            Transaction(
                hash=to_hex(mark.transaction),
                block=mark.block,
                phase=phase_name(mark.phase),
                event=mark.event,
            )
            for mark in current.marks
        ],
    )


def phase_name(phase: Phase) -> PhaseName:
    return cast(PhaseName, phase.label)


def outcome_name(ended: state.Round) -> str:
    return "stopped" if ended.outcome is None else ended.outcome.label


def phase_deadline(current: state.Round) -> int | None:
    return {Phase.TRAIN: current.deadline, Phase.CHECK: current.check_deadline}.get(current.phase)


def seconds_left(deadline: int | None, now: int) -> int | None:
    return None if deadline is None else max(0, deadline - now)


def awaited(run: state.Run, current: state.Round) -> list[str]:
    if current.phase is Phase.TRAIN:
        return run.trainer_names(current.unanswered)
    return run.validator_names(awaited_validators(run, current))


def awaited_validators(run: state.Run, current: state.Round) -> frozenset[int]:
    if current.phase is Phase.CHECK:
        return current.awaited_checkers.difference(current.checks)
    if current.phase is not Phase.OPEN:
        return frozenset()
    # The open phase has no deadline, so it waits for absentees too.
    everyone = frozenset(range(len(run.roster.validators)))
    shares = sum(digest != NO_DIGEST for digest in list(current.key_shares.values()))
    return everyone.difference(current.key_shares if shares < run.terms.threshold else current.votes)


def _costs(run: state.Run, current: state.Round, gas: Mapping[Phase, int | None]) -> Costs:
    def cost(phase: Phase, start: int | None, end: int | None, size: int) -> Cost:
        end = end or current.ended_at
        return Cost(seconds=end - start if start and end else None, bytes=size, gas=gas.get(phase))

    updates = len(current.submitted)
    share = SKETCH_BYTES + DIRECTION_BYTES * (run.terms.directed and current.number > 0)
    return Costs(
        train=cost(
            Phase.TRAIN, current.started_at, current.closed_at, updates * run.upload_size(current.number)
        ),
        check=cost(Phase.CHECK, current.closed_at, current.opened_at, updates * len(current.checks) * share),
        open=cost(Phase.OPEN, current.opened_at, None, run.terms.model_size if current.model else 0),
    )
