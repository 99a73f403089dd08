"""A run's model at one site: training it, scoring it, and predicting with it."""

import copy
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from .batches import Batches, split_evenly
from .config import TrainingConfig
from .data.encoding import Encoder
from .data.records import Records
from .data.schema import Schema
from .data.statistics import neutral_statistics
from .descent import Descent
from .errors import TrainerError
from .model_code import Predictor, blamed_on_model, build, execute, load_tensors, rows_at_once
from .objective import Objective, class_weights
from .privacy import PrivateTraining, Spending, require_opacus
from .private_gradient import PrivateGradient, poisson_sample, refuse_batch_statistics
from .scores import Scores, score_classes, score_values
from .state import GlobalState
from .tensors import (
    fixed_tensors,
    flatten,
    from_safetensors,
    frozen_layers,
    lay_out,
    load_pretrained,
    to_safetensors,
    unflatten,
)

# Dropout and initialisation draw from one generator per process, so seeded work must have it to itself.
_TORCH_GENERATOR = threading.RLock()


@dataclass(frozen=True)
class Blueprint:
    """All of a run's model that never changes. Holding one runs no code."""

    code: str = field(repr=False)
    """The text of model.py."""
    schema: Schema
    training: TrainingConfig
    initial: bytes = field(repr=False)
    """Safetensors of the tensors that do not travel."""


def create(
    code: str,
    schema: Schema,
    training: TrainingConfig,
    weights_file: Path | None = None,
    seed: int | None = None,
) -> tuple[Blueprint, GlobalState]:
    """Runs the admin's own model.py, and rehearses a round so that no site is the first to meet a fault."""
    with _randomness(seed):
        model = build(execute(code), schema)
    if weights_file is not None:
        load_pretrained(model, weights_file)
    fixed = fixed_tensors(model)
    weights = flatten(model, lay_out(model, fixed))
    if not np.isfinite(weights).all():
        raise TrainerError("The initial weights hold NaN or infinity. Correct model.py or the weights file.")
    blueprint = Blueprint(code, schema, training, to_safetensors(fixed))
    state = GlobalState.start(weights, neutral_statistics(schema), training)

    learner = Learner(blueprint)
    _check_outputs(model, learner.predictor(state).model, schema)
    learner.train(state, _blank_records(schema), training.learning_rate, epochs=1)
    learner.evaluate(state, _blank_records(schema))
    return blueprint, state


class Learner:
    """Executes the blueprint's code, so make one only for an approved run. Each thread needs its own."""

    def __init__(self, blueprint: Blueprint, device: str = "cpu") -> None:
        self.blueprint = blueprint
        self._schema = blueprint.schema
        self._device = usable_device(device)
        with _TORCH_GENERATOR:
            self._hooks = execute(blueprint.code)
            self._model = build(self._hooks, self._schema)
        fixed = from_safetensors(blueprint.initial, "The run's initial weights")
        load_tensors(self._model, fixed)
        self._fixed_buffers = {name: fixed[name] for name, _ in self._model.named_buffers() if name in fixed}
        self._model.to(self._device)
        self.layout = lay_out(self._model, fixed)

    def train(
        self,
        state: GlobalState,
        records: Records,
        learning_rate: float,
        epochs: int,
        seed: int | None = None,
        privacy: PrivateTraining | None = None,
    ) -> np.ndarray:
        """The flattened change from the global model. Under privacy, its steps take the place of `epochs`."""
        if len(records) == 0:
            raise TrainerError("This site has no rows to train on. Check its data file.")
        training = self.blueprint.training
        batches = Batches(records, self._schema, self._load(state), self._device)
        weights = class_weights(training, self._schema, state.statistics, self._device)
        objective = Objective(self._hooks, self._model, weights)
        descent = Descent(
            [each for each in self._model.parameters() if each.requires_grad], training, learning_rate
        )

        with _randomness(seed) as rng, blamed_on_model("in training"), torch.enable_grad():
            self._model.train().zero_grad()
            for layer in frozen_layers(self._model):
                layer.eval()
            if privacy is None:
                for _ in range(epochs):
                    for inputs, targets in batches.shuffled(training.batch_size, rng):
                        objective(self._augmented(inputs), targets).backward()
                        descent.step()
            else:
                self._descend_privately(objective, descent, batches, privacy)

        update = flatten(self._model, self.layout) - state.weights
        if privacy is not None:
            update[~self.layout.mask("parameter")] = 0  # no noise covers a buffer
        return update

    def check_private(self, state: GlobalState) -> None:
        """Raises unless the model can train under differential privacy. It reads no data."""
        require_opacus()
        rehearsal = PrivateTraining(Spending(1.0, sample_rate=1.0, steps=1), 0.0, max_grad_norm=1.0)
        self.train(
            state, _blank_records(self._schema), self.blueprint.training.learning_rate, 1, None, rehearsal
        )

    @torch.no_grad()
    def evaluate(self, state: GlobalState, records: Records) -> Scores:
        if len(records) == 0:
            return Scores(0)
        encoder = self._load(state)
        objective = Objective(self._hooks, self._model)
        batches = Batches(records, self._schema, encoder, self._device)
        parts, loss = [], 0.0
        with blamed_on_model("in evaluation"):
            for inputs, targets in batches.in_order():
                part, mean_loss = objective.evaluate(inputs, targets)
                parts.append(part.cpu().double().reshape(len(inputs), self._schema.outputs))
                loss += float(mean_loss) * len(inputs) / len(records)
        outputs = torch.cat(parts)
        if self._schema.task == "regression":
            return score_values(encoder.unscale_target(outputs)[:, 0].numpy(), batches.labels, loss)
        return score_classes(outputs.numpy(), batches.labels, loss)

    def predictor(self, state: GlobalState) -> Predictor:
        """An independent copy on the CPU, in eval mode."""
        encoder = self._load(state)
        with blamed_on_model("to be copied"):
            return Predictor(encoder, copy.deepcopy(self._model).cpu(), self._schema)

    def direction(self, state: GlobalState, raw_rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The gradient of sum((onehot(label) - class frequency) * logits), which honest updates point along.

        For regression the factor is the scaled target less its mean. It is in float64 on the CPU, so that
        validators agree to about 1e-13 of its norm.
        """
        predictor = self.predictor(state).double()
        if self._schema.task == "regression":
            targets = predictor.encoder.scale_target(torch.from_numpy(labels.astype(np.float64)))[:, None]
        else:
            targets = nn.functional.one_hot(
                torch.from_numpy(labels.astype(np.int64)), self._schema.outputs
            ).double()
        factors = targets - targets.mean(dim=0)
        with blamed_on_model("in float64, which the direction check needs"), torch.enable_grad():
            for rows in split_evenly(np.arange(len(labels)), rows_at_once(self._schema)):
                inputs = predictor.encoder(torch.tensor(raw_rows[rows], dtype=torch.float64))
                (factors[rows] * predictor.model(inputs)).sum().backward()

        direction = np.zeros(self.layout.length)
        gradients = {name: each.grad for name, each in predictor.model.named_parameters()}
        for slot in self.layout.slots:
            if (gradient := gradients.get(slot.name)) is not None:
                direction[slot.span] = gradient.reshape(-1).numpy()
        return direction

    def _load(self, state: GlobalState) -> Encoder:
        """Leaves nothing of an earlier call in the model, and gives the state's encoder."""
        load_tensors(self._model, self._fixed_buffers | unflatten(state.weights, self.layout))
        self._model.eval()
        return Encoder(self._schema, state.statistics)

    def _descend_privately(
        self, objective: Objective, descent: Descent, batches: Batches, privacy: PrivateTraining
    ) -> None:
        refuse_batch_statistics(self._model)
        gradient = PrivateGradient(objective, privacy, len(batches.labels))
        for _ in range(privacy.entry.steps):
            batch = None
            if len(rows := poisson_sample(len(batches.labels), privacy.entry.sample_rate)):
                inputs, targets = batches.take(rows)
                batch = torch.cat([self._augmented(row) for row in inputs.split(1)]), targets
            gradient.backward(batch)
            descent.step()

    def _augmented(self, inputs: Tensor) -> Tensor:
        return self._hooks.augment(inputs) if hasattr(self._hooks, "augment") else inputs


@contextmanager
def _randomness(seed: int | None) -> Iterator[np.random.Generator]:
    """Without a seed it reseeds from the OS, as forked nodes inherit one and the same generator."""
    rng = np.random.default_rng(seed)
    with _TORCH_GENERATOR:
        torch.manual_seed(int(rng.integers(2**63)))
        if seed is not None:
            yield rng
            return
    yield rng


def usable_device(device: str) -> torch.device:
    try:
        probe = torch.zeros(1, device=device)
        probe.item()
        return probe.device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise TrainerError(f"Can't use the device '{device}': {cause}. Set device to \"cpu\".") from error


def _blank_records(schema: Schema) -> Records:
    return Records(np.zeros((2, *schema.raw_shape), np.float32), np.zeros(2, np.int64))


@torch.no_grad()
def _check_outputs(model: nn.Module, rebuilt: nn.Module, schema: Schema) -> None:
    inputs = torch.linspace(0, 1, 2 * math.prod(schema.input_shape)).view(2, *schema.input_shape)
    with blamed_on_model("on inputs between 0 and 1"):
        outputs, again = model(inputs.clone()), rebuilt(inputs.clone())
    if not torch.allclose(outputs, again, rtol=1e-4, atol=1e-5):
        raise TrainerError(
            "Two builds of model.py with the same weights give different outputs, so sites would disagree. "
            "Keep each random tensor with register_buffer, and draw no random numbers in eval mode."
        )
    if schema.classes and (outputs >= 0).all() and torch.allclose(outputs.sum(dim=1), torch.ones(2)):
        raise TrainerError(
            "The model of model.py returns probabilities. Remove its softmax, to return logits."
        )
