"""Any validator may take a round's shared steps. They queue for each, so that one pays and none is needed."""

import time
from collections.abc import Iterable

from ..ledger.state import Run


class Turns:
    def __init__(self, position: int) -> None:
        self._position = position
        self._due: tuple[str, float] = ("", 0.0)

    def is_first(self, run: Run, active: Iterable[int]) -> bool:
        return self._place(run, active) == 0

    def is_mine(self, step: str, run: Run, active: Iterable[int]) -> bool:
        """Call it while `step` is due. Each validator gives those ahead of it a quarter of the grace."""
        if self._due[0] != step:
            self._due = (step, time.monotonic())
        return time.monotonic() - self._due[1] >= self._place(run, active) * run.settings.grace_seconds / 4

    def _place(self, run: Run, active: Iterable[int]) -> int:
        """Those who were last seen acting go first, in an order that rotates with the rounds."""
        count, seen = len(run.roster.validators), set(active)
        queue = sorted(range(count), key=lambda each: (each not in seen, (each + len(run.rounds)) % count))
        return queue.index(self._position)
