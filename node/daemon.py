"""The node: it follows the chain, and plays whichever roles an approved run's roster gives its key."""

import threading

from threadpoolctl import ThreadpoolController

from ..contracts.decoding import signatures
from ..contracts.types import Phase
from .chain.doorbell import Doorbell
from .ledger.state import Ledger, Run
from .link import Link
from .narrator import Narrator
from .roles.cast import Casting, cast
from .roles.crew import Crew
from .roles.seat import Site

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
        self._narrator = Narrator(self._account)
        self._wake = threading.Event()
        self._doorbells: dict[bool, Doorbell] = {}
        self._crews: dict[bytes, Crew] = {}

    def run(self) -> None:
        """Returns only by raising. The caller holds the journal's lock."""
        _tune_for_sketches()
        self._listen(as_validator=False)
        while True:
            self._wake.clear()
            self.step()
            connected = all(doorbell.connected for doorbell in self._doorbells.values())
            self._wake.wait(POLL_SECONDS if connected else POLL_SECONDS_WITHOUT_DOORBELL)

    def step(self) -> None:
        for crew in self._crews.values():
            crew.muster()
        ledger = self.link.read()
        # Read after the ledger: a site that leaves withdraws its consent first, and so never checks in again.
        approved, now = self.site.journal.approved(), self.link.follower.now()
        runs = [run for run in ledger.runs.values() if run.hash in approved and self._needs_me(ledger, run)]
        self._dismiss_all_but(runs)
        for run in runs:
            if run.hash not in self._crews:
                self._hire(run)
            elif not self._crews[run.hash].is_dismissed:
                self._crews[run.hash].offer(now)
        self._narrator.narrate(ledger, approved, now)
        self.site.journal.beat()

    def _needs_me(self, ledger: Ledger, run: Run) -> bool:
        """An ended run keeps its seat for scores and explanations, while it is the latest or has jobs."""
        if not run.seats(self._account):
            return False
        if run.phase is not Phase.ENDED or any(job.is_open for job in run.jobs.values()):
            return True
        return run.hash in self._crews and run.id == len(ledger.runs)

    def _dismiss_all_but(self, runs: list[Run]) -> None:
        """After a deep reorg each run is a new object, and what its roles remember may never have happened.

        A new crew starts only once the old is gone, since the two would share a folder.
        """
        for run_hash, crew in list(self._crews.items()):
            if not any(crew.run is run for run in runs):
                crew.dismiss()
            if crew.is_gone:
                del self._crews[run_hash]

    def _hire(self, run: Run) -> None:
        if self._account in run.roster.validators:
            self._listen(as_validator=True)
        self._crews[run.hash] = Crew(self.site, self.link, self._sender, run, self._casting, self._wake)
        self._wake.set()

    def _listen(self, as_validator: bool) -> None:
        if as_validator not in self._doorbells:
            names = VALIDATORS_EVENTS if as_validator else EVERYONES_EVENTS
            topics = [topic for topic, event in signatures().items() if event.name in names]
            self._doorbells[as_validator] = Doorbell(
                self.link.endpoint, self.link.contracts.emitters, topics, self._wake
            )


def _tune_for_sketches() -> None:
    # numpy's BLAS threads spin after each small product, which can double a round's CPU.
    ThreadpoolController().select(threading_layer="pthreads").limit(limits=1)
    # Once glibc has freed a block this large, it reuses smaller ones without asking the kernel each time.
    bytes(16 << 20)
