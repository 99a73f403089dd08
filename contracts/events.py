"""The contracts' events. They say all there is to know, so a reader needs no view call."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import dataclass_transform

from .types import Ending, Failure, Finding, Outcome, Request, Role, Roster, Scores, Settings, Terms


@dataclass_transform()
class Event:
    """A subclass has the name of its Solidity event, and the same fields in the same order."""

    def __init_subclass__(cls) -> None:
        dataclass(cls)


# Federation


class OwnershipTransferStarted(Event):
    previous_owner: str
    new_owner: str


class OwnershipTransferred(Event):
    previous_owner: str
    new_owner: str


class MemberAdded(Event):
    account: str
    name: str
    box_key: bytes


class MemberRemoved(Event):
    account: str


class RunProposed(Event):
    run: int
    run_hash: bytes
    terms: Terms
    roster: Roster
    pool: int


# Rounds


class SettingsChanged(Event):
    run: int
    settings: Settings


class PauseChanged(Event):
    run: int
    paused: bool


class AttendanceChanged(Event):
    run: int
    trainers: int
    validators: int


class RunScheduled(Event):
    run: int
    time: int
    deadline: int


class RoundStarted(Event):
    run: int
    round: int
    time: int
    deadline: int
    sampled: int
    bound: int
    learning_rate: int
    epochs: int


class UpdateSubmitted(Event):
    run: int
    round: int
    trainer: int
    digest: bytes


class UpdateDeclined(Event):
    run: int
    round: int
    trainer: int


class TrainingClosed(Event):
    run: int
    round: int
    time: int
    nonce: bytes
    challenge: bytes


class OpeningStarted(Event):
    run: int
    round: int
    time: int
    accepted: int


class KeySharePosted(Event):
    run: int
    round: int
    validator: int
    digest: bytes


class VoteCast(Event):
    run: int
    round: int
    validator: int
    model: bytes


class RoundEnded(Event):
    run: int
    round: int
    time: int
    outcome: Outcome
    model: bytes


class StrikesChanged(Event):
    run: int
    round: int
    trainer: int
    strikes: int


class TrainerSuspended(Event):
    run: int
    round: int
    trainer: int
    returns_at: int


class ScoresReported(Event):
    run: int
    round: int
    trainer: int
    scores: Scores


class RunEnded(Event):
    run: int
    time: int
    ending: Ending


# Checks


class CheckPosted(Event):
    run: int
    round: int
    validator: int
    shares: Sequence[bytes]
    deadline: int


class UpdateJudged(Event):
    run: int
    round: int
    trainer: int
    finding: Finding
    reputation: int


class JudgmentAdvanced(Event):
    run: int
    round: int
    unjudged: int


# Rewards


class Earned(Event):
    run: int
    round: int
    account: str
    role: Role
    points: int
    amount: int


class Refunded(Event):
    run: int
    funder: str
    amount: int


class Claimed(Event):
    account: str
    recipient: str
    amount: int


# Explanations


class JobRequested(Event):
    run: int
    job: int
    requester: str
    request: Request
    awaited: int
    deadline: int


class VectorsPosted(Event):
    run: int
    job: int
    trainer: int
    masks: bytes


class UnmaskingStarted(Event):
    run: int
    job: int
    awaited: int
    deadline: int


class MaskSharePosted(Event):
    run: int
    job: int
    validator: int
    share: bytes
    deadline: int


class JobFinished(Event):
    run: int
    job: int
    mean: Sequence[int]


class JobFailed(Event):
    run: int
    job: int
    failure: Failure
    members: int
