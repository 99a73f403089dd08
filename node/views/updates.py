"""What became of each trainer's update in a round, and why."""

from typing import Literal

from ...contracts.types import NORM_ONE, SCORE_ONE, Finding, Phase, Verdict
from ..ledger.scores import defined
from ..ledger.state import Round, Run
from .fields import Metrics, View

UpdateState = Literal[
    "not-sampled", "awaited", "submitted", "declined", "late", "cut-short", "accepted", "refused"
]

REASONS: dict[UpdateState, str] = {
    "not-sampled": "not asked to train in this round",
    "awaited": "has not submitted yet",
    "submitted": "submitted, and not judged",
    "declined": "said that it had nothing to submit",
    "late": "sent nothing by the deadline",
    "cut-short": "the run was stopped before it submitted",
}
VERDICTS = {
    Verdict.ACCEPTED: "its norm, {norm}, is within 1.5 times the bound, {bound}",
    Verdict.MISSING: "a validator could not fetch the update or unseal its key share",
    Verdict.INCONSISTENT: "the shares of its sketch disagree, so the trainer or a validator is faulty",
    Verdict.OVERSIZED: "its norm, {norm}, is over 1.5 times the bound, {bound}",
    Verdict.MISDIRECTED: "its reputation, {reputation:.3f}, is under 5% of the median",
}


class Update(View):
    trainer: str
    state: UpdateState
    verdict: str | None
    """accepted, missing, inconsistent, oversized or misdirected, once judged."""
    reason: str
    strike: bool
    norm: float | None
    """The sketch's estimate, per unit of weight."""
    score: float | None
    """The cosine with the reference direction, where the run has one."""
    reputation: float | None
    metrics: Metrics
    """The site's own report of this round's model on its held-out rows."""


def update_view(run: Run, current: Round, trainer: int) -> Update:
    state, finding = update_state(current, trainer), current.findings.get(trainer)
    measured = finding is not None and finding.verdict not in (Verdict.MISSING, Verdict.INCONSISTENT)
    directed = measured and run.terms.directed and current.number > 0
    reputation = current.reputations.get(trainer, 0) / SCORE_ONE
    return Update(
        trainer=run.members[run.roster.trainers[trainer]].name,
        state=state,
        verdict=finding.verdict.label if finding else None,
        reason=_reason(finding, current, reputation) if finding else REASONS[state],
        strike=finding.strike if finding else state == "late",
        norm=finding.norm / NORM_ONE if finding and measured else None,
        score=finding.score / SCORE_ONE if finding and directed else None,
        reputation=reputation if directed else None,
        metrics=defined(current.scores[trainer]) if trainer in current.scores else {},
    )


def update_state(current: Round, trainer: int) -> UpdateState:
    if finding := current.findings.get(trainer):
        return "accepted" if finding.verdict is Verdict.ACCEPTED else "refused"
    if trainer in current.submitted:
        return "submitted"
    if trainer in current.declined:
        return "declined"
    if trainer not in current.sampled:
        return "not-sampled"
    if current.closed_at is not None:
        return "late"
    return "awaited" if current.phase is Phase.TRAIN else "cut-short"


def _reason(finding: Finding, current: Round, reputation: float) -> str:
    return VERDICTS[finding.verdict].format(
        norm=rounded(finding.norm / NORM_ONE), bound=rounded(current.norm_bound), reputation=reputation
    )


def rounded(norm: float) -> str:
    return f"{norm:,.0f}" if norm >= 100 else f"{norm:.3g}"
