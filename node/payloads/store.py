"""What every payload store does."""

from typing import Protocol

from ...contracts.abi import Transaction
from ..errors import NodeError


class PayloadMissing(NodeError):
    """The store answered, and the payload is absent, altered or oversized.

    Not a `ChainError`: a store that can't be reached says nothing about the payload, or about its sender.
    """

    exit_code = 4

    def __init__(self, digest: bytes, reason: str) -> None:
        super().__init__(f"Payload {digest.hex()} {reason}.")
        self.digest = digest


class PayloadStore(Protocol):
    def stage(self, data: bytes) -> tuple[bytes, list[Transaction]]:
        """The digest of `data`, and the transactions to send in front of any call that names it."""
        ...

    def fetch(self, digest: bytes, max_size: int) -> bytes:
        """The bytes that hash to `digest`. Raises `PayloadMissing`, without reading more than `max_size`."""
        ...
