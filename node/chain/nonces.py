"""One key's transactions in flight: gives each a nonce, and keeps the line moving until it is mined.

The chain is the only record of which nonces are used, so nothing here has to survive a restart, and
another process may use the same key.
"""

import logging
import re
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from eth_hash.auto import keccak

from ...contracts.abi import Transaction
from .fees import TRANSACTION_GAS, Fees, Market, bumped, read_market
from .patience import Outage
from .rpc import Refused, Rpc, to_hex
from .signer import Signer

STUCK_BLOCKS = 3
SETTLE_SECONDS = 5.0
"""How long a node may count a nonce as used before it shows the transaction that used it."""

ALREADY_KNOWN = re.compile(r"already (known|imported|exists)|^known transaction|AlreadyKnown", re.I)
NONCE_USED = re.compile(r"nonce.*too low|correct nonce|OldNonce", re.I)
NONCE_HELD = re.compile(r"replace", re.I)
UNDERPRICED = re.compile(r"underpriced|base ?fee|(price|fee|tip).*(below|too low)", re.I)
UNFUNDED = re.compile(r"insufficient.?funds|exceeds account balance", re.I)
POOL_FULL = re.compile(r"pool.*full|account limit|too distant", re.I)

log = logging.getLogger(__name__)


class Unfunded(Outage):
    """The wallet can't pay for a transaction."""


class Standing(NamedTuple):
    """The key's first nonce that is not mined, the first that is not in the pool either, and the fees."""

    mined: int
    pooled: int
    market: Market


@dataclass(eq=False)
class Ticket:
    """A transaction's hold on a nonce. Every fee bump adds a hash, and at most one of them can be mined."""

    transaction: Transaction
    nonce: int
    fees: Fees
    hashes: list[str] = field(default_factory=list)
    copies: int = 0


class NonceQueue:
    def __init__(self, rpc: Rpc, signer: Signer) -> None:
        self._rpc = rpc
        self._signer = signer
        self._tickets: dict[int, Ticket] = {}
        self._fillers: dict[int, Ticket] = {}
        self._front = (-1, 0)  # The nonce that is next to be mined, and the block since which it has been.
        self._lock = threading.Lock()

    def standing(self) -> Standing:
        address = self._signer.address
        mined, pooled, header, gas_price = self._rpc.batch(
            [
                ("eth_getTransactionCount", address, "latest"),
                ("eth_getTransactionCount", address, "pending"),
                ("eth_getBlockByNumber", "latest", False),
                ("eth_gasPrice",),
            ]
        )
        return Standing(int(mined, 16), int(pooled, 16), read_market(header, gas_price))

    def submit(self, transaction: Transaction, standing: Standing) -> Ticket:
        """Get `transaction` into the node's pool, behind all that this key has there."""
        with self._lock:
            nonce = max(standing.pooled, max(self._tickets, default=-1) + 1)
            ticket = Ticket(transaction, nonce, standing.market.offer)
            while (refusal := self._broadcast(ticket)) and not self._got_through(ticket, refusal):
                ticket = self._amend(ticket, refusal)
            self._tickets[ticket.nonce] = ticket
            return ticket

    def release(self, tickets: Iterable[Ticket]) -> None:
        with self._lock:
            for ticket in tickets:
                self._tickets.pop(ticket.nonce, None)

    def tend(self) -> int:
        """Resend what the node forgot, fill gaps, and bump a stuck line. Returns the first unmined nonce."""
        with self._lock:
            mined, pooled, market = self.standing()
            line = range(mined, max(self._tickets, default=-1) + 1)
            stuck = self._is_stuck(line, market.block)
            self._fillers = {nonce: filler for nonce, filler in self._fillers.items() if nonce in line}
            for nonce in line:
                ticket = self._tickets.get(nonce) or self._fillers.get(nonce)
                if ticket is None:
                    if nonce >= pooled or (stuck and nonce == mined):
                        self._fill(nonce, market)
                elif (stuck or ticket.fees.cap < market.base_fee) and (fees := bumped(ticket.fees, market)):
                    log.info("Transaction %d is stuck; offering up to %d wei a gas.", nonce, fees.cap)
                    ticket.fees = fees
                    self._resend(ticket)
                elif nonce >= pooled:
                    self._resend(ticket)
            return mined

    def _is_stuck(self, line: range, block: int) -> bool:
        """True once in every few blocks for as long as the front of the line stays the same."""
        front, since = self._front
        stuck = front in line and front == line.start and block - since >= STUCK_BLOCKS
        if stuck or front != line.start or block < since:
            self._front = (line.start if line else -1, block)
        return stuck

    def _fill(self, nonce: int, market: Market) -> None:
        """Spend a nonce whose transaction we don't have, and which is lost or stuck in front of ours."""
        log.info("Nonce %d holds up later transactions; spending it on an empty one.", nonce)
        nothing = Transaction(self._signer.address, b"", TRANSACTION_GAS)
        self._fillers[nonce] = Ticket(nothing, nonce, market.offer)
        self._resend(self._fillers[nonce])

    def _resend(self, ticket: Ticket) -> None:
        refusal = self._broadcast(ticket)
        if refusal and UNFUNDED.search(refusal.reason):
            log.warning("Waiting: %s", self._unfunded(ticket))

    def _broadcast(self, ticket: Ticket) -> Refused | None:
        raw = self._signer.sign(ticket.transaction, self._rpc.chain_id, ticket.nonce, ticket.fees)
        transaction_hash = to_hex(keccak(raw))

        def attempt() -> object:
            # Ask before sending a second copy: Ganache would run a key's first transaction again.
            if transaction_hash not in ticket.hashes:
                ticket.hashes.append(transaction_hash)
            elif isinstance(self._rpc.attempt("eth_getTransactionByHash", transaction_hash), dict):
                return None
            ticket.copies += 1
            return self._rpc.attempt("eth_sendRawTransaction", to_hex(raw))

        outcome = self._rpc.patience.persist(attempt)
        return outcome if isinstance(outcome, Refused) and not ALREADY_KNOWN.search(outcome.reason) else None

    def _got_through(self, ticket: Ticket, refusal: Refused) -> bool:
        """After a lost reply, the node may refuse a transaction because it took the first copy."""
        if ticket.copies == 1:
            return False
        deadline = time.monotonic() + (SETTLE_SECONDS if NONCE_USED.search(refusal.reason) else 0)
        while self._rpc.request("eth_getTransactionByHash", ticket.hashes[-1]) is None:
            if time.monotonic() >= deadline:
                return False
            self._rpc.patience.pause(0.05)
        return True

    def _amend(self, ticket: Ticket, refusal: Refused) -> Ticket:
        """What to offer in place of a ticket that the node has certainly not taken."""
        if NONCE_USED.search(refusal.reason) or NONCE_HELD.search(refusal.reason):
            return Ticket(ticket.transaction, max(ticket.nonce + 1, self.standing().pooled), ticket.fees)
        if UNDERPRICED.search(refusal.reason) and (fees := bumped(ticket.fees, self.standing().market)):
            return Ticket(ticket.transaction, ticket.nonce, fees)
        if UNFUNDED.search(refusal.reason):
            raise self._unfunded(ticket)
        if POOL_FULL.search(refusal.reason):
            raise Outage(f"{refusal}. Try again when its pool has drained.")
        raise refusal

    def _unfunded(self, ticket: Ticket) -> Unfunded:
        address, transaction = self._signer.address, ticket.transaction
        cost = (transaction.gas or 0) * ticket.fees.cap + transaction.value
        return Unfunded(
            f"{address} holds {ether(self._rpc.balance(address))} and needs {ether(cost)} "
            f"for its next transaction. Send funds to that address on chain {self._rpc.chain_id}."
        )


def ether(wei: int) -> str:
    return f"{Decimal(wei).scaleb(-18).normalize():f} ETH"
