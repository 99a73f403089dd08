"""What to do about a passing failure: a daemon waits it out, and a command soon gives up."""

import logging
import random
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from ..errors import ChainError

GIVE_UP_SECONDS = 2.5
QUIET_SECONDS = 1.0
FIRST_PAUSE, LONGEST_PAUSE = 0.01, 5.0

Result = TypeVar("Result")
log = logging.getLogger(__name__)


class Outage(Exception):
    """A failure that may pass. The message names the cause and the remedy."""


class Patience:
    def __init__(self, patient: bool) -> None:
        self.patient = patient
        self.waiting_for: str | None = None
        self._lock = threading.Lock()
        self._stopped = threading.Event()

    def persist(self, attempt: Callable[[], Result]) -> Result:
        """Repeat `attempt`, with back-off, until it raises no `Outage`."""
        started, pause, announced = time.monotonic(), FIRST_PAUSE, False
        try:
            while True:
                try:
                    result = attempt()
                except Outage as outage:
                    waited = time.monotonic() - started
                    if not self.patient and waited >= GIVE_UP_SECONDS:
                        raise ChainError(str(outage)) from None
                    if self.patient and waited >= QUIET_SECONDS and not announced:
                        announced = self._announce(str(outage))
                    jittered = pause * random.SystemRandom().uniform(0.5, 1)
                    self.pause(jittered if self.patient else min(jittered, GIVE_UP_SECONDS - waited))
                    pause = min(2 * pause, LONGEST_PAUSE)
                else:
                    if announced:
                        log.info("The wait is over.")
                    return result
        finally:
            if announced:
                self.waiting_for = None

    def pause(self, seconds: float) -> None:
        if self._stopped.wait(seconds):
            raise ChainError("Stopped while waiting for the chain or the payload store.")

    def stop(self) -> None:
        """End every wait, present and future, with a `ChainError`."""
        self._stopped.set()

    def _announce(self, reason: str) -> bool:
        """Of all the threads that one outage holds up, only one speaks."""
        with self._lock:
            if self.waiting_for is not None:
                return False
            self.waiting_for = reason
        log.warning("Waiting: %s", reason)
        return True
