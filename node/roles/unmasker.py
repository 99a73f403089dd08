"""The validator in an explanation job: it closes the job, and helps the contract remove the masks' sum."""

import hashlib
from functools import partial

from ...contracts.types import NO_DIGEST, Stage
from ...secagg import masks
from ...secagg.errors import SecaggError
from ...secagg.shamir import Elements
from ..ledger.state import Job, Run
from ..payloads.store import PayloadMissing
from .retries import Retries
from .seat import Duty, Seat
from .turns import Turns


class Unmasker:
    def __init__(self, seat: Seat, position: int) -> None:
        self.seat, self.position = seat, position
        self._turns = Turns(position)
        self._retries = Retries()

    def duty(self, run: Run, now: int) -> Duty | None:
        seat, jobs = self.seat, [job for job in run.jobs.values() if job.is_open]
        for job in jobs:
            if (
                job.stage is Stage.UNMASK
                and self.position not in job.mask_shares
                and self._retries.is_due(job.id)
            ):
                return Duty(f"unmask job {job.id}", partial(self._post_share, run, job))
        job = next((job for job in jobs if now > job.deadline or self._is_complete(run, job)), None)
        if job is None:
            return None
        step = f"end job {job.id}'s {job.stage.label} stage"
        if not self._turns.is_mine(step, run, job.mask_shares or run.present_validators):
            return None
        if job.stage is Stage.COLLECT:
            return Duty(step, partial(seat.send, seat.calls.close_job(job.id, job.values)))
        shares = [share for _, share in sorted(job.mask_shares.items())]
        return Duty(step, partial(seat.send, seat.calls.settle_job(job.id, shares)))

    def mask_share(self, run: Run, job: Job) -> bytes:
        """This validator's share of the weighted masks' sum."""
        trainers = sorted(job.masks)
        self._commit_to(run, job, trainers)
        weights = [
            run.roster.samples[each] if self.seat.terms.weighted_explanations else 1 for each in trainers
        ]
        return masks.weighted_share_sum([self._unseal(run, job, each) for each in trainers], weights)

    def _commit_to(self, run: Run, job: Job, trainers: list[int]) -> None:
        """Whatever the chain says, and across restarts, a validator opens one set of sites for a model, one
        set of masks for a job, and none below the approved minimums."""
        model = run.rounds[job.request.round].model or NO_DIGEST
        postings = b"".join(bytes([each]) + job.masks[each] for each in trainers)
        answers = {
            b"explainers" + model: bytes(trainers),
            b"unmask" + job.id.to_bytes(4): hashlib.sha256(postings).digest(),
        }
        if not self._are_enough(run, job):
            raise SecaggError("The contributors are too few to hide each other. Check this node's RPC.")
        if self.seat.site.journal.commit_to(self.seat.hash, answers) != answers.keys():
            raise SecaggError(
                "This validator has opened another sum on that model, and two would expose a site. "
                "Check this node's RPC."
            )

    def _unseal(self, run: Run, job: Job, trainer: int) -> Elements:
        seat, validators = self.seat, len(self.seat.box_keys)
        binding, secret = seat.binding(job.id, trainer), seat.site.identity.box_secret
        try:
            sealed = seat.store.fetch(job.masks[trainer], masks.mask_payload_size(job.values, validators))
            return masks.unpack_mask_share(sealed, job.values, binding, validators, self.position, secret)
        except (PayloadMissing, SecaggError) as error:
            raise SecaggError(f"{run.trainer_names([trainer])[0]}'s masks can't be read. {error}") from error

    def _post_share(self, run: Run, job: Job) -> None:
        with self._retries.attempt(job.id):
            self.seat.send(self.seat.calls.post_mask_share(job.id, self.mask_share(run, job)))

    def _is_complete(self, run: Run, job: Job) -> bool:
        if job.stage is Stage.COLLECT:
            # With too few, a site that is not awaited may still save the job.
            needed = job.awaited if self._are_enough(run, job) else range(len(run.roster.trainers))
            return all(trainer in job.masks for trainer in needed)
        return job.awaited <= job.mask_shares.keys() and len(job.mask_shares) >= self.seat.terms.threshold

    def _are_enough(self, run: Run, job: Job) -> bool:
        rows, terms = sum(run.roster.samples[trainer] for trainer in job.masks), self.seat.terms
        return len(job.masks) >= terms.min_contributors and rows >= terms.min_pooled_rows
