"""The node: it follows the chain, and plays whichever roles an approved run's roster gives its key."""

import threading
from collections.abc import Callable
from functools import partial

from ..contracts.decoding import signatures
from ..contracts.types import Phase
from .chain.doorbell import Doorbell
from .ledger.state import Ledger, Run
from .link import Link
from .roles.cast import Casting, cast
from .roles.seat import Duty, Seat, Site, log
from .roles.worker import Worker

# The doorbell wakes a node at once. Polling covers deadlines, confirmations and RPCs with no WebSocket.
POLL_SECONDS, POLL_SECONDS_WITHOUT_DOORBELL = 1.0, 0.2
# Waking every trainer for every step would make a round's cost grow with the square of the roster.
EVERYONES_EVENTS = {"RunProposed", "RoundStarted", "RoundEnded", "RunEnded", "JobRequested", "JobFinished"}
VALIDATORS_EVENTS = {
    *("UpdateSubmitted", "UpdateDeclined", "TrainingClosed", "CheckPosted", "OpeningStarted"),
    *("KeySharePosted", "VoteCast", "VectorsPosted", "UnmaskingStarted", "MaskSharePosted"),
}


class Daemon:
    def __init__(self, site: Site, link: Link, casting: Casting = cast) -> None:
        self.site, self.link, self._casting = site, link, casting
        self._account = site.identity.account
        self._sender = link.sender(site.identity.private_key)
        self._wake = threading.Event()
        self._doorbells: dict[bool, Doorbell] = {}
        self._workers: dict[bytes, list[Worker]] = {}
        self._last_said = ""

    def run(self) -> None:
        """Returns only by raising. The caller holds the journal's lock."""
        self._listen(as_validator=False)
        while True:
            self._wake.clear()
            self._step()
            connected = all(doorbell.connected for doorbell in self._doorbells.values())
            self._wake.wait(POLL_SECONDS if connected else POLL_SECONDS_WITHOUT_DOORBELL)

    def _step(self) -> None:
        idle = {worker for workers in self._workers.values() for worker in list(workers) if worker.is_idle()}
        ledger = self.link.read()
        approved = self.site.journal.approved()
        runs = {
            run.hash: run
            for run in ledger.runs.values()
            if run.hash in approved and self._needs_me(ledger, run)
        }
        for run_hash in self._workers.keys() - runs.keys():
            for worker in self._workers.pop(run_hash):
                worker.dismiss()
        now = self.link.follower.now()
        for run in runs.values():
            if run.hash not in self._workers:
                self._join(run)
            for worker in idle.intersection(self._workers[run.hash]):
                worker.offer(run, now)
        self._say_what_is_awaited(ledger, approved)

    def _needs_me(self, ledger: Ledger, run: Run) -> bool:
        """An ended run keeps its seat for scores and explanations, while it is the latest or has jobs."""
        if not run.seats(self._account):
            return False
        if run.phase is not Phase.ENDED or any(job.is_open for job in run.jobs.values()):
            return True
        return run.hash in self._workers and run.id == len(ledger.runs)

    def _join(self, run: Run) -> None:
        if self._account in run.roster.validators:
            self._listen(as_validator=True)
        workers: list[Worker] = []
        self._workers[run.hash] = workers

        def take_seat(run: Run) -> None:
            roles = self._casting(Seat(self.site, self.link, self._sender, run), run)
            workers.extend(Worker(role, self._wake) for role in roles)

        workers.append(Worker(Usher(take_seat), self._wake))
        self._wake.set()

    def _listen(self, as_validator: bool) -> None:
        if as_validator not in self._doorbells:
            names = VALIDATORS_EVENTS if as_validator else EVERYONES_EVENTS
            topics = [topic for topic, event in signatures().items() if event.name in names]
            self._doorbells[as_validator] = Doorbell(
                self.link.endpoint, self.link.contracts.emitters, topics, self._wake
            )

    def _say_what_is_awaited(self, ledger: Ledger, approved: set[bytes]) -> None:
        live = [
            run for run in ledger.runs.values() if run.phase is not Phase.ENDED and run.seats(self._account)
        ]
        sentences = [_awaited(run, approved) for run in live] or [
            f"Waiting for a run with {self._account} on its roster."
            if self._account in ledger.members
            else f"{self._account} is not a member. Waiting for the admin to add this site's card."
        ]
        text = " ".join(filter(None, sentences))
        if text and text != self._last_said:
            log.info("%s", text)
        self._last_said = text


class Usher:
    """Takes the seat as a duty, since loading data is slow and may fail until the site's staff mend it."""

    def __init__(self, take_seat: Callable[[Run], None]) -> None:
        self._take_seat, self._seated = take_seat, False

    def duty(self, run: Run, now: int) -> Duty | None:
        return None if self._seated else Duty("prepare for the run", partial(self._prepare, run))

    def _prepare(self, run: Run) -> None:
        self._take_seat(run)
        self._seated = True


def _awaited(run: Run, approved: set[bytes]) -> str:
    if run.hash not in approved:
        return f"Run {run.id} awaits this site's consent: see `fedseal approve {run.id}`."
    if run.phase is not Phase.WAITING:
        return ""
    return (
        f"Run {run.id} is paused." if run.paused else f"Run {run.id} is waiting for {', '.join(run.absent)}."
    )
