"""The validator in an explanation job: it closes the job, and helps the contract remove the masks' sum."""

import hashlib
from functools import partial

from ...contracts.types import Stage
from ...secagg import masks
from ...secagg.errors import SecaggError
from ..ledger.state import Job, Run
from .seat import Duty, Seat
from .turns import Turns


class Unmasker:
    def __init__(self, seat: Seat, position: int) -> None:
        self.seat, self.position = seat, position
        self._turns = Turns(position)
        self._tried: set[int] = set()

    def duty(self, run: Run, now: int) -> Duty | None:
        seat, jobs = self.seat, [job for job in run.jobs.values() if job.is_open]
        for job in jobs:
            if (
                job.stage is Stage.UNMASK
                and self.position not in job.mask_shares
                and job.id not in self._tried
            ):
                return Duty(f"unmask job {job.id}", partial(self._post_share, run, job))
        job = next((job for job in jobs if now > job.deadline or self._is_complete(job)), None)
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
        """This validator's share of the weighted masks' sum. Whatever the chain says, it opens one set of
        sites for a model, one set of masks for a job, and none below the approved minimums."""
        seat, terms = self.seat, self.seat.terms
        trainers = sorted(job.masks)
        samples = [run.roster.samples[trainer] for trainer in trainers]
        answers = {
            b"explainers" + job.request.round.to_bytes(4): bytes(trainers),
            b"unmask" + job.id.to_bytes(4): hashlib.sha256(
                bytes(trainers) + b"".join(job.masks[each] for each in trainers)
            ).digest(),
        }
        is_enough = len(trainers) >= terms.min_contributors and sum(samples) >= terms.min_pooled_rows
        if not is_enough or seat.site.journal.commit_to(seat.hash, answers) != answers.keys():
            raise SecaggError(
                "The contributors are too few, or are not those of this model's first explanation."
            )

        validators, secret = len(seat.box_keys), seat.site.identity.box_secret
        shares = []
        for trainer in trainers:
            sealed = seat.store.fetch(job.masks[trainer], masks.mask_payload_size(job.values, validators))
            binding = seat.binding(job.id, trainer)
            shares.append(
                masks.unpack_mask_share(sealed, job.values, binding, validators, self.position, secret)
            )
        return masks.weighted_share_sum(
            shares, samples if terms.weighted_explanations else [1] * len(samples)
        )

    def _post_share(self, run: Run, job: Job) -> None:
        self._tried.add(job.id)  # a share that can't be unsealed now never can
        self.seat.send(self.seat.calls.post_mask_share(job.id, self.mask_share(run, job)))

    def _is_complete(self, job: Job) -> bool:
        if job.stage is Stage.COLLECT:
            return job.awaited <= job.masks.keys()
        return job.awaited <= job.mask_shares.keys() and len(job.mask_shares) >= self.seat.terms.threshold
