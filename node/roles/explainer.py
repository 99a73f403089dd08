"""The trainer in an explanation job: SHAP vectors against its own rows, posted under masks."""

from functools import partial

import numpy as np

from ...contracts.types import NO_DIGEST, Stage
from ...explainer.estimate import explain, importance
from ...explainer.fixed_point import quantise, to_fixed
from ...secagg import masks
from ...trainer.data.records import Records
from ..errors import NodeError
from ..explaining.subject import subject_of
from ..ledger.state import Job, Run
from .seat import Duty, Seat


class Explainer:
    def __init__(self, seat: Seat, position: int, records: Records) -> None:
        self.seat, self.position, self.records = seat, position, records
        self._tried: set[int] = set()

    def duty(self, run: Run, now: int) -> Duty | None:
        # Differential privacy does not cover explanations, so under it there are none.
        if self.seat.spec.differential:
            return None
        for job in run.jobs.values():
            is_invited = self.position in run.explainers.get(job.request.round, [self.position])
            is_wanted = job.stage is Stage.COLLECT and now <= job.deadline and self.position not in job.masks
            if is_wanted and is_invited and job.id not in self._tried:
                return Duty(f"explain job {job.id}", partial(self._post, run, job))
        return None

    def vectors(self, run: Run, job: Job) -> np.ndarray:
        """Fixed-point vectors, one for each instance, or for each output in an importance job."""
        seat, spec, samples = self.seat, self.seat.spec, run.roster.samples
        state = seat.opened.state(run.rounds[job.request.round].model or NO_DIGEST)
        model = subject_of(seat.learner().predictor(state), spec.data_schema).model.to(seat.site.device)
        # Sampling noise averages out, so each site works in proportion to its part in the mean.
        effort = (
            samples[self.position] / sum(samples) if seat.terms.weighted_explanations else 1 / len(samples)
        )
        settings = {
            "link": spec.link,
            "method": spec.method,
            "effort": effort,
            "rng": np.random.default_rng(),
        }
        if job.request.instances == NO_DIGEST:
            return quantise(importance(model, self.records, spec.importance_rows, **settings))
        return to_fixed(explain(model, *seat.opened.instances(job), self.records, **settings))

    def _post(self, run: Run, job: Job) -> None:
        seat, request = self.seat, job.request
        self._tried.add(job.id)  # a job that this site can't do must not keep it from the next
        values = self.vectors(run, job)
        if values.shape != (request.vectors, request.width):
            raise NodeError(
                f"The job asks for another shape than the model's {values.shape}. Ask for it again."
            )
        if seat.terms.masked_explanations:
            drawn = masks.draw_masks(request.vectors, request.width, zero_sum=request.instances != NO_DIGEST)
            sealed = masks.pack_masks(
                drawn, seat.binding(job.id, self.position), seat.box_keys, seat.terms.threshold
            )
            seat.publish(sealed, partial(seat.calls.post_vectors, job.id, masks.apply(values, drawn)))
        else:
            seat.send(seat.calls.post_vectors(job.id, masks.to_field(values), NO_DIGEST))
        seat.note("Explanation %d: posted %d vectors", job.id, request.vectors)
