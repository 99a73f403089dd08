"""A job that fails is tried again until it ends, ever more rarely, and never keeps a role from the next."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

FIRST_PAUSE, LONGEST_PAUSE = 1.0, 60.0


class Retries:
    def __init__(self) -> None:
        self._pauses: dict[int, float] = {}
        self._due: dict[int, float] = {}

    def is_due(self, job: int) -> bool:
        return time.monotonic() >= self._due.get(job, 0)

    @contextmanager
    def attempt(self, job: int) -> Iterator[None]:
        try:
            yield
        except Exception:
            self._pauses[job] = min(2 * self._pauses.get(job, FIRST_PAUSE / 2), LONGEST_PAUSE)
            self._due[job] = time.monotonic() + self._pauses[job]
            raise
