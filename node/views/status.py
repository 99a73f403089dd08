"""Where a run is right now, and what it waits for."""

from typing import Literal

from ...contracts.types import Ending, Phase, positions
from ..ledger import state
from .fields import Time, View
from .rounds import PhaseName, awaited, awaited_validators, phase_deadline, phase_name, seconds_left
from .runs import RoleName, RunState, run_state, seats, standing_view
from .updates import UpdateState, update_view

Activity = UpdateState | Literal["ready", "absent", "suspended", "checked", "voted", "reading"]

ENDINGS = {
    Ending.COMPLETED: "The run is complete.",
    Ending.STOPPED: "The admin stopped the run.",
    Ending.NO_STATISTICS: "The run ended, because the sites' scaling statistics could not be summed.",
}


class MemberState(View):
    name: str
    roles: list[RoleName]
    state: Activity
    reason: str


class Status(View):
    run: int | None
    round: int | None
    rounds: int | None
    state: RunState | Literal["empty"]
    phase: PhaseName
    summary: str
    """What is happening or awaited, in a sentence or two."""
    deadline: Time | None
    seconds_left: int | None
    submitted: list[str]
    awaited: list[str]
    absent: list[str]
    """Those who have not checked in, or are no longer awaited."""
    members: list[MemberState]


NO_RUN = Status(
    run=None,
    round=None,
    rounds=None,
    state="empty",
    phase="waiting",
    summary="This federation has no run yet. The admin starts one with `fedseal run start`.",
    deadline=None,
    seconds_left=None,
    submitted=[],
    awaited=[],
    absent=[],
    members=[],
)


def status_view(run: state.Run | None, now: int) -> Status:
    if run is None:
        return NO_RUN
    latest, deadline = run.latest, run_deadline(run)
    names = run.absent if run_state(run) == "waiting" else awaited(run, latest) if latest else []
    return Status(
        run=run.id,
        round=latest.number if latest else None,
        rounds=run.settings.rounds,
        state=run_state(run),
        phase=phase_name(run.phase),
        summary=_summary(run, names, now),
        deadline=deadline,
        seconds_left=seconds_left(deadline, now),
        submitted=run.trainer_names(latest.submitted) if latest else [],
        awaited=names,
        absent=run.absent,
        members=[_member_state(run, account) for account in run.members],
    )


def run_deadline(run: state.Run) -> int | None:
    if run.latest is not None:
        return phase_deadline(run.latest)
    return run.gathering_deadline if run_state(run) == "waiting" and run.has_quorum else None


def _summary(run: state.Run, names: list[str], now: int) -> str:
    if run.ending is not None:
        return ENDINGS[run.ending]
    if run.latest is not None and run.phase is not Phase.WAITING:
        pausing = " The run pauses after this round." if run.paused else ""
        return _round_summary(run, run.latest, ", ".join(names), now) + pausing
    if run.paused:
        return "The admin paused the run, and resumes it with `fedseal run resume`."
    if not run.has_quorum:
        return (
            f"The run needs {' and '.join(_shortfalls(run))}. Absent: {', '.join(names)}. "
            f"Each joins with `fedseal approve {run.id}` and `fedseal node`."
        )
    if names and now <= run.gathering_deadline:
        return f"The run has a quorum, and gives {', '.join(names)} until the deadline to check in."
    return "The run has a quorum, and waits for a running node to start the round."


def _round_summary(run: state.Run, current: state.Round, names: str, now: int) -> str:
    if current.phase is Phase.TRAIN:
        count = f"{len(current.submitted)} of {len(current.sampled)} trainers have submitted."
        if not names:
            return f"{count} Waiting for a validator to close training."
        if now > current.deadline:
            return f"{count} The deadline passed without {names}. Waiting for a validator to close training."
        return f"{count} Waiting for {names}."
    waiting = f" Waiting for {names}." if names else ""
    if current.phase is Phase.CHECK:
        return f"Validators are checking {len(current.submitted)} encrypted updates.{waiting}"
    return (
        f"Opening the sum of {len(current.summed)} updates takes {run.terms.threshold} validators.{waiting}"
    )


def _shortfalls(run: state.Run) -> list[str]:
    counts = {
        "trainer": run.terms.min_contributors - len(run.present_trainers),
        "validator": run.terms.threshold - len(run.present_validators),
    }
    required = run.trainer_names(positions(run.terms.required_trainers) - run.present_trainers)
    return [
        *(f"{count} more {role}{'s' * (count > 1)}" for role, count in counts.items() if count > 0),
        *(f"the required site {name}" for name in required),
    ]


def _member_state(run: state.Run, account: str) -> MemberState:
    standing = standing_view(run, account)
    activity, reason = _activity(run, account, standing.present, standing.returns_at)
    return MemberState(name=standing.name, roles=standing.roles, state=activity, reason=reason)


def _activity(run: state.Run, account: str, present: bool, returns_at: int | None) -> tuple[Activity, str]:
    trainer, validator = seats(run, account)
    current = None if run.phase is Phase.WAITING else run.latest
    if trainer is None and validator is None:
        return "reading", "holds the run key, and only reads"
    if current and validator in awaited_validators(run, current):
        step = "check" if current.phase is Phase.CHECK else "key share or vote"
        return "awaited", f"has not posted its {step} yet"
    if current and trainer is not None and trainer in current.sampled:
        update = update_view(run, current, trainer)
        return update.state, update.reason
    if not present:
        return "absent", "has not checked in, or has left or missed too many rounds"
    if returns_at is not None:
        return "suspended", f"reached {run.terms.strike_limit} strikes, and may return in round {returns_at}"
    if current and validator in current.votes:
        return "voted", "voted on the round's model"
    if current and validator in current.checks:
        return "checked", "checked the round's updates"
    if current and trainer is not None:
        return "not-sampled", "not asked to train in this round"
    return "ready", "checked in"
