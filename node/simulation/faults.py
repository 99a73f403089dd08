"""Trainers that misbehave on purpose, so that users can watch the defence work."""

import math
import os
import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...trainer.data.records import Records
from ..errors import ConfigError
from ..ledger.state import Round, Run
from ..roles.cast import Casting, cast
from ..roles.seat import Seat
from ..roles.trainer import Trainer

KINDS = ("scale", "noise", "garbage", "sign-flip", "label-flip", "free-ride", "crash", "slow")
CRASHED = 86


@dataclass(frozen=True)
class Fault:
    kind: str
    factor: float = 1.0
    first_round: int = 1

    @property
    def casting(self) -> Casting:
        return partial(cast, trainer=partial(FaultyTrainer, self))


def parse_fault(text: str) -> tuple[str, Fault]:
    """NAME=KIND, or NAME=KIND@ROUND for a fault that starts later."""
    name, _, description = text.rpartition("=")
    kind, at, first_round = description.strip().lower().partition("@")
    kind, colon, factor = kind.partition(":")
    try:
        fault = Fault(kind, float(factor) if colon else 1.0, int(first_round) if at else 1)
    except ValueError:
        fault = None
    is_sound = fault and math.isfinite(fault.factor) and abs(fault.factor) <= 1e12 and fault.first_round >= 1
    if not (name and fault and is_sound and kind in KINDS and bool(colon) == (kind == "scale")):
        raise ConfigError(
            f"Can't read the fault {text!r}. Write NAME=KIND or NAME=KIND@ROUND, where KIND is "
            f"scale:X (X up to 1e12), {', '.join(KINDS[1:])}."
        )
    return name.strip(), fault


class FaultyTrainer(Trainer):
    def __init__(self, fault: Fault, seat: Seat, position: int, records: Records, run: Run) -> None:
        super().__init__(seat, position, records, run)
        self._fault, self._honest_rows = fault, self.training_rows
        self._rng = np.random.default_rng(seat.site.seed)

    def submit(self, current: Round) -> None:
        match self._kind(current):
            case "crash":
                os._exit(CRASHED)
            case "slow":
                time.sleep(current.deadline - current.started_at + 1)
        super().submit(current)

    def update(self, current: Round) -> np.ndarray:
        if self._kind(current) == "label-flip":
            self.training_rows = with_flipped_labels(self._honest_rows, self.seat.spec.data_schema.classes)
        honest = super().update(current)
        return distorted(honest, self._fault, self._rng) if self._kind(current) else honest

    def clipped(self, update: np.ndarray, current: Round) -> np.ndarray:
        return update if self._kind(current) == "scale" else super().clipped(update, current)

    def encrypt(self, update: np.ndarray, current: Round) -> bytes:
        payload = super().encrypt(update, current)
        return os.urandom(len(payload)) if self._kind(current) == "garbage" else payload

    def _kind(self, current: Round) -> str | None:
        return self._fault.kind if current.number >= self._fault.first_round else None


def distorted(honest: np.ndarray, fault: Fault, rng: np.random.Generator) -> np.ndarray:
    match fault.kind:
        case "scale":
            return fault.factor * honest.astype(np.float64)
        case "noise":
            noise = rng.standard_normal(len(honest))
            return noise * (np.linalg.norm(honest) / np.linalg.norm(noise))
        case "sign-flip":
            return -honest
        case "free-ride":
            return np.zeros_like(honest)
    return honest


def with_flipped_labels(records: Records, classes: list[str]) -> Records:
    labels = np.asarray(records.labels)
    mirror = len(classes) - 1 if classes else labels.min() + labels.max()
    return replace(records, labels=mirror - labels)
