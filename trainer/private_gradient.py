"""One step's gradient under DP-SGD: sample rows, clip each row's gradient, add noise.

Sampling and noise come from the OS, even in a seeded simulation. Torch's CPU generator takes only 32 bits
of a seed, so whoever saw an update could search for the seed and subtract the noise.
"""

import os

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call, grad, vmap

from .errors import TrainerError
from .privacy import PrivateTraining

_MOST_GRADIENT_VALUES = 1 << 24


def poisson_sample(rows: int, sample_rate: float) -> np.ndarray:
    return np.flatnonzero(_uniform(rows) < sample_rate)


def refuse_batch_statistics(model: nn.Module) -> None:
    """Refuses a model, in training mode, whose layers learn from rows other than through gradients."""
    for name, layer in model.named_modules():
        is_batch_norm = isinstance(layer, nn.modules.batchnorm._BatchNorm)
        if layer.training and (is_batch_norm or getattr(layer, "track_running_stats", False)):
            raise TrainerError(
                f"Layer '{name}' of model.py is a {type(layer).__name__}, which pools statistics over rows "
                "and so breaks differential privacy. Use GroupNorm or LayerNorm, or freeze the layer."
            )


class PrivateGradient:
    """Takes the gradient of `objective(inputs, targets)` on each row alone, so no model can mix rows."""

    def __init__(self, objective: nn.Module, privacy: PrivateTraining, rows: int):
        from opacus.optimizers import DPOptimizer

        self._objective = objective
        self._parameters = {
            name: value for name, value in objective.named_parameters() if value.requires_grad
        }
        self._deviation = privacy.entry.noise_multiplier * privacy.max_grad_norm
        self._expected_rows = privacy.entry.sample_rate * rows
        self._rows_at_once = max(1, _MOST_GRADIENT_VALUES // sum(map(torch.numel, self._parameters.values())))
        self._clipper = DPOptimizer(
            torch.optim.SGD(self._parameters.values()),
            noise_multiplier=0.0,
            max_grad_norm=privacy.max_grad_norm,
            expected_batch_size=None,
            loss_reduction="sum",
        )

    def backward(self, batch: tuple[Tensor, Tensor] | None) -> None:
        """Sets every parameter's gradient. A sample of no rows still gets its noise."""
        self._clipper.zero_grad(set_to_none=True)
        if batch is not None:
            for inputs, targets in zip(*(part.split(self._rows_at_once) for part in batch), strict=True):
                self._clip_and_add(inputs, targets)
        for parameter in self._parameters.values():
            total = self._deviation * _gaussian(parameter.shape)
            if (clipped_sum := vars(parameter)["summed_grad"]) is not None:
                total += clipped_sum.cpu()
            parameter.grad = torch.empty_like(parameter).copy_(total / self._expected_rows)

    def _clip_and_add(self, inputs: Tensor, targets: Tensor) -> None:
        def row_loss(parameters: dict[str, Tensor], row: Tensor, target: Tensor) -> Tensor:
            return functional_call(self._objective, parameters, (row[None], target[None]))

        values = {name: parameter.detach() for name, parameter in self._parameters.items()}
        gradients = vmap(grad(row_loss), (None, 0, 0), randomness="different")(values, inputs, targets)
        for name, parameter in self._parameters.items():
            vars(parameter)["grad_sample"] = gradients[name]
        self._clipper.clip_and_accumulate()


def _uniform(count: int) -> np.ndarray:
    """Strictly between 0 and 1."""
    return ((np.frombuffer(os.urandom(8 * count), np.uint64) >> 12) + 0.5) / 2**52


def _gaussian(shape: torch.Size) -> Tensor:
    return torch.special.ndtri(torch.from_numpy(_uniform(shape.numel()))).reshape(shape)
