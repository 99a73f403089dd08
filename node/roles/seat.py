"""A site's place in one run, which all of its roles share."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ...contracts.abi import Transaction
from ...contracts.client import RunCalls, run_hash
from ...secagg.submission import Binding
from ...trainer.data.records import Records
from ...trainer.data.schema import Schema
from ...trainer.learner import Learner
from ..chain.sender import Sender
from ..errors import NodeError
from ..ledger.state import Run
from ..link import Link, transact
from ..runs.opened import open_run
from ..site.data import check_row_count
from ..site.journal import Journal
from ..site.keystore import Identity

log = logging.getLogger("fedseal")


class Dismissed(NodeError):
    """The site gave up its seat while a duty was under way."""


class Duty(NamedTuple):
    """`perform` runs on its own thread while the ledger moves on, so it reads only what is settled."""

    name: str
    perform: Callable[[], object]


class Role(Protocol):
    def duty(self, run: Run, now: int) -> Duty | None:
        """What the chain is waiting for from this role. It follows from the ledger, even after a restart."""
        ...


@dataclass(frozen=True)
class Site:
    identity: Identity
    journal: Journal
    load_records: Callable[[Schema], Records]
    device: str = "cpu"
    # Only a simulation seeds its training. Keys, masks and nonces never are.
    seed: int | None = None


class Seat:
    """Only for an approved run: its learners execute the run's code."""

    def __init__(self, site: Site, link: Link, sender: Sender, run: Run, dismissed: threading.Event) -> None:
        if run.hash != run_hash(link.invite.chain_id, link.invite.federation, run.id, run.terms, run.roster):
            raise NodeError(
                f"Run {run.id} bears the hash of another run that this site approved, so its contracts are "
                "false. Restore the invite.toml that this site joined with."
            )
        self.site, self.run_id, self.hash, self.terms = site, run.id, run.hash, run.terms
        self.store = link.store
        self.calls = RunCalls(link.contracts, run.id, run.roster, run.terms.threshold)
        self.opened = open_run(link, run, site.identity)
        self.spec = self.opened.spec
        self.trainer = _position(run.roster.trainers, site.identity.account)
        self.validator = _position(run.roster.validators, site.identity.account)
        self.box_keys = [run.members[account].box_key for account in run.roster.validators]
        self._link, self._sender, self._trainers = link, sender, run.roster.trainers
        self._dismissed = dismissed

    def require_consent(self) -> None:
        if self._dismissed.is_set():
            raise Dismissed("This site has given up its seat.")

    def records(self, run: Run, trainer: int) -> Records:
        records = self.site.load_records(self.spec.data_schema)
        check_row_count(len(records), run.roster.samples[trainer])
        for note in records.notes:
            self.note("%s", note)
        return records

    def learner(self, device: str = "cpu") -> Learner:
        return Learner(self.opened.blueprint, device)

    def binding(self, step: int, trainer: int) -> Binding:
        """What ties a sealed share to one round or job, and to its sender."""
        invite = self._link.invite
        contract, sender = bytes.fromhex(invite.federation[2:]), bytes.fromhex(self._trainers[trainer][2:])
        return Binding(invite.chain_id, contract, self.run_id, step, sender)

    def send(self, *transactions: Transaction) -> None:
        self.require_consent()
        transact(self._sender, transactions)

    def publish(self, payload: bytes, naming: Callable[[bytes], Transaction]) -> None:
        """Sends a payload and, right behind it, the call that names its digest."""
        self.require_consent()
        digest, chunks = self.store.stage(payload)
        self.send(*chunks, naming(digest))

    def note(self, message: str, *values: object, level: int = logging.INFO) -> None:
        log.log(level, message, *values, extra={"run": self.run_id})

    def warn(self, message: str, *values: object) -> None:
        self.note(message, *values, level=logging.WARNING)


def _position(accounts: Sequence[str], account: str) -> int | None:
    return accounts.index(account) if account in accounts else None
