"""Asking a run's trainers for an explanation, and reading the contract's answer."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...contracts.abi import Transaction
from ...contracts.types import NO_DIGEST, Failure, Request, max_job_values
from ...explainer.attributions import Attributions
from ...explainer.config import Method
from ...explainer.features import feature_count
from ...explainer.fixed_point import from_fixed, quantise
from ...secagg.masks import mask_payload_size
from ..chain.sender import Sender
from ..errors import ConfigError, NodeError
from ..ledger.state import Job, Ledger, Run
from ..link import Link, transact
from ..views.explanations import explanation_view
from .opened import OpenedRun

POLL_SECONDS = 0.1
FIRST_WORD_SECONDS, LATER_WORD_SECONDS = 5, 60
SLACK_SECONDS = 30

FAILURES = {
    Failure.TOO_FEW_CONTRIBUTORS: (
        "too few sites answered in time (absent: {names}). Ask again when they are back"
    ),
    Failure.TOO_FEW_ROWS: (
        "the sites that answered hold fewer rows than explanations.min_pooled_rows (absent: {names}). "
        "Ask again when they are back"
    ),
    Failure.CONTRIBUTORS_DIFFER: (
        "a model's first explanation fixes its contributors, and this one lacks {names}. "
        "Ask again when they are back, or explain a bundle offline"
    ),
    Failure.TOO_FEW_MASK_SHARES: (
        "too few validators could remove the masks (silent: {names}). Their logs say why"
    ),
    Failure.INCONSISTENT_MASK_SHARES: (
        "the validators' shares of the masks disagree. A site or a validator is faulty"
    ),
    Failure.MEAN_OUT_OF_RANGE: "the mean is out of range, so some site posted garbage. See the sites' logs",
}


def find_model(ledger: Ledger, card: Mapping[str, Any]) -> tuple[Run, int]:
    """The run and the round that a bundle's card names."""
    for run in ledger.runs.values():
        for each in run.rounds.values():
            found = {"run_hash": run.hash.hex(), "round": each.number, "hash": (each.model or b"").hex()}
            if found.items() <= card.items():
                return run, each.number
    raise ConfigError(
        "This federation did not train the bundle's model. Use a bundle from `fedseal export`, "
        "or explain this one offline."
    )


class Asker:
    """Asks about one round's model. `say` hears whom each job is waiting for."""

    def __init__(
        self,
        link: Link,
        sender: Sender,
        run: Run,
        opened: OpenedRun,
        number: int,
        say: Callable[[str], object] | None = None,
    ) -> None:
        if opened.spec.differential:
            raise ConfigError(
                "Differential privacy turns federated explanations off. Explain a bundle offline."
            )
        if (rows := sum(run.roster.samples)) < run.terms.min_pooled_rows:
            raise ConfigError(
                f"The sites hold {rows:,} rows together, and explanations.min_pooled_rows asks for "
                f"{run.terms.min_pooled_rows:,} to hide each. Explain a bundle offline."
            )
        self._link, self._sender, self._run, self._opened, self._number = link, sender, run, opened, number
        self._say = say
        self.method: Method = opened.spec.method
        self.jobs: list[Job] = []
        self._features = feature_count(opened.spec.data_schema.raw_shape, self.method)

    def instances(self, rows: np.ndarray, classes: np.ndarray, outputs: np.ndarray) -> Attributions:
        """Explains output `classes[i]` of `rows[i]`, whose value is `outputs[i]`. The roster sees them."""
        self.require_room(len(rows))
        width, fixed_outputs = 1 + self._features, quantise(outputs)
        means = []
        for part in self._parts(len(rows), width):
            digest, chunks = self._link.store.stage(self._opened.wrap_instances(rows[part], classes[part]))
            means.append(self._ask(len(rows[part]), width, digest, fixed_outputs[part].tolist(), chunks))
        mean = np.concatenate(means)
        return Attributions(base=mean[:, 0], values=mean[:, 1:], output=np.asarray(outputs, np.float64))

    def importance(self) -> np.ndarray:
        """Mean |SHAP| over the sites' own rows, as (outputs, features). No row is shared."""
        outputs = self._opened.spec.data_schema.outputs
        self._require_size(outputs * self._features)
        self._require_budget(outputs)
        return self._ask(outputs, self._features, NO_DIGEST, [], [])

    def require_room(self, rows: int) -> None:
        """Raises unless the run can explain this many rows. It sends nothing."""
        self._require_size(1 + self._features)
        self._require_budget(rows)

    def attendance(self) -> tuple[list[str], list[str]]:
        """The sites whose rows the last answer rests on, and those left out."""
        run, contributors = self._run, self.jobs[-1].masks.keys()
        everyone = range(len(run.roster.trainers))
        return run.trainer_names(contributors), run.trainer_names(everyone - contributors)

    def _parts(self, rows: int, width: int) -> list[slice]:
        step = max_job_values(len(self._run.roster.validators)) // width
        return [slice(start, start + step) for start in range(0, rows, step)]

    def _require_size(self, values: int) -> None:
        limit = max_job_values(len(self._run.roster.validators))
        if values > limit:
            raise ConfigError(
                f"A job holds at most {limit:,} values, and this needs {values:,}. Explain a bundle offline."
            )

    def _require_budget(self, vectors: int) -> None:
        left = self._run.terms.explanation_budget - sum(job.request.vectors for job in self._jobs().values())
        if vectors > left:
            raise ConfigError(
                f"This needs {vectors:,} of the run's budget of explanations, and {left:,} are left. "
                "Ask about fewer rows, or explain a bundle offline."
            )

    def _ask(
        self, vectors: int, width: int, instances: bytes, outputs: list[int], chunks: list[Transaction]
    ) -> np.ndarray:
        mask_size = mask_payload_size(vectors * width, len(self._run.roster.validators))
        request = Request(self._number, vectors, width, instances, mask_size, tuple(outputs))
        earlier = set(self._jobs())
        transact(self._sender, [*chunks, self._link.contracts.request_job(self._run.id, request)])
        job = self._wait_for(request, earlier)
        self.jobs.append(job)
        if job.failure is not None:
            names = ", ".join(explanation_view(self._run, job).blamed) or "none"
            raise NodeError(f"Explanation {job.id} failed: {FAILURES[job.failure].format(names=names)}.")
        return from_fixed(np.array(job.mean, np.int64).reshape(vectors, width))

    def _wait_for(self, request: Request, earlier: set[int]) -> Job:
        next_word = time.monotonic() + FIRST_WORD_SECONDS
        while True:
            new = (job for job in self._jobs().values() if job.id not in earlier)
            job = next((job for job in new if job.request == request), None)
            if job is not None:
                if not job.is_open:
                    return job
                left = self._seconds_left(job)
                if self._say and time.monotonic() >= next_word:
                    next_word = time.monotonic() + LATER_WORD_SECONDS
                    names = ", ".join(explanation_view(self._run, job).awaited) or "the validators"
                    self._say(f"Explanation {job.id} waits for {names}, up to {left} s.")
            time.sleep(POLL_SECONDS)

    def _seconds_left(self, job: Job) -> int:
        """In the job's stage. Raises once each validator has let its turn to end the stage go by."""
        run, left = self._run, job.deadline - self._link.follower.now()
        if -left > (1 + len(run.roster.validators)) * run.settings.grace_seconds + SLACK_SECONDS:
            raise NodeError(f"No validator is running to finish explanation {job.id}. Start their nodes.")
        return max(left, 0)

    def _jobs(self) -> dict[int, Job]:
        return self._link.read().runs[self._run.id].jobs
