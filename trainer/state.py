"""The global model between rounds, and the step that a mean update makes it take.

Validators vote on the hash of these bytes. So a step uses only elementwise +, -, *, / and square root,
which IEEE 754 rounds the same way on every machine.
"""

import math
import struct
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from .config import TrainingConfig
from .errors import TrainerError

_MAGIC = b"FSGS"
_VERSION = 1
_HEADER = struct.Struct("<4sHHQQ")  # magic, version, and the counts of moments, weights and statistics
_BLOCK = 8192  # weights stepped at once, so that the float64 temporaries stay small
_MOMENT_COUNTS = {"fedavg": 0, "fedprox": 0, "fedavgm": 1, "fedadam": 2}

Kind = Literal["parameter", "buffer", "variance"]


@dataclass(frozen=True)
class Slot:
    """Where one tensor lies in the travelling vector."""

    name: str
    shape: tuple[int, ...]
    kind: Kind
    start: int

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + math.prod(self.shape))


@dataclass(frozen=True)
class Layout:
    """The tensors that travel, end to end."""

    slots: tuple[Slot, ...]

    @property
    def length(self) -> int:
        return self.slots[-1].span.stop

    def mask(self, kind: Kind) -> np.ndarray:
        chosen = np.zeros(self.length, dtype=bool)
        for slot in self.slots:
            chosen[slot.span] = slot.kind == kind
        return chosen


@dataclass(frozen=True, eq=False)
class GlobalState:
    weights: np.ndarray
    """The travelling vector, float32."""
    statistics: np.ndarray
    """The pooled statistics that scale the inputs, float64."""
    moments: tuple[np.ndarray, ...] = ()
    """The server optimiser's memory: float32 vectors as long as the weights."""

    @classmethod
    def start(cls, weights: np.ndarray, statistics: np.ndarray, training: TrainingConfig) -> "GlobalState":
        """A state with zeroed moments, already of the size that it keeps through the run."""
        moments = tuple(np.zeros(len(weights), np.float32) for _ in range(_MOMENT_COUNTS[training.algorithm]))
        return cls(np.array(weights, np.float32), np.array(statistics, np.float64), moments)

    def with_statistics(self, mean: np.ndarray) -> "GlobalState":
        if np.shape(mean) != self.statistics.shape:
            raise TrainerError(f"Got {np.size(mean)} statistics, but the schema has {len(self.statistics)}.")
        return replace(self, statistics=np.array(mean, np.float64))

    def to_bytes(self) -> bytes:
        header = _HEADER.pack(_MAGIC, _VERSION, len(self.moments), len(self.weights), len(self.statistics))
        vectors = (np.ascontiguousarray(vector, "<f4").data for vector in (self.weights, *self.moments))
        return b"".join((header, np.asarray(self.statistics, "<f8").tobytes(), *vectors))

    @classmethod
    def from_bytes(cls, data: bytes) -> "GlobalState":
        if len(data) < _HEADER.size or data[: len(_MAGIC)] != _MAGIC:
            raise TrainerError("These bytes are not a global model.")
        _, version, moment_count, length, statistic_count = _HEADER.unpack_from(data)
        if version != _VERSION:
            raise TrainerError(f"The global model has format {version}, not {_VERSION}. Upgrade fedseal.")
        vectors_start = _HEADER.size + 8 * statistic_count
        if moment_count > 2 or length == 0 or len(data) != vectors_start + 4 * length * (1 + moment_count):
            raise TrainerError("The global model is damaged: its size contradicts its header.")
        statistics = np.frombuffer(data, "<f8", statistic_count, _HEADER.size).astype(np.float64)
        vectors = np.frombuffer(data, "<f4", offset=vectors_start).astype(np.float32).reshape(-1, length)
        if not (np.isfinite(statistics).all() and np.isfinite(vectors).all()) or (vectors[2:] < 0).any():
            raise TrainerError("The global model is damaged: it holds a value out of range.")
        return cls(vectors[0], statistics, tuple(vectors[1:]))


def advance(
    state: GlobalState, mean_update: np.ndarray, training: TrainingConfig, layout: Layout
) -> GlobalState:
    """The state after a round whose sample-weighted mean update is `mean_update`."""
    if not len(mean_update) == len(state.weights) == layout.length:
        raise TrainerError(f"An update of {len(mean_update)} values does not fit the run's model.")
    if len(state.moments) != _MOMENT_COUNTS[training.algorithm]:
        raise TrainerError(f"The global model was not made for {training.algorithm}. Start a new run.")

    is_parameter, is_variance = layout.mask("parameter"), layout.mask("variance")
    weights, *moments = (np.empty(layout.length, np.float32) for _ in range(1 + len(state.moments)))
    for start in range(0, layout.length, _BLOCK):
        span = slice(start, start + _BLOCK)
        update = np.asarray(mean_update[span], np.float64)
        previous = tuple(moment[span] for moment in state.moments)
        step, following = _server_step(np.where(is_parameter[span], update, 0.0), previous, training)
        # Buffers are measurements, not gradients: momentum would carry them past every site's value.
        moved = state.weights[span] + np.where(is_parameter[span], step, update)
        weights[span] = np.where(is_variance[span] & (moved < 0), 0.0, moved)
        for moment, values in zip(moments, following, strict=True):
            moment[span] = values
    return GlobalState(weights, state.statistics, tuple(moments))


def _server_step(
    update: np.ndarray, moments: tuple[np.ndarray, ...], training: TrainingConfig
) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
    previous = [moment.astype(np.float64) for moment in moments]
    beta1, beta2 = training.server_momentum, training.server_beta2
    match training.algorithm:
        case "fedavg" | "fedprox":
            return update, ()
        case "fedavgm":
            velocity = beta1 * previous[0] + update
            return (training.server_learning_rate or 1.0) * velocity, (velocity,)
        case "fedadam":
            first = beta1 * previous[0] + (1 - beta1) * update
            second = beta2 * previous[1] + (1 - beta2) * (update * update)
            rate = training.server_learning_rate or 0.01
            return rate * first / (np.sqrt(second) + training.server_tau), (first, second)
