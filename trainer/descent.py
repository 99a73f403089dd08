"""A site's optimiser for one round.

It calls torch's functional optimisers, because the first torch.optim.Optimizer of a process spends
seconds on importing torch's compiler.
"""

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from .config import TrainingConfig


class Descent:
    def __init__(self, parameters: list[Tensor], training: TrainingConfig, learning_rate: float):
        self._parameters = parameters
        self._training = training
        self._learning_rate = learning_rate
        self._first_moments = [torch.zeros_like(parameter) for parameter in parameters]
        if training.optimizer == "adam":
            self._second_moments = [torch.zeros_like(parameter) for parameter in parameters]
            self._step_counts = [torch.zeros((), device=parameter.device) for parameter in parameters]
        if training.algorithm == "fedprox":
            self._global_model = [parameter.detach().clone() for parameter in parameters]

    @torch.no_grad()
    def step(self) -> None:
        """Moves each parameter against its gradient, and clears the gradient."""
        training = self._training
        reached = [index for index, parameter in enumerate(self._parameters) if parameter.grad is not None]

        def of_reached(tensors: list) -> list:
            return [tensors[index] for index in reached]

        parameters = of_reached(self._parameters)
        gradients = [parameter.grad for parameter in parameters]
        if training.algorithm == "fedprox":
            anchors = of_reached(self._global_model)
            for gradient, parameter, anchor in zip(gradients, parameters, anchors, strict=True):
                gradient.add_(parameter - anchor, alpha=training.proximal_mu)

        if training.optimizer == "sgd":
            sgd(
                parameters,
                gradients,
                of_reached(self._first_moments) if training.momentum else [],
                fused=True,
                lr=self._learning_rate,
                momentum=training.momentum,
                weight_decay=training.weight_decay,
                dampening=0.0,
                nesterov=False,
                maximize=False,
            )
        else:
            adam(
                parameters,
                gradients,
                of_reached(self._first_moments),
                of_reached(self._second_moments),
                [],
                of_reached(self._step_counts),
                fused=True,
                lr=self._learning_rate,
                beta1=training.momentum,
                beta2=0.999,
                eps=1e-8,
                weight_decay=training.weight_decay,
                amsgrad=False,
                maximize=False,
            )
        for parameter in parameters:
            parameter.grad = None
