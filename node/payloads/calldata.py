"""Payloads in the chain itself: each chunk is the input of one `Payloads.append` transaction."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ...contracts.abi import Contract, Transaction
from ..chain.fees import FLOOR_GAS_PER_BYTE, TRANSACTION_GAS
from ..chain.patience import Outage
from ..chain.rpc import Behind, Rpc, from_hex, to_hex
from ..errors import ChainError, ConfigError
from .digest import CHUNK, EMPTY_DIGEST, chunks, extend
from .store import PayloadMissing

MAX_CALLDATA_PAYLOAD = 64_000_000
BOOKKEEPING_GAS = 100_000
CHUNKS_PER_REQUEST = 16
BLOCKS_PER_SEARCH = 200
SELECTOR, WORD = 4, 32


class Location(NamedTuple):
    size: int
    first_block: int
    last_block: int


class CalldataStore:
    def __init__(self, rpc: Rpc, payloads_address: str) -> None:
        self._rpc = rpc
        self._contract = Contract("Payloads", payloads_address)

    def stage(self, data: bytes) -> tuple[bytes, list[Transaction]]:
        check_fits_in_calldata(len(data))
        digest, transactions = EMPTY_DIGEST, []
        for chunk in chunks(data):
            call = self._contract.encode("append", digest, bytes(chunk))
            # The price of calldata at its floor also covers copying and hashing it.
            gas = TRANSACTION_GAS + FLOOR_GAS_PER_BYTE * len(call) + BOOKKEEPING_GAS
            transactions.append(Transaction(self._contract.address, call, gas))
            digest = extend(digest, chunk)
        return digest, transactions

    def fetch(self, digest: bytes, max_size: int) -> bytes:
        return self._rpc.patience.persist(lambda: self._read(digest, min(max_size, MAX_CALLDATA_PAYLOAD)))

    def _read(self, digest: bytes, max_size: int) -> bytes:
        location = self._locate(digest)
        if location.size == 0:
            raise PayloadMissing(digest, "is not on the chain")
        if location.size > max_size:
            raise PayloadMissing(digest, f"has {location.size:,} bytes, above the {max_size:,} expected")
        parts, rebuilt = [], EMPTY_DIGEST
        for call in self._inputs(self._trace(digest, location)):
            parts.append(decode_chunk(call))
            rebuilt = extend(rebuilt, parts[-1])
        if rebuilt != digest or any(len(part) != CHUNK for part in parts[:-1]):
            raise PayloadMissing(digest, "doesn't match the transactions that carried it")
        return b"".join(parts)

    def _locate(self, digest: bytes) -> Location:
        reply = self._rpc.call(self._contract.address, self._contract.encode("locate", digest))
        if len(reply) != 3 * WORD:
            raise ChainError(
                f"There is no Payloads contract at {self._contract.address} on {self._rpc.endpoint}. "
                "Check rpc.url, or deploy again if the chain was wiped."
            )
        return Location(*self._contract.decode("locate", reply))

    def _trace(self, digest: bytes, location: Location) -> list[bytes]:
        """The hashes of the payload's transactions, found by following each chunk back to its prefix.

        Gaps between chunks are jumped, so a sender can't make us search a long stretch of the chain.
        """
        topics = [self._contract.topic("ChunkAppended")]
        wanted, last, transactions = digest, location.last_block, []
        while True:
            first, sought = max(location.first_block, last - BLOCKS_PER_SEARCH + 1), wanted
            try:
                logs = self._rpc.logs([self._contract.address], first, last, topics)
            except Behind:
                raise self._withheld(digest) from None
            for log in reversed(logs):
                if log.topics[1] == wanted:
                    transactions.append(log.transaction)
                    wanted = log.data
            if wanted == sought:
                raise self._withheld(digest)
            if (len(transactions) - 1) * CHUNK >= location.size:
                raise PayloadMissing(digest, "was sent in chunks of the wrong size")
            if wanted == EMPTY_DIGEST:
                return transactions[::-1]
            last = self._locate(wanted).last_block

    def _inputs(self, transactions: list[bytes]) -> Iterator[bytes]:
        for start in range(0, len(transactions), CHUNKS_PER_REQUEST):
            hashes = transactions[start : start + CHUNKS_PER_REQUEST]
            found: list[Any] = self._rpc.batch(
                [("eth_getTransactionByHash", to_hex(each)) for each in hashes]
            )
            for transaction_hash, transaction in zip(hashes, found, strict=True):
                if transaction is None:
                    raise self._withheld(transaction_hash)
                yield from_hex(transaction["input"])

    def _withheld(self, name: bytes) -> Outage:
        """The contract vouches for the payload, so the fault is the node's and not the sender's."""
        return Outage(
            f"The RPC at {self._rpc.endpoint} lacks the history of {to_hex(name)}. "
            "Use a node that has caught up and keeps its logs and transactions."
        )


def check_fits_in_calldata(size: int) -> None:
    if size > MAX_CALLDATA_PAYLOAD:
        raise ConfigError(
            f"A payload of {size / 1e6:,.1f} MB is above the {MAX_CALLDATA_PAYLOAD // 10**6} MB that "
            "calldata carries. Deploy the federation with the S3 payload store, or use a smaller model."
        )


def decode_chunk(call: bytes) -> memoryview:
    """The `chunk` argument, wherever the sender's encoding put it. Any input gives at most one chunk."""
    arguments = memoryview(call)[SELECTOR:]
    offset = read_word(arguments, WORD)
    length = min(read_word(arguments, offset), CHUNK)
    return arguments[offset + WORD : offset + WORD + length]


def read_word(data: memoryview, start: int) -> int:
    return int.from_bytes(data[start : start + WORD])
