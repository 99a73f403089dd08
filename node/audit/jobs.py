"""The contract's rules for explanation jobs, played again on the vectors that the sites posted."""

from collections.abc import Sequence
from dataclasses import replace

from ...contracts import events, judgment
from ...contracts.types import NO_DIGEST, Failure, Stage, bitmap, max_job_values
from ..ledger.state import Job, Run
from .errors import require, require_same

VALUE_ONE = 2**20
TOLERANCE_DIVISOR = 256

JobEvent = (
    events.JobRequested
    | events.VectorsPosted
    | events.UnmaskingStarted
    | events.MaskSharePosted
    | events.JobFinished
    | events.JobFailed
)


class JobReferee:
    """`run` is the ledger's, as it stands before each event. `models` are the rounds that made one."""

    def __init__(self, run: Run, models: set[int]) -> None:
        self._run, self._models = run, models
        self._count, self._budget = 0, run.terms.explanation_budget
        self._contributors: dict[int, frozenset[int]] = {}
        self._vectors: dict[int, dict[int, Sequence[int]]] = {}

    def follow(self, event: JobEvent, now: int, values: Sequence[int] | None) -> None:
        if isinstance(event, events.JobRequested):
            return self._request(event, now)
        require(event.job in self._vectors, "it is not open")
        job = self._run.jobs[event.job]
        match event:
            case events.VectorsPosted():
                self._post(event, job, now, values)
            case events.MaskSharePosted():
                self._post_share(event, job, now)
            case _:
                derived = self._close(job, now) if job.stage is Stage.COLLECT else self._settle(job, now)
                if derived is not None:
                    require_same(event, derived)

    def forget(self, job: Job) -> bool:
        """Drops an ended job's vectors, and says whether all of them were known."""
        return self._vectors.pop(job.id).keys() == job.masks.keys()

    def _request(self, event: events.JobRequested, now: int) -> None:
        run, request = self._run, event.request
        self._count, self._budget = self._count + 1, self._budget - request.vectors
        require(
            request.round > 0 and request.round in self._models, "it asks about a model that was not made"
        )
        require(self._budget >= 0, "it is over the run's budget")
        fits = 0 < request.vectors * request.width <= max_job_values(len(run.roster.validators))
        outputs = 0 if request.instances == NO_DIGEST else request.vectors
        require(fits and len(request.outputs) == outputs, "its size is not one that may be asked for")
        awaited = bitmap(self._contributors.get(request.round, run.present_trainers))
        deadline = now + run.settings.train_seconds
        require_same(event, replace(event, job=self._count, awaited=awaited, deadline=deadline))
        self._vectors[event.job] = {}

    def _post(self, event: events.VectorsPosted, job: Job, now: int, values: Sequence[int] | None) -> None:
        invited = self._contributors.get(job.request.round, range(len(self._run.roster.trainers)))
        is_open = job.stage is Stage.COLLECT and now <= job.deadline
        require(
            is_open and event.trainer in invited and event.trainer not in job.masks,
            "a site posts out of turn",
        )
        if values is not None:
            require(len(values) == job.values and _is_additive(job, values), "a site's vectors do not add up")
            self._vectors[job.id][event.trainer] = values

    def _post_share(self, event: events.MaskSharePosted, job: Job, now: int) -> None:
        run = self._run
        is_awaited = event.validator < len(run.roster.validators) and event.validator not in job.mask_shares
        require(job.stage is Stage.UNMASK and is_awaited, "a validator posts out of turn")
        require(len(event.share) == 8 * job.values, "a share of the masks has the wrong size")
        starts_grace = len(job.mask_shares) + 1 == run.terms.threshold
        deadline = now + run.settings.grace_seconds if starts_grace else job.deadline
        require_same(event, replace(event, deadline=deadline))

    def _close(self, job: Job, now: int) -> events.Event | None:
        run, posted = self._run, frozenset(job.masks)
        require(job.awaited <= posted or now > job.deadline, "it closes on an awaited site")
        settled = self._contributors.get(job.request.round, posted)
        if settled != posted:
            return self._failed(job, Failure.CONTRIBUTORS_DIFFER, settled ^ posted)
        if len(posted) < run.terms.min_contributors:
            return self._failed(job, Failure.TOO_FEW_CONTRIBUTORS, job.awaited - posted)
        if sum(run.roster.samples[trainer] for trainer in posted) < run.terms.min_pooled_rows:
            return self._failed(job, Failure.TOO_FEW_ROWS, job.awaited - posted)
        self._contributors[job.request.round] = posted
        if not run.terms.masked_explanations:
            return self._finish(job, [0] * job.values)
        deadline = now + run.settings.train_seconds
        return events.UnmaskingStarted(run.id, job.id, bitmap(run.present_validators), deadline)

    def _settle(self, job: Job, now: int) -> events.Event | None:
        threshold, silent = self._run.terms.threshold, job.awaited - job.mask_shares.keys()
        is_enough = len(job.mask_shares) >= threshold
        require((is_enough and not silent) or now > job.deadline, "it is settled on an awaited validator")
        if not is_enough:
            return self._failed(job, Failure.TOO_FEW_MASK_SHARES, silent)
        masks = judgment.open_shares(job.mask_shares, threshold, judgment.MASK_MODULUS)
        if masks is None:
            return self._failed(job, Failure.INCONSISTENT_MASK_SHARES, frozenset())
        return self._finish(job, masks)

    def _finish(self, job: Job, masks: Sequence[int]) -> events.Event | None:
        """None if some site's vectors are not known."""
        run, vectors = self._run, self._vectors[job.id]
        if vectors.keys() != job.masks.keys():
            return None
        weights = [
            run.roster.samples[trainer] if run.terms.weighted_explanations else 1 for trainer in vectors
        ]
        mean = judgment.job_mean(list(vectors.values()), weights, masks, job.request.instances != NO_DIGEST)
        if mean is None:
            return self._failed(job, Failure.MEAN_OUT_OF_RANGE, frozenset())
        return events.JobFinished(run.id, job.id, tuple(mean))

    def _failed(self, job: Job, failure: Failure, members: frozenset[int]) -> events.JobFailed:
        return events.JobFailed(self._run.id, job.id, failure, bitmap(members))


def _is_additive(job: Job, values: Sequence[int]) -> bool:
    width, modulus = job.request.width, judgment.MASK_MODULUS
    for place, output in enumerate(job.request.outputs):
        gap = (sum(values[place * width : (place + 1) * width]) - output) % modulus
        if TOLERANCE_DIVISOR * min(gap, modulus - gap) > VALUE_ONE + abs(output):
            return False
    return True
