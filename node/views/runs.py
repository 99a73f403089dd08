"""A run: its terms, and each member's standing in it."""

from typing import Literal

from ...contracts.types import SCORE_ONE, Phase, positions
from ..chain.rpc import to_hex
from ..ledger import state
from ..ledger.scores import weighted_mean
from .fields import Hex, Metrics, Time, View, Wei
from .rounds import PhaseName, phase_name

RunState = Literal["waiting", "running", "paused", "ended"]
RoleName = Literal["trainer", "validator", "auditor"]


class Standing(View):
    name: str
    account: Hex
    roles: list[RoleName]
    samples: int | None
    required: bool
    present: bool
    """Checked in, and still awaited in each of its roles."""
    trainer_points: int
    """Samples times rounds accepted."""
    validator_points: int
    earned: Wei
    strikes: int
    returns_at: int | None
    """For a suspended trainer, the first round in which it may be sampled again."""
    reputation: float | None


class Run(View):
    run: int
    hash: Hex
    state: RunState
    phase: PhaseName
    paused: bool
    """A paused run finishes its round, and starts no other."""
    ending: str | None
    """completed, stopped or no-statistics."""
    round: int | None
    rounds: int
    """How many are planned."""
    proposed_at: Time
    ended_at: Time | None
    model: Hex
    metrics: Metrics
    """Of the latest round that has any."""
    threshold: int
    min_contributors: int
    sample_size: int
    strike_limit: int
    train_seconds: int
    grace_seconds: int
    update_bytes: int
    pool: Wei
    explanations: int
    members: list[Standing]


def run_view(run: state.Run) -> Run:
    return Run(
        run=run.id,
        hash=to_hex(run.hash),
        state=run_state(run),
        phase=phase_name(run.phase),
        paused=run.paused,
        ending=None if run.ending is None else run.ending.label,
        round=run.latest.number if run.latest else None,
        rounds=run.settings.rounds,
        proposed_at=run.proposed_at,
        ended_at=run.ended_at,
        model=to_hex(run.model),
        metrics=latest_metrics(run),
        threshold=run.terms.threshold,
        min_contributors=run.terms.min_contributors,
        sample_size=run.terms.sample_size,
        strike_limit=run.terms.strike_limit,
        train_seconds=run.settings.train_seconds,
        grace_seconds=run.settings.grace_seconds,
        update_bytes=run.terms.update_size,
        pool=str(run.pool),
        explanations=len(run.jobs),
        members=[standing_view(run, account) for account in run.members],
    )


def run_state(run: state.Run) -> RunState:
    if run.phase is Phase.WAITING:
        return "paused" if run.paused else "waiting"
    return "ended" if run.phase is Phase.ENDED else "running"


def latest_metrics(run: state.Run) -> dict[str, float]:
    scored = (each.scores for each in reversed(list(run.rounds.values())) if each.scores)
    return weighted_mean(dict(next(scored, {})), run.roster.samples)


def roles(run: state.Run, account: str) -> list[RoleName]:
    seats: dict[RoleName, bool] = {
        "trainer": account in run.roster.trainers,
        "validator": account in run.roster.validators,
        "auditor": account in run.roster.auditors,
    }
    return [role for role, seated in seats.items() if seated]


def seats(run: state.Run, account: str) -> tuple[int | None, int | None]:
    """The account's positions among the trainers and among the validators."""
    trainers, validators = run.roster.trainers, run.roster.validators
    return (
        trainers.index(account) if account in trainers else None,
        validators.index(account) if account in validators else None,
    )


def standing_view(run: state.Run, account: str) -> Standing:
    standing, (trainer, validator) = run.standings[account], seats(run, account)
    latest = run.latest
    upcoming = 0 if latest is None else latest.number + (latest.phase is Phase.ENDED)
    return Standing(
        name=run.members[account].name,
        account=account,
        roles=roles(run, account),
        samples=None if trainer is None else run.roster.samples[trainer],
        required=trainer in positions(run.terms.required_trainers),
        present=run.seats(account)
        and all(
            seat is None or seat in present
            for seat, present in ((trainer, run.present_trainers), (validator, run.present_validators))
        ),
        trainer_points=standing.trainer_points,
        validator_points=standing.validator_points,
        earned=str(standing.earned),
        strikes=standing.strikes,
        returns_at=standing.returns_at if standing.returns_at > upcoming else None,
        reputation=standing.reputation / SCORE_ONE if run.terms.directed and trainer is not None else None,
    )
