"""Asking a run's trainers for an explanation, and reading the contract's answer."""

import time

import numpy as np

from ...contracts.abi import Transaction
from ...contracts.types import NO_DIGEST, Failure, Request, Stage, max_job_values
from ...explainer.attributions import Attributions
from ...explainer.features import feature_count
from ...explainer.fixed_point import from_fixed, quantise
from ...secagg.masks import mask_payload_size
from ..chain.sender import Sender
from ..errors import ConfigError, NodeError
from ..ledger.state import Job, Run
from ..link import Link, transact
from .opened import OpenedRun

POLL_SECONDS = 0.1

FAILURES = {
    Failure.TOO_FEW_CONTRIBUTORS: (
        "too few sites answered in time (absent: {names}). Ask again when they are back"
    ),
    Failure.TOO_FEW_ROWS: (
        "the sites that answered hold fewer rows than explanations.min_pooled_rows (absent: {names})"
    ),
    Failure.CONTRIBUTORS_DIFFER: (
        "a model's first explanation fixes its contributors, and this one differs by {names}. "
        "Ask again when they are back, or explain another round's model"
    ),
    Failure.TOO_FEW_MASK_SHARES: (
        "too few validators could remove the masks (silent: {names}). See their logs"
    ),
    Failure.INCONSISTENT_MASK_SHARES: (
        "the validators' shares of the masks disagree. A site or a validator is faulty"
    ),
    Failure.MEAN_OUT_OF_RANGE: "the mean is out of range, so some site posted garbage. See the sites' logs",
}


class Asker:
    """Asks about one round's model."""

    def __init__(self, link: Link, sender: Sender, run: Run, opened: OpenedRun, number: int) -> None:
        if opened.spec.differential:
            raise ConfigError(
                "Differential privacy turns federated explanations off. Explain a bundle offline."
            )
        self._link, self._sender, self._run, self._opened, self._number = link, sender, run, opened, number
        self._features = feature_count(opened.spec.data_schema.raw_shape, opened.spec.method)
        self.jobs: list[Job] = []

    def instances(self, rows: np.ndarray, classes: np.ndarray, outputs: np.ndarray) -> Attributions:
        """Explains output `classes[i]` of `rows[i]`, whose value is `outputs[i]`. The whole roster sees them."""
        width = 1 + self._features
        self._require_room(len(rows), width)
        step = max_job_values(len(self._run.roster.validators)) // width
        means = []
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            digest, chunks = self._link.store.stage(self._opened.wrap_instances(rows[part], classes[part]))
            means.append(self._ask(len(rows[part]), width, digest, quantise(outputs[part]).tolist(), chunks))
        mean = np.concatenate(means)
        return Attributions(base=mean[:, 0], values=mean[:, 1:], output=np.asarray(outputs, np.float64))

    def importance(self) -> np.ndarray:
        """Mean |SHAP| over the sites' own rows, as (outputs, features). No row is shared."""
        outputs = self._opened.spec.data_schema.outputs
        self._require_room(outputs, outputs * self._features)
        return self._ask(outputs, self._features, NO_DIGEST, [], [])

    def _require_room(self, vectors: int, values_at_once: int) -> None:
        limit = max_job_values(len(self._run.roster.validators))
        if values_at_once > limit:
            raise ConfigError(
                f"A job holds at most {limit:,} values, and this needs {values_at_once:,}. "
                "Explain a bundle offline."
            )
        run = self._link.read().runs[self._run.id]
        left = run.terms.explanation_budget - sum(job.request.vectors for job in run.jobs.values())
        if vectors > left:
            raise ConfigError(
                f"This needs {vectors:,} of the run's budget of explanations, and {left:,} are left. "
                "Ask about fewer rows, or explain a bundle offline."
            )

    def _ask(
        self, vectors: int, width: int, instances: bytes, outputs: list[int], chunks: list[Transaction]
    ) -> np.ndarray:
        link, run_id = self._link, self._run.id
        mask_size = mask_payload_size(vectors * width, len(self._run.roster.validators))
        request = Request(self._number, vectors, width, instances, mask_size, tuple(outputs))
        transact(self._sender, [*chunks, link.contracts.request_job(run_id, request)])
        jobs = reversed(link.read().runs[run_id].jobs.values())
        job = self._wait_for(
            next(job.id for job in jobs if (job.requester, job.request) == (self._sender.address, request))
        )
        self.jobs.append(job)
        if job.stage is Stage.FAILED:
            raise NodeError(f"Explanation {job.id} failed: {failure_sentence(self._run, job)}.")
        return from_fixed(np.array(job.mean, np.int64).reshape(vectors, width))

    def _wait_for(self, job_id: int) -> Job:
        while True:
            run = self._link.read().runs[self._run.id]
            job = run.jobs[job_id]
            if not job.is_open:
                return job
            # Each validator has had its turn to end the stage by then.
            if (
                self._link.follower.now()
                > job.deadline + (1 + len(run.roster.validators)) * run.settings.grace_seconds
            ):
                raise NodeError(f"No validator is running to finish explanation {job_id}. Start their nodes.")
            time.sleep(POLL_SECONDS)


def failure_sentence(run: Run, job: Job) -> str:
    if job.failure is None:
        return ""
    naming = run.validator_names if job.failure is Failure.TOO_FEW_MASK_SHARES else run.trainer_names
    return FAILURES[job.failure].format(names=", ".join(naming(job.blamed)) or "none")
