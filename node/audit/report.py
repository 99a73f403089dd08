"""What an audit found."""

from dataclasses import asdict, dataclass, field
from itertools import groupby
from typing import Any

from ...contracts.types import NO_DIGEST, Phase
from ..errors import AuditError
from ..ledger.state import Job, Round, Run


@dataclass(slots=True)
class RoundResult:
    round: int
    outcome: str
    accepted: list[str]
    # Why each sampled trainer that was not accepted was not.
    left_out: dict[str, str]
    bound: float
    model: str | None
    # Whether the sum was opened again. None if the round had none to open.
    rederived: bool | None = None
    payloads_gone: int = 0


@dataclass(slots=True)
class JobResult:
    job: int
    round: int
    kind: str
    outcome: str
    contributors: list[str]
    rederived: bool


@dataclass(slots=True)
class MemberResult:
    name: str
    account: str
    earned_wei: int
    strikes: int


@dataclass
class Report:
    # The first contradiction, and its round. The replay stops there.
    problem: str | None = None
    round: int | None = None
    chain_id: int | None = None
    federation: str | None = None
    run: int | None = None
    run_hash: str | None = None
    state: str | None = None
    with_key: bool = False
    # The SHA-256 of SHA256SUMS, and the block of the last event that it covers.
    digest: str | None = None
    block: int | None = None
    block_hash: str | None = None
    rounds: list[RoundResult] = field(default_factory=list)
    explanations: list[JobResult] = field(default_factory=list)
    members: list[MemberResult] = field(default_factory=list)
    # What members did wrong without changing the result.
    remarks: list[str] = field(default_factory=list)
    # Payloads that were not there, apart from those that kept a sum closed.
    lost: list[str] = field(default_factory=list)

    @property
    def verified(self) -> bool:
        return self.problem is None

    @property
    def unchecked(self) -> list[str]:
        """All that this audit could not re-derive, and why."""
        sums = [each for each in self.rounds if each.rederived is False]
        gone = [each.round for each in sums if each.payloads_gone]
        keyless = [each.round for each in sums if not each.payloads_gone]
        unread = [each.job for each in self.explanations if not each.rederived]
        cause = "the model before is gone" if self.with_key else "that takes the run key"
        gaps = [
            (
                gone,
                "The sum and model of round {} were not re-derived: payloads were pruned, lost or altered.",
            ),
            (keyless, f"The sum and model of round {{}} were not re-derived: {cause}."),
            (
                unread,
                "The mean of explanation {} was not re-derived: a site's vectors are not in its calldata.",
            ),
        ]
        return [*self.lost, *(sentence.format(_ranges(numbers)) for numbers, sentence in gaps if numbers)]

    @property
    def verdict(self) -> str:
        if self.problem is not None:
            place = "outside any round" if self.round is None else f"in round {self.round}"
            return f"The audit failed {place}: {self.problem}."
        if self.unchecked:
            return f"Run {self.run} holds no contradiction, but not all of it could be checked."
        return f"Run {self.run} is verified."

    def to_json(self) -> dict[str, Any]:
        is_complete = self.verified and not self.unchecked
        fields = {name: value for name, value in asdict(self).items() if name != "lost"}
        return {"verified": self.verified, "complete": is_complete, **fields, "unchecked": self.unchecked}

    def require_verified(self) -> None:
        if not self.verified:
            raise AuditError(f"{self.verdict} Do not rely on this record; collect it again from another RPC.")


def describe_round(run: Run, current: Round) -> RoundResult:
    absent = dict.fromkeys(current.unanswered if current.closed_at else (), "absent")
    reasons = current.refusals | absent | dict.fromkeys(current.declined, "declined")
    unfinished = "stopped" if current.phase is Phase.ENDED else "in progress"
    return RoundResult(
        round=current.number,
        outcome=unfinished if current.outcome is None else current.outcome.label,
        accepted=run.trainer_names(current.accepted),
        left_out=run.by_trainer_name(reasons),
        bound=current.norm_bound,
        model=current.model.hex() if current.model else None,
    )


def describe_job(run: Run, job: Job, rederived: bool) -> JobResult:
    kind = "importance" if job.request.instances == NO_DIGEST else "instances"
    outcome = "in progress" if job.is_open else job.stage.label if job.failure is None else job.failure.label
    return JobResult(job.id, job.request.round, kind, outcome, run.trainer_names(job.masks), rederived)


def _ranges(numbers: list[int]) -> str:
    """[1, 2, 3, 7] reads "1-3, 7"."""
    groups = groupby(enumerate(sorted(numbers)), lambda item: item[1] - item[0])
    stretches = ([number for _, number in group] for _, group in groups)
    return ", ".join(f"{each[0]}-{each[-1]}" if each[1:] else str(each[0]) for each in stretches)
