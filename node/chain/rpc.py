"""JSON-RPC to an EVM node, through rate limits, outages and capped log ranges."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from ...contracts.abi import Log
from ..errors import ChainError
from .connection import Connection
from .endpoint import Endpoint
from .patience import Outage, Patience

LONGEST_BATCH = 50
WIDEST_LOG_RANGE = 10_000
WINDOWS_BEFORE_WIDENING = 64
BUSY = re.compile(r"rate.?limit|request rate|too many requests|try again later|indexing is in progress", re.I)
HEX_BYTES = re.compile(r"0x(?:[0-9a-fA-F]{2})*")

Call = Sequence[Any]
"""A method's name and then its parameters: `("eth_getBalance", address, "latest")`."""

Topics = Sequence[bytes | Sequence[bytes] | None]
"""By position, as in eth_getLogs: one topic, a list of alternatives, or None for any."""


class Refused(ChainError):
    """The node answered with an error."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason


class Reverted(ChainError):
    """The contract reverted with `data`."""

    def __init__(self, data: bytes) -> None:
        super().__init__(f"The contract refused the call (revert data 0x{data[:68].hex()}).")
        self.data = data


class Behind(ChainError):
    """The node lacks a block that was asked for, as a replica behind a load balancer may for a moment."""


class Rpc:
    """A patient one waits out any outage, and says so once. An impatient one raises within seconds."""

    def __init__(self, endpoint: Endpoint, patient: bool) -> None:
        self.endpoint = endpoint
        self.patience = Patience(patient)
        self._connection = Connection(endpoint)
        self._log_range = WIDEST_LOG_RANGE
        self._full_windows = 0

    def request(self, method: str, *params: Any) -> Any:
        return self.batch([(method, *params)])[0]

    def batch(self, calls: Sequence[Call]) -> list[Any]:
        """The result of each call, in order. Raises the first error among them."""
        results = self.outcomes(calls)
        for result in results:
            if isinstance(result, ChainError):
                raise result
        return results

    def outcomes(self, calls: Sequence[Call]) -> list[Any]:
        """Like `batch`, with a `Refused` or `Reverted` in the place of each call that failed."""
        if not calls:
            return []
        fits = len(calls) <= LONGEST_BATCH
        if fits and (outcomes := self.patience.persist(lambda: self._exchange(calls))):
            return outcomes
        half = len(calls) // 2
        return self.outcomes(calls[:half]) + self.outcomes(calls[half:])

    def attempt(self, method: str, *params: Any) -> Any:
        """One try, for a request that must not be repeated blindly. Gives an outcome, or raises `Outage`."""
        [outcome] = self._exchange([(method, *params)]) or [None]
        return outcome

    @cached_property
    def chain_id(self) -> int:
        return int(self.request("eth_chainId"), 16)

    def head(self) -> int:
        return int(self.request("eth_blockNumber"), 16)

    def call(self, to: str, data: bytes) -> bytes:
        return from_hex(self.request("eth_call", {"to": to, "data": to_hex(data)}, "latest"))

    def balance(self, address: str) -> int:
        return int(self.request("eth_getBalance", address, "latest"), 16)

    def code(self, address: str) -> bytes:
        return from_hex(self.request("eth_getCode", address, "latest"))

    def gas_price(self) -> int:
        return int(self.request("eth_gasPrice"), 16)

    def logs(
        self, addresses: Sequence[str], first: int, last: int, topics: Topics | None = None
    ) -> list[Log]:
        """Every log of blocks `first` to `last` inclusive, in order. Raises `Behind` past the head."""
        return list(self.scan(addresses, first, last, topics))

    def scan(
        self, addresses: Sequence[str], first: int, last: int, topics: Topics | None = None
    ) -> Iterator[Log]:
        """Like `logs`, holding one window of blocks at a time. Windows shrink to what the node allows."""
        query = {"address": list(addresses), "topics": encode_topics(topics)}
        width = self._log_range
        while first <= last:
            end = min(last, first + width - 1)
            window = query | {"fromBlock": hex(first), "toBlock": hex(end)}
            head, entries = self.outcomes([("eth_blockNumber",), ("eth_getLogs", window)])
            if isinstance(head, ChainError):
                raise head
            # Asked for blocks that it lacks, a node may answer with fewer logs and no error.
            if int(head, 16) < end:
                raise Behind(f"The RPC at {self.endpoint} has not reached block {end}. Let it catch up.")
            if isinstance(entries, ChainError):
                if end == first:
                    raise entries
                width = (end - first + 1) // 2
                continue
            yield from sorted(map(decode_log, entries), key=lambda log: (log.block, log.index))
            if end - first + 1 == width:
                width = self._remember_width(width)
            first = end + 1

    def close(self) -> None:
        """End every wait on this RPC with a `ChainError`, so that a daemon's threads can finish."""
        self.patience.stop()
        self._connection.close()

    def _remember_width(self, width: int) -> int:
        """A cap may have been on one crowded reply and not on the range, so widen now and then."""
        self._full_windows += 1
        if self._full_windows % WINDOWS_BEFORE_WIDENING == 0:
            width = min(2 * width, WIDEST_LOG_RANGE)
        self._log_range = width
        return width

    def _exchange(self, calls: Sequence[Call]) -> list[Any] | None:
        """None if the node won't take this many calls at once."""
        requests = [
            {"jsonrpc": "2.0", "id": position, "method": call[0], "params": call[1:]}
            for position, call in enumerate(calls)
        ]
        reply = self._connection.exchange(requests if len(calls) > 1 else requests[0])
        answers = reply if isinstance(reply, list) else [reply]
        if any(is_busy(answer.get("error")) for answer in answers):
            raise Outage(f"The RPC at {self.endpoint} is busy. Check its rate limit.")
        if len(calls) > 1:
            by_id = {answer.get("id"): answer for answer in answers}
            if by_id.keys() != set(range(len(calls))):
                return None
            answers = [by_id[position] for position in range(len(calls))]
        return [self._outcome(call[0], answer) for call, answer in zip(calls, answers, strict=False)]

    def _outcome(self, method: str, answer: dict[str, Any]) -> Any:
        error = answer.get("error")
        if not error:
            return answer.get("result")
        message = str(error.get("message"))
        if method in ("eth_call", "eth_estimateGas") and "revert" in message.lower():
            return Reverted(revert_data(error))
        reason = self.endpoint.redact(message)
        return Refused(f"The RPC at {self.endpoint} refused {method}: {reason}", reason)


def is_busy(error: dict[str, Any] | None) -> bool:
    if not error:
        return False
    message = str(error.get("message"))
    return error.get("code") == 429 or (bool(BUSY.search(message)) and "revert" not in message.lower())


def revert_data(error: dict[str, Any]) -> bytes:
    data = error.get("data")
    if isinstance(data, dict):  # Ganache's estimates nest it under "result", and Hardhat's under "data".
        data = data.get("result") or data.get("data")
    return from_hex(data) if isinstance(data, str) and HEX_BYTES.fullmatch(data) else b""


def encode_topics(topics: Topics | None) -> list[Any]:
    return [
        to_hex(topic) if isinstance(topic, bytes) else topic and [to_hex(choice) for choice in topic]
        for topic in topics or ()
    ]


def decode_log(entry: dict[str, Any]) -> Log:
    return Log(
        address=entry["address"].lower(),
        topics=tuple(map(from_hex, entry["topics"])),
        data=from_hex(entry["data"]),
        block=int(entry["blockNumber"], 16),
        transaction=from_hex(entry["transactionHash"]),
        index=int(entry["logIndex"], 16),
    )


def to_hex(data: bytes) -> str:
    return "0x" + data.hex()


def from_hex(text: str) -> bytes:
    return bytes.fromhex(text[2:])
