"""The loss of a batch: the run's own, or that of model.py's hooks."""

from collections.abc import Callable
from types import ModuleType

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from .config import TrainingConfig
from .data.schema import Schema
from .data.statistics import class_frequencies, statistics_length
from .errors import TrainerError

Criterion = Callable[[Tensor, Tensor], Tensor]

_MOST_BALANCED_WEIGHT = 100.0


class Objective(nn.Module):
    """Targets are class indices, or a column of scaled values."""

    def __init__(self, hooks: ModuleType, model: nn.Module, weights: Tensor | None = None) -> None:
        super().__init__()
        self.model = model
        self._weights = weights
        self._train_step = getattr(hooks, "train_step", _train_step)
        self._evaluate_step = getattr(hooks, "evaluate_step", _evaluate_step)

    def forward(self, inputs: Tensor, targets: Tensor) -> Tensor:
        return self._train_step(self.model, inputs, targets, self._criterion)

    def evaluate(self, inputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        return self._evaluate_step(self.model, inputs, targets, self._criterion)

    def _criterion(self, outputs: Tensor, targets: Tensor) -> Tensor:
        if targets.is_floating_point():
            return functional.mse_loss(outputs, targets)
        if self._weights is None:
            return functional.cross_entropy(outputs, targets)
        # Torch would divide by the batch's total weight, which cancels the weights at a site with one class.
        return (functional.cross_entropy(outputs, targets, reduction="none") * self._weights[targets]).mean()


def class_weights(
    training: TrainingConfig, schema: Schema, statistics: np.ndarray, device: torch.device
) -> Tensor | None:
    chosen = training.class_weights
    if chosen == "none":
        return None
    if schema.task == "regression":
        raise TrainerError("class_weights needs classes, but the target is a number. Remove the setting.")
    if chosen == "balanced":
        if statistics_length(schema) == 0:
            raise TrainerError(
                'class_weights = "balanced" needs pooled class counts, which this schema does not gather. '
                "Give a table of weights by class name."
            )
        weights = np.minimum(
            1 / (schema.outputs * class_frequencies(schema, statistics)), _MOST_BALANCED_WEIGHT
        )
    elif unknown := sorted(set(chosen) - set(schema.classes)):
        raise TrainerError(f"class_weights names {unknown}. Use the schema's classes: {schema.classes[:20]}.")
    else:
        weights = [chosen.get(name, 1.0) for name in schema.classes]
    return torch.tensor(weights, dtype=torch.float32, device=device)


def _train_step(model: nn.Module, inputs: Tensor, targets: Tensor, criterion: Criterion) -> Tensor:
    return criterion(model(inputs), targets)


def _evaluate_step(
    model: nn.Module, inputs: Tensor, targets: Tensor, criterion: Criterion
) -> tuple[Tensor, Tensor]:
    outputs = model(inputs)
    return outputs, criterion(outputs, targets)
