"""What is explained: a model's output on a scale that fixed point can hold, and the way back from it."""

from dataclasses import dataclass

import numpy as np
import torch

from ...explainer.attributions import Attributions
from ...explainer.config import Link
from ...explainer.estimate import outputs
from ...trainer.data.schema import Schema
from ...trainer.model_code import Predictor
from ..runs.manifest import explained_output


@dataclass(frozen=True, eq=False)
class Subject:
    """`model` maps raw rows to logits, or to a standardised target, which is `offset + unit * output`."""

    model: torch.nn.Module
    link: Link
    offset: float
    unit: float

    def predicted(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's leading output: its index, and its value."""
        scores = outputs(self.model, rows, self.link)
        return scores.argmax(axis=1), scores.max(axis=1)

    def in_original_units(self, found: Attributions) -> Attributions:
        return Attributions(
            base=self.offset + self.unit * found.base,
            values=self.unit * found.values,
            output=self.offset + self.unit * found.output,
        )


def subject_of(predictor: Predictor, schema: Schema) -> Subject:
    zero, one = predictor.encoder.unscale_target(torch.arange(2, dtype=torch.float64)).tolist()
    model = torch.nn.Sequential(predictor.encoder, predictor.model)
    return Subject(model, explained_output(schema), offset=zero, unit=one - zero)
