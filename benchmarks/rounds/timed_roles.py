"""The product's own roles, with noise in place of training, and a record of what each duty cost."""

import json
import os
import re
import time
from functools import partial

import numpy as np

from fedseal.node.ledger.state import Round, Run
from fedseal.node.roles.cast import cast
from fedseal.node.roles.seat import Duty, Role, Seat
from fedseal.node.roles.trainer import Trainer

from ..peers import workload
from .machine import peak_bytes


class NoiseTrainer(Trainer):
    def update(self, current: Round) -> np.ndarray:
        if current.number == 0:
            return super().update(current)
        return workload.changes([self.seat.opened.state(current.base_model).weights])[0]


class Timed:
    def __init__(self, role: Role) -> None:
        self._role = role

    def duty(self, run: Run, now: int) -> Duty | None:
        duty = self._role.duty(run, now)
        if duty is None or run.latest is None:
            return duty
        name = re.sub(r"( for| in)? round \d+('s)?", "", duty.name)
        entry = {"duty": name, "round": run.latest.number, "phase": run.phase.name.lower()}
        return Duty(duty.name, partial(_perform, duty, entry))


def timed_cast(seat: Seat, run: Run) -> list[Role]:
    roles: list[Role] = [Timed(role) for role in cast(seat, run, trainer=NoiseTrainer)]
    workload.note(f"seated-{os.getpid()}", str(peak_bytes(os.getpid())).encode())
    return roles


def _perform(duty: Duty, entry: dict) -> None:
    start, cpu = time.monotonic(), time.thread_time()
    try:
        duty.perform()
    finally:
        entry |= {"start": start, "cpu_seconds": time.thread_time() - cpu}
        workload.note("duties", json.dumps(entry).encode() + b"\n")
