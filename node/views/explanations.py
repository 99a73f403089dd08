"""An explanation job, and the mean that the contract computed."""

from typing import Literal

from ...contracts.types import NO_DIGEST, Failure, Stage
from ..ledger import state
from .fields import Time, View

STEP = 2.0**-20


class Explanation(View):
    id: int
    round: int
    kind: Literal["instances", "importance"]
    stage: str
    """collect, unmask, done or failed."""
    requester: str
    vectors: int
    features: int
    deadline: Time | None
    contributors: list[str]
    awaited: list[str]
    failure: str | None
    blamed: list[str]


class Vector(View):
    values: list[float]
    """One for each feature: SHAP values for an instance, or mean |SHAP| for one output."""
    base: float | None = None
    output: float | None = None
    label: str | None = None
    """The class explained. Needs a member's key."""
    cells: list[str] | None = None
    """The explained row of a table. Needs a member's key."""
    image: str | None = None
    """The explained image, as a PNG data URL. Needs a member's key."""


class ExplanationDetail(Explanation):
    rows: list[Vector]
    """Empty until the job is done."""
    scale: str | None = None
    """probability, logit or value. Needs a member's key. Without one, a regression stays standardised."""
    feature_names: list[str] | None = None
    """Needs a member's key."""
    grid: tuple[int, int] | None = None
    """For images, the features' rows and columns. Needs a member's key."""


def explanation_view(run: state.Run, job: state.Job) -> Explanation:
    has_instances = job.request.instances != NO_DIGEST
    blaming = run.validator_names if job.failure is Failure.TOO_FEW_MASK_SHARES else run.trainer_names
    requester = run.members.get(job.requester)
    return Explanation(
        id=job.id,
        round=job.request.round,
        kind="instances" if has_instances else "importance",
        stage=job.stage.label,
        requester=requester.name if requester else job.requester,
        vectors=job.request.vectors,
        features=job.request.width - has_instances,
        deadline=job.deadline if job.is_open else None,
        contributors=run.trainer_names(job.masks),
        awaited=_awaited(run, job),
        failure=None if job.failure is None else job.failure.label,
        blamed=blaming(job.blamed),
    )


def explanation_detail(run: state.Run, job: state.Job) -> ExplanationDetail:
    summary, width = explanation_view(run, job), job.request.width
    mean = [value * STEP for value in job.mean or ()]
    vectors = [mean[start : start + width] for start in range(0, len(mean), width)]
    if summary.kind == "importance":
        rows = [Vector(values=vector) for vector in vectors]
    else:
        rows = [
            Vector(base=vector[0], values=vector[1:], output=output * STEP)
            for vector, output in zip(vectors, job.request.outputs, strict=False)
        ]
    return ExplanationDetail(**dict(summary), rows=rows)


def _awaited(run: state.Run, job: state.Job) -> list[str]:
    if job.stage is Stage.COLLECT:
        return run.trainer_names(job.awaited.difference(job.masks))
    return run.validator_names(job.awaited.difference(job.mask_shares)) if job.is_open else []
