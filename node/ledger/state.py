"""All that the chain says about a federation. Trainers and validators are named by roster position."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...contracts.types import (
    NORM_ONE,
    Ending,
    Failure,
    Finding,
    Outcome,
    Phase,
    Request,
    Roster,
    Scores,
    Settings,
    Stage,
    Terms,
    Verdict,
    positions,
)
from ..errors import ConfigError


class Mark(NamedTuple):
    """A transaction, and the phase in which it landed."""

    phase: Phase
    event: str
    block: int
    transaction: bytes


@dataclass
class Member:
    account: str
    name: str
    box_key: bytes


@dataclass
class Round:
    """Round 0, where there is one, sums the scaling statistics."""

    number: int
    base_model: bytes
    started_at: int
    deadline: int
    sampled: frozenset[int]
    bound: int
    learning_rate: int
    epochs: int
    phase: Phase = Phase.TRAIN
    submitted: dict[int, bytes] = field(default_factory=dict)
    declined: set[int] = field(default_factory=set)

    closed_at: int | None = None
    challenge: bytes = b""
    awaited_checkers: frozenset[int] = frozenset()
    # Each validator's shares, one for each submitted update. They are dropped once judged.
    checks: dict[int, Sequence[bytes]] = field(default_factory=dict)
    check_deadline: int | None = None
    unjudged: frozenset[int] = frozenset()
    findings: dict[int, Finding] = field(default_factory=dict)
    reputations: dict[int, int] = field(default_factory=dict)

    opened_at: int | None = None
    # The updates whose sum may be opened. Empty if there were too few.
    summed: frozenset[int] = frozenset()
    key_shares: dict[int, bytes] = field(default_factory=dict)
    votes: dict[int, bytes] = field(default_factory=dict)

    ended_at: int | None = None
    # None in an ended round means that the run was stopped during it.
    outcome: Outcome | None = None
    model: bytes | None = None
    scores: dict[int, Scores] = field(default_factory=dict)
    marks: list[Mark] = field(default_factory=list)

    @property
    def norm_bound(self) -> float:
        return self.bound / NORM_ONE

    @property
    def unanswered(self) -> frozenset[int]:
        """While training, those still awaited. Afterwards, the absentees."""
        return self.sampled - self.submitted.keys() - self.declined

    @property
    def accepted(self) -> frozenset[int]:
        return frozenset(each for each, found in self.findings.items() if found.verdict is Verdict.ACCEPTED)

    @property
    def refusals(self) -> dict[int, str]:
        """The verdict's name, for each trainer whose update was judged and not accepted."""
        return {each: self.findings[each].verdict.label for each in self.findings.keys() - self.accepted}


@dataclass
class Job:
    id: int
    requester: str
    request: Request
    # Trainers while collecting, then validators.
    awaited: frozenset[int]
    deadline: int
    stage: Stage = Stage.COLLECT
    # Each contributor's payload of sealed mask shares.
    masks: dict[int, bytes] = field(default_factory=dict)
    mask_shares: dict[int, bytes] = field(default_factory=dict)
    mean: Sequence[int] | None = None
    failure: Failure | None = None
    blamed: frozenset[int] = frozenset()

    @property
    def values(self) -> int:
        return self.request.vectors * self.request.width

    @property
    def is_open(self) -> bool:
        return self.stage in (Stage.COLLECT, Stage.UNMASK)


@dataclass
class Standing:
    """One member's account in one run."""

    trainer_points: int = 0
    validator_points: int = 0
    earned: int = 0
    strikes: int = 0
    returns_at: int = 0
    reputation: int = 0


@dataclass
class Run:
    id: int
    hash: bytes
    terms: Terms
    roster: Roster
    # Everyone on the roster, as registered when the run was proposed.
    members: dict[str, Member]
    standings: dict[str, Standing]
    pool: int
    model: bytes
    # The admin's last word. Each round has its own learning rate, after decay.
    settings: Settings
    proposed_at: int = 0
    gathering_deadline: int = 0
    paused: bool = False
    present_trainers: frozenset[int] = frozenset()
    present_validators: frozenset[int] = frozenset()
    rounds: dict[int, Round] = field(default_factory=dict)
    jobs: dict[int, Job] = field(default_factory=dict)
    # For each explained round, the only trainers whose vectors may be summed.
    explainers: dict[int, frozenset[int]] = field(default_factory=dict)
    ended_at: int | None = None
    ending: Ending | None = None
    refunded: int = 0

    @property
    def latest(self) -> Round | None:
        return next(reversed(self.rounds.values()), None)

    @property
    def phase(self) -> Phase:
        if self.ending is not None:
            return Phase.ENDED
        latest = self.latest
        return Phase.WAITING if latest is None or latest.phase is Phase.ENDED else latest.phase

    @property
    def has_quorum(self) -> bool:
        return (
            len(self.present_validators) >= self.terms.threshold
            and len(self.present_trainers) >= self.terms.min_contributors
            and positions(self.terms.required_trainers) <= self.present_trainers
        )

    @property
    def absent(self) -> list[str]:
        """The names of those who have not checked in, or have stopped being awaited."""
        trainers = set(range(len(self.roster.trainers))) - self.present_trainers
        validators = set(range(len(self.roster.validators))) - self.present_validators
        return list(dict.fromkeys(self.trainer_names(trainers) + self.validator_names(validators)))

    def seats(self, account: str) -> bool:
        """Whether the account trains or validates."""
        return account in self.roster.trainers or account in self.roster.validators

    def trainer_names(self, trainers: Iterable[int]) -> list[str]:
        return [self.members[self.roster.trainers[position]].name for position in sorted(trainers)]

    def by_trainer_name(self, texts: Mapping[int, str]) -> dict[str, str]:
        return dict(zip(self.trainer_names(texts), (texts[each] for each in sorted(texts)), strict=True))

    def validator_names(self, validators: Iterable[int]) -> list[str]:
        return [self.members[self.roster.validators[position]].name for position in sorted(validators)]

    def weight(self, trainer: int) -> float:
        return self.roster.samples[trainer] / max(self.roster.samples)

    def total_weight(self, trainers: Iterable[int]) -> float:
        return sum(self.roster.samples[trainer] for trainer in trainers) / max(self.roster.samples)

    def upload_size(self, number: int) -> int:
        return self.terms.statistics_size if number == 0 else self.terms.update_size


@dataclass
class Ledger:
    admin: str = ""
    offered_admin: str | None = None
    members: dict[str, Member] = field(default_factory=dict)
    runs: dict[int, Run] = field(default_factory=dict)
    owed: dict[str, int] = field(default_factory=dict)

    def run(self, reference: int | str = "current") -> Run:
        """A run by its number, or the latest."""
        if not self.runs:
            raise ConfigError(
                "This federation has no run yet. The admin starts one with `fedseal run start`."
            )
        if reference == "current":
            return self.runs[len(self.runs)]
        for run in self.runs.values():
            if str(run.id) == str(reference):
                return run
        raise ConfigError(
            f"There is no run {reference!r}. Name one from 1 to {len(self.runs)}, or `current`."
        )

    def member(self, name: str) -> Member:
        for member in self.members.values():
            if member.name == name:
                return member
        raise ConfigError(f"No member is named {name!r}. See `fedseal member list`, or add the site's card.")
