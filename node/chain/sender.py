"""Sends one key's transactions in order, and waits for their receipts."""

import logging
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...contracts.abi import Transaction
from ..devnet.accounts import is_dev_key
from ..errors import ChainError, IdentityError
from .fees import MAX_TRANSACTION_GAS, calldata_floor
from .kind import client_name, is_devnet, nudge_anvil
from .nonces import SETTLE_SECONDS, NonceQueue, Standing, Ticket, Unfunded
from .rpc import Refused, Reverted, Rpc, from_hex, to_hex
from .signer import Signer

SHORTEST_POLL, LONGEST_POLL = 0.002, 0.25
SHORTEST_TEND, LONGEST_TEND = 0.5, 15.0
NUDGE_SECONDS = 0.1
NOTICE_SECONDS = 60.0
IMPATIENT_SECONDS = 600.0
SPARE_GAS = 50_000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Receipt:
    """`revert_data` comes from a replay, so it is empty if the call no longer fails, or ran out of gas."""

    transaction: bytes
    block: int
    succeeded: bool
    gas_used: int
    contract_address: str | None
    revert_data: bytes


class Sender:
    """Threads share one `Sender` per key. Until `send` returns, it repairs what a reorg or restart loses."""

    def __init__(self, rpc: Rpc, private_key: bytes, confirmations: int = 0) -> None:
        signer = Signer(private_key)
        if is_dev_key(private_key) and not is_devnet(rpc):
            raise IdentityError(
                f"The key of {signer.address} is a development key that everybody knows, and the chain at "
                f"{rpc.endpoint} is not a devnet. Use a key of your own; `fedseal join` makes one."
            )
        self.address = signer.address
        self.rpc = rpc
        self._confirmations = confirmations
        self._queue = NonceQueue(rpc, signer)

    def send(self, *transactions: Transaction) -> list[Receipt]:
        """Send all without waiting in between, and return once all are mined and confirmed.

        A transaction without gas is estimated once those before it are mined, as it may depend on them.
        If it would revert, `Reverted` is raised, and neither it nor any after it is sent.
        """
        if not transactions:
            return []
        tickets: list[Ticket] = []
        try:
            standing = self._queue.standing()
            for transaction in transactions:
                if transaction.gas is None and tickets:
                    self._wait(tickets, confirmations=0)
                    standing = self._queue.standing()
                tickets.append(self._submit(self._with_gas(transaction, standing), standing))
            found = self._wait(tickets, self._confirmations)
        finally:
            self._queue.release(tickets)
        return [self._receipt(ticket, entry) for ticket, entry in zip(tickets, found, strict=True)]

    def _with_gas(self, transaction: Transaction, standing: Standing) -> Transaction:
        gas = transaction.gas
        if gas is None:
            # On an idle chain only the pending block has the present time.
            estimate = int(self.rpc.request("eth_estimateGas", self._as_call(transaction), "pending"), 16)
            # Others' transactions may come first, and leave this one more to do.
            roomy = estimate + estimate // 4 + SPARE_GAS
            gas = max(estimate, min(roomy, standing.market.gas_limit, MAX_TRANSACTION_GAS))
        gas = max(gas, calldata_floor(transaction.data))
        return Transaction(transaction.to, transaction.data, gas, transaction.value)

    def _submit(self, transaction: Transaction, standing: Standing) -> Ticket:
        unused = [standing]  # After any wait, nonce and fees are read afresh.

        def attempt() -> Ticket:
            try:
                return self._queue.submit(transaction, unused.pop() if unused else self._queue.standing())
            except Unfunded as outage:
                if self.rpc.patience.patient:
                    raise
                raise ChainError(str(outage)) from None

        return self.rpc.patience.persist(attempt)

    def _wait(self, tickets: list[Ticket], confirmations: int) -> list[dict[str, Any]]:
        """Polls quickly at first and slower as time passes, so neither kind of chain pays for the other."""
        started, next_tend, noticed, head = time.monotonic(), SHORTEST_TEND, False, None
        suspects: dict[Ticket, float] = {}
        while (found := self._confirmed(tickets, confirmations)) is None:
            waited = time.monotonic() - started
            if waited >= NUDGE_SECONDS and self._on_anvil:
                head = nudge_anvil(self.rpc, head)
            if waited >= next_tend:
                suspects = self._replace_displaced(tickets, self._queue.tend(), suspects)
                next_tend = waited + min(max(waited / 4, SHORTEST_TEND), LONGEST_TEND)
            if waited >= NOTICE_SECONDS and not noticed:
                log.warning("Waiting: %s", self._still_pending(tickets))
                noticed = True
            if waited >= IMPATIENT_SECONDS and not self.rpc.patience.patient:
                raise ChainError(self._still_pending(tickets))
            self.rpc.patience.pause(min(max(waited / 3, SHORTEST_POLL), LONGEST_POLL))
        return found

    @cached_property
    def _on_anvil(self) -> bool:
        return client_name(self.rpc).startswith("anvil")

    def _confirmed(self, tickets: list[Ticket], confirmations: int) -> list[dict[str, Any]] | None:
        """Nonces are mined in order, so only the last is polled."""
        last = max(tickets, key=lambda ticket: ticket.nonce)
        [entry] = self._find([last])
        if entry is None or (confirmations and self.rpc.head() < block_of(entry) + confirmations):
            return None
        found = self._find(tickets) if len(tickets) > 1 or confirmations else [entry]
        mined = [other for other in found if other is not None and block_of(other) <= block_of(entry)]
        return mined if len(mined) == len(tickets) else None

    def _find(self, tickets: list[Ticket]) -> list[dict[str, Any] | None]:
        owners = {transaction_hash: ticket for ticket in tickets for transaction_hash in tuple(ticket.hashes)}
        entries = self.rpc.batch([("eth_getTransactionReceipt", each) for each in owners])
        mined = {
            ticket: entry
            for ticket, entry in zip(owners.values(), entries, strict=True)
            if entry and entry.get("blockNumber")
        }
        return [mined.get(ticket) for ticket in tickets]

    def _replace_displaced(
        self, tickets: list[Ticket], first_unmined: int, suspects: dict[Ticket, float]
    ) -> dict[Ticket, float]:
        """Send anew each transaction whose nonce went to another. Returns those in doubt, and since when."""
        passed = [ticket for ticket in tickets if ticket.nonce < first_unmined]
        now = time.monotonic()
        suspects = {
            ticket: suspects.get(ticket, now)
            for ticket, entry in zip(passed, self._find(passed), strict=True)
            if entry is None
        }
        for ticket, since in suspects.items():
            if now - since >= SETTLE_SECONDS:
                log.info("Another process used nonce %d of this key; sending again.", ticket.nonce)
                tickets[tickets.index(ticket)] = self._submit(ticket.transaction, self._queue.standing())
                self._queue.release([ticket])
        return suspects

    def _still_pending(self, tickets: list[Ticket]) -> str:
        return (
            f"Transaction {tickets[-1].hashes[-1]} is not confirmed yet, and may still be. "
            f"Check that the chain at {self.rpc.endpoint} is making blocks."
        )

    def _receipt(self, ticket: Ticket, entry: dict[str, Any]) -> Receipt:
        succeeded = int(entry["status"], 16) == 1
        created = entry.get("contractAddress")
        return Receipt(
            transaction=from_hex(entry["transactionHash"]),
            block=block_of(entry),
            succeeded=succeeded,
            gas_used=int(entry["gasUsed"], 16),
            contract_address=created.lower() if created and succeeded else None,
            revert_data=b"" if succeeded else self._replay(ticket.transaction, entry["blockNumber"]),
        )

    def _replay(self, transaction: Transaction, block: str) -> bytes:
        for state in (block, "latest"):  # A pruning node has only the latest.
            [outcome] = self.rpc.outcomes([("eth_call", self._as_call(transaction), state)])
            if not isinstance(outcome, Refused):
                return outcome.data if isinstance(outcome, Reverted) else b""
        return b""

    def _as_call(self, transaction: Transaction) -> dict[str, str]:
        call = {"from": self.address, "data": to_hex(transaction.data), "value": hex(transaction.value)}
        if transaction.to is not None:
            call["to"] = transaction.to
        if transaction.gas is not None:
            call["gas"] = hex(transaction.gas)
        return call


def block_of(receipt: dict[str, Any]) -> int:
    return int(receipt["blockNumber"], 16)
