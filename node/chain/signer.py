"""Signs transactions with libsecp256k1, without the time that importing eth_account adds to a start."""

import rlp
from coincurve import PrivateKey
from eth_hash.auto import keccak

from ...contracts.abi import Transaction
from .fees import Fees

DYNAMIC_FEE_TYPE = b"\x02"


class Signer:
    def __init__(self, private_key: bytes) -> None:
        self._key = PrivateKey(private_key)
        self.address = "0x" + keccak(self._key.public_key.format(compressed=False)[1:])[-20:].hex()

    def sign(self, transaction: Transaction, chain_id: int, nonce: int, fees: Fees) -> bytes:
        """The raw transaction. The same arguments always give the same bytes (RFC 6979)."""
        assert transaction.gas is not None
        to = bytes.fromhex(transaction.to[2:]) if transaction.to else b""
        action = [transaction.gas, to, transaction.value, transaction.data]
        if fees.tip is None:
            fields = [nonce, fees.cap, *action]
            parity, r, s = self._signature(encode([*fields, chain_id, 0, 0]))
            return encode([*fields, 35 + 2 * chain_id + parity, r, s])  # EIP-155
        fields = [chain_id, nonce, fees.tip, fees.cap, *action, []]
        return DYNAMIC_FEE_TYPE + encode([*fields, *self._signature(DYNAMIC_FEE_TYPE + encode(fields))])

    def _signature(self, message: bytes) -> tuple[int, int, int]:
        signature = self._key.sign_recoverable(message, hasher=keccak)
        return signature[64], int.from_bytes(signature[:32]), int.from_bytes(signature[32:64])


def encode(fields: list[object]) -> bytes:
    return bytes(rlp.encode(fields))
