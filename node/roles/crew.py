"""The workers who play a site's roles in one run, from taking its seat to giving it up."""

import threading
from functools import partial

from ..chain.sender import Sender
from ..ledger.state import Run
from ..link import Link
from .cast import Casting
from .seat import Duty, Role, Seat, Site
from .worker import Worker


class Crew:
    """Only the daemon's thread calls it. Its first role is itself: taking the seat is a duty, since loading
    data is slow, and may fail until the site's staff mend it."""

    def __init__(
        self, site: Site, link: Link, sender: Sender, run: Run, casting: Casting, wake: threading.Event
    ) -> None:
        self.run = run
        self._casting, self._wake = casting, wake
        self._dismissed = threading.Event()
        self._take_seat = partial(Seat, site, link, sender, run, self._dismissed)
        self._roles: list[Role] | None = None
        self._usher = Worker(self, wake)
        self._workers: list[Worker] = []
        self._idle: list[Worker] = []

    @property
    def is_dismissed(self) -> bool:
        return self._dismissed.is_set()

    @property
    def is_gone(self) -> bool:
        return self.is_dismissed and len(self._idle) == 1 + len(self._workers)

    def muster(self) -> None:
        """Notes who is idle. Call it before reading the ledger, which then shows all that they did."""
        if self._roles and not self._workers and not self.is_dismissed:
            self._workers = [Worker(role, self._wake) for role in self._roles]
        self._idle = [worker for worker in (self._usher, *self._workers) if worker.is_idle()]

    def offer(self, now: int) -> None:
        for worker in self._idle:
            worker.offer(self.run, now)

    def dismiss(self) -> None:
        """A duty that is under way runs to its end, but sends nothing new."""
        if not self.is_dismissed:
            self._dismissed.set()
            for worker in (self._usher, *self._workers):
                worker.dismiss()

    def duty(self, run: Run, now: int) -> Duty | None:
        return Duty("prepare for the run", self._prepare) if self._roles is None else None

    def _prepare(self) -> None:
        seat = self._take_seat()
        seat.require_consent()
        self._roles = self._casting(seat, self.run)
