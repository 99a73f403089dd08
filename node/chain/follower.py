"""Reads the logs of some contracts in order, each once, and keeps the chain's time."""

import threading
import time
from collections import deque
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from ...contracts.abi import Log
from ..errors import ChainError
from .kind import client_name, is_devnet, mines_on_demand
from .rpc import Behind, Rpc, from_hex

LAG_SECONDS = 10.0
CLOCK_SAMPLES = 64
CLOCK_CHECK_SECONDS = 1.0


class Rewound(ChainError):
    """A block that was read is no longer on the chain."""


class Position(NamedTuple):
    """The last block read. Its hash is empty until one has been."""

    block: int
    hash: bytes


class Header(NamedTuple):
    number: int
    hash: bytes
    timestamp: int


class Follower:
    def __init__(self, rpc: Rpc, addresses: Sequence[str], first_block: int, confirmations: int) -> None:
        self.position = Position(first_block - 1, b"")
        self.head = 0
        self._rpc = rpc
        self._addresses = list(addresses)
        self._confirmations = confirmations
        self._clock = Clock(rpc)
        self._behind_since: float | None = None
        self._lock = threading.Lock()

    @property
    def block(self) -> int:
        return self.position.block

    def resume(self, position: tuple[int, bytes]) -> None:
        """Carry on after a stored `position`. The next poll checks that it is still on the chain."""
        with self._lock:
            self.position = Position(*position)

    def poll(self) -> list[Log]:
        """The logs of the blocks confirmed since the last poll. One request if idle, two if not."""
        with self._lock:
            head = self._header_on_our_chain("latest")
            if head is None:
                return []
            self.head = head.number
            self._clock.observe(head)
            last = head.number - self._confirmations
            if last <= self.block:
                return []
            # The hash is taken before the logs, so a reorg between the two shows in the next poll.
            target = self._header_on_our_chain(hex(last)) if self._confirmations else head
            if target is None:
                return []
            try:
                logs = self._rpc.logs(self._addresses, self.block + 1, last)
            except Behind:
                return []
            self.position = Position(last, target.hash)
            return logs

    def now(self) -> int:
        """The chain's time in seconds: the next block's timestamp will be no lower."""
        return self._clock.now()

    def _header_on_our_chain(self, tag: str) -> Header | None:
        """The header at `tag`, once our position is seen to be still there. None while the node lags."""
        if not self.position.hash:
            return read_headers(self._rpc, tag)[0]
        header, anchor = read_headers(self._rpc, tag, hex(self.block))
        if anchor is not None and anchor.hash == self.position.hash:
            self._behind_since = None
            return header
        if anchor is None and self._may_be_lagging():
            return None
        raise Rewound(
            f"Block {self.block} is no longer on the chain at {self._rpc.endpoint}: it was wiped, restored "
            f"from an older state, or reorganised deeper than {self._confirmations} confirmations."
        )

    def _may_be_lagging(self) -> bool:
        """A replica that lacks our block catches up within seconds. A devnet has no replicas."""
        self._behind_since = self._behind_since or time.monotonic()
        return time.monotonic() - self._behind_since < LAG_SECONDS and not is_devnet(self._rpc)


class Clock:
    """Chain time as an offset from the monotonic clock.

    A block is seen after it was stamped, so each gives a lower bound, and the highest recent one is best.
    """

    def __init__(self, rpc: Rpc) -> None:
        self._rpc = rpc
        self._offsets: deque[float] = deque(maxlen=CLOCK_SAMPLES)
        self._newest = b""
        self._check_due = 0.0
        self._lock = threading.Lock()

    def now(self) -> int:
        if not self._offsets:
            self.observe(read_header(self._rpc, "latest"))
        with self._lock:
            return int(time.monotonic() + max(self._offsets))

    def observe(self, head: Header) -> None:
        if time.monotonic() >= self._check_due and self._on_demand:
            self._ask_idle_chain()
        with self._lock:
            if head.hash != self._newest:
                self._newest = head.hash
                self._offsets.append(head.timestamp - time.monotonic())

    @cached_property
    def _on_demand(self) -> bool:
        return mines_on_demand(self._rpc)

    def _ask_idle_chain(self) -> None:
        """The head of a chain that mines on demand may be hours old, but its pending block is stamped now."""
        asked = time.monotonic()
        if not self._offsets and client_name(self._rpc).startswith("ganache"):
            self._rpc.request("evm_mine")  # Its pending block is only its head, so the head must be new.
            self._check_due = float("inf")
        else:
            self._check_due = asked + CLOCK_CHECK_SECONDS
        timestamp = read_header(self._rpc, "pending").timestamp
        with self._lock:
            if self._offsets and asked + max(self._offsets) >= timestamp + 1:
                self._offsets.clear()  # The chain's clock went back, as a restart may make it.
            self._offsets.append(timestamp - time.monotonic())


def read_headers(rpc: Rpc, *tags: str) -> list[Header | None]:
    blocks = rpc.batch([("eth_getBlockByNumber", tag, False) for tag in tags])
    return [block and decode_header(block) for block in blocks]


def read_header(rpc: Rpc, tag: str) -> Header:
    return decode_header(rpc.request("eth_getBlockByNumber", tag, False))


def decode_header(block: dict[str, Any]) -> Header:
    # A pending block may have neither number nor hash.
    return Header(
        int(block["number"] or "0x0", 16), from_hex(block["hash"] or "0x"), int(block["timestamp"], 16)
    )
