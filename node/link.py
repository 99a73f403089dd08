"""A connection to one federation: its contracts, its payloads, and a ledger that follows the chain."""

from collections.abc import Sequence
from functools import cached_property

from ..contracts.abi import Contract, Log, Transaction
from ..contracts.client import Contracts
from ..contracts.decoding import decode_event
from ..contracts.events import Event
from ..contracts.refusals import refusal
from ..contracts.types import VERSION, Parts
from .chain.endpoint import Endpoint, origin
from .chain.follower import Follower, Rewound, read_headers
from .chain.provenance import require_genuine
from .chain.rpc import Reverted, Rpc
from .chain.sender import Receipt, Sender
from .config.federation import Invite
from .errors import ChainError
from .ledger.fold import apply
from .ledger.state import Ledger
from .payloads.calldata import CalldataStore
from .payloads.store import PayloadStore


class Link:
    """A patient link waits out an outage, as a daemon must. Only one thread may call `refresh`."""

    def __init__(self, invite: Invite, endpoint: Endpoint | None = None, patient: bool = False) -> None:
        self.invite = invite
        self.endpoint = endpoint or Endpoint(url=invite.rpc)
        self.rpc = Rpc(self.endpoint, patient)
        self._patient = patient
        self.contracts = self._find_contracts()
        self._start_over()

    @cached_property
    def store(self) -> PayloadStore:
        if self.invite.s3 is None:
            return CalldataStore(self.rpc, self.contracts.payloads.address)
        from .payloads.s3 import S3Store

        return S3Store(self.invite.s3, self._patient)

    def refresh(self) -> list[tuple[Event, Log]]:
        """Brings `ledger` up to the last confirmed block, and returns what was new.

        After a reorg deeper than the confirmations, `ledger` is a new object, read from the start.
        """
        try:
            logs = self.follower.poll()
        except Rewound:
            self._find_contracts()
            self._start_over()
            logs = self.follower.poll()
        news = [(decode_event(log), log) for log in logs]
        for event, log in news:
            apply(self.ledger, event, log)
        return news

    def read(self) -> Ledger:
        self.refresh()
        return self.ledger

    def sender(self, private_key: bytes) -> Sender:
        return Sender(self.rpc, private_key, self.invite.confirmations)

    def require_genuine(self) -> None:
        """Call it before consenting to a run, whose hash then ties the consent to these contracts."""
        invite = self.invite
        require_genuine(self.rpc, invite.federation, invite.first_block, off_chain=invite.s3 is not None)

    def _start_over(self) -> None:
        self.ledger = Ledger()
        self.follower = Follower(
            self.rpc, self.contracts.emitters, self.invite.first_block, self.invite.confirmations
        )

    def _find_contracts(self) -> Contracts:
        invite, where = self.invite, origin(self.endpoint.url)
        if self.rpc.chain_id != invite.chain_id:
            raise ChainError(
                f"{where} serves chain {self.rpc.chain_id}, "
                f"and the federation is on chain {invite.chain_id}. "
                "Point rpc.url in site.toml at that chain."
            )
        [first] = read_headers(self.rpc, hex(invite.first_block))
        if first is None or first.hash.hex() != invite.first_block_hash:
            raise ChainError(
                f"The chain at {where} lacks the block in which the federation was deployed. It was wiped, "
                "or is still syncing. Restore it, or have the admin deploy again and send a new invite."
            )
        federation = Contract("Federation", invite.federation)
        if not self.rpc.code(federation.address):
            raise ChainError(
                f"There is no contract at {federation.address}. Ask the admin for the invite again."
            )
        [version] = federation.decode(
            "VERSION", self.rpc.call(federation.address, federation.encode("VERSION"))
        )
        if version != VERSION:
            raise ChainError(
                f"The federation speaks protocol {version}, and this is {VERSION}. Upgrade fedseal."
            )
        [parts] = federation.decode("parts", self.rpc.call(federation.address, federation.encode("parts")))
        return Contracts(federation.address, Parts(*parts))


def transact(sender: Sender, transactions: Sequence[Transaction]) -> Receipt:
    """Sends them in order, and returns the last receipt. A contract's refusal becomes a sentence."""
    try:
        receipts = sender.send(*transactions)
    except Reverted as reverted:
        raise refusal(reverted.data) from None
    for receipt in receipts:
        if not receipt.succeeded:
            raise refusal(receipt.revert_data)
    return receipts[-1]
