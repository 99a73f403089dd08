"""Performs one role's duties on a thread of its own, so that training never keeps a validator waiting."""

import logging
import queue
import threading
import time

from ...contracts.errors import ContractError, Refused
from ...explainer.errors import ExplainerError
from ...secagg.errors import SecaggError
from ...trainer.errors import TrainerError
from ..errors import NodeError, StateError
from ..ledger.state import Run
from .seat import Dismissed, Duty, Role, log

FIRST_PAUSE, LONGEST_PAUSE = 0.25, 60.0
# Refusals that only say that another validator was quicker.
OVERTAKEN = {
    "WrongRound",
    "WrongPhase",
    "WrongStage",
    "NotChecking",
    "NotReady",
    "NotRunning",
    "AlreadyAnswered",
    "JudgmentStarted",
}


class Worker:
    def __init__(self, role: Role, wake: threading.Event) -> None:
        self._role, self._wake = role, wake
        self._duties: queue.SimpleQueue[tuple[int, Duty] | None] = queue.SimpleQueue()
        self._busy = False
        self._fatal: BaseException | None = None
        self._failed, self._pause, self._retry_at = "", 0.0, 0.0
        # Ending at any moment is safe, so nothing waits for a duty to finish.
        threading.Thread(target=self._work, name=type(role).__name__, daemon=True).start()

    def is_idle(self) -> bool:
        """Raises what the node can't go on after."""
        if self._fatal is not None:
            raise self._fatal
        return not self._busy

    def offer(self, run: Run, now: int) -> None:
        """The ledger must have been read since this worker fell idle, or it would do its last duty again."""
        duty = self._role.duty(run, now)
        if duty is not None and (duty.name != self._failed or time.monotonic() >= self._retry_at):
            self._busy = True
            self._duties.put((run.id, duty))

    def dismiss(self) -> None:
        self._duties.put(None)

    def _work(self) -> None:
        while (task := self._duties.get()) is not None:
            run, duty = task
            try:
                duty.perform()
                self._failed = ""
            except StateError as error:
                self._fatal = error
            except (NodeError, ContractError, ExplainerError, SecaggError, TrainerError) as error:
                self._back_off(run, duty, error)
            except BaseException as error:  # model.py may even call sys.exit
                self._fatal = error
            self._busy = False
            self._wake.set()

    def _back_off(self, run: int, duty: Duty, error: Exception) -> None:
        self._pause = min(2 * self._pause, LONGEST_PAUSE) if duty.name == self._failed else FIRST_PAUSE
        self._failed, self._retry_at = duty.name, time.monotonic() + self._pause
        is_moot = isinstance(error, Dismissed) or (isinstance(error, Refused) and error.name in OVERTAKEN)
        level = logging.DEBUG if is_moot else logging.WARNING
        log.log(level, "Could not %s: %s", duty.name, error, extra={"run": run})
