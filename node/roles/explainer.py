"""The trainer in an explanation job: SHAP vectors against its own rows, posted under masks."""

from functools import partial

import numpy as np

from ...contracts.types import NO_DIGEST, Stage
from ...explainer.estimate import explain, importance
from ...explainer.features import feature_count
from ...explainer.fixed_point import STEP, quantise, to_fixed
from ...secagg import masks
from ...trainer.data.records import Records
from ..errors import NodeError
from ..explaining.subject import subject_of
from ..ledger.state import Job, Run
from .retries import Retries
from .seat import Duty, Seat


class Explainer:
    def __init__(self, seat: Seat, position: int, records: Records) -> None:
        self.seat, self.position, self.records = seat, position, records
        self._retries = Retries()

    def duty(self, run: Run, now: int) -> Duty | None:
        # Differential privacy does not cover explanations, so under it there are none.
        if self.seat.spec.differential:
            return None
        for job in run.jobs.values():
            is_invited = self.position in run.explainers.get(job.request.round, [self.position])
            is_wanted = job.stage is Stage.COLLECT and now <= job.deadline and self.position not in job.masks
            if is_wanted and is_invited and self._retries.is_due(job.id):
                return Duty(f"explain job {job.id}", partial(self._answer, run, job))
        return None

    def vectors(self, run: Run, job: Job) -> tuple[np.ndarray, np.ndarray]:
        """A vector for each instance, or each output in an importance job: in whole steps, and unrounded."""
        seat, spec, request = self.seat, self.seat.spec, job.request
        schema, is_importance = spec.data_schema, request.instances == NO_DIGEST
        features = feature_count(schema.raw_shape, spec.method)
        shape = (schema.outputs, features) if is_importance else (request.vectors, 1 + features)
        if (request.vectors, request.width) != shape:
            raise NodeError(f"The job asks for another shape than the model's {shape}. Ask for it again.")

        state = seat.opened.state(run.rounds[request.round].model or NO_DIGEST)
        model = subject_of(seat.learner().predictor(state), schema).model.to(seat.site.device)
        settings = {"link": spec.link, "method": spec.method, "rng": np.random.default_rng()}
        # Sampling noise averages out, so each site works in proportion to its part in the mean.
        samples = run.roster.samples
        part = samples[self.position] / sum(samples) if seat.terms.weighted_explanations else 1 / len(samples)
        if is_importance:
            means = importance(model, self.records, spec.importance_rows, effort=part, **settings)
            return quantise(means), means.astype(np.float64) / STEP
        # An open vector is read alone, where no other site's noise cancels its own.
        effort = part if seat.terms.masked_explanations else 1
        found = explain(model, *seat.opened.instances(job), self.records, effort=effort, **settings)
        return to_fixed(found), np.column_stack([found.base, found.values]).astype(np.float64) / STEP

    def _answer(self, run: Run, job: Job) -> None:
        with self._retries.attempt(job.id):
            weight = run.roster.samples[self.position] if self.seat.terms.weighted_explanations else 1
            self._post(job, *self.vectors(run, job), weight)

    def _post(self, job: Job, values: np.ndarray, unrounded: np.ndarray, weight: int) -> None:
        """Each attempt draws new masks. Under the same ones, two estimates would show their difference."""
        seat, request = self.seat, job.request
        if seat.terms.masked_explanations:
            drawn = masks.draw_masks(request.vectors, request.width, zero_sum=request.instances != NO_DIGEST)
            shared = masks.less_remainders(drawn, unrounded - values, weight)
            sealed = masks.pack_masks(
                shared, seat.binding(job.id, self.position), seat.box_keys, seat.terms.threshold
            )
            seat.publish(sealed, partial(seat.calls.post_vectors, job.id, masks.apply(values, drawn)))
        else:
            seat.send(seat.calls.post_vectors(job.id, masks.to_field(values), NO_DIGEST))
        seat.note("Explanation %d: posted %d vectors", job.id, request.vectors)
