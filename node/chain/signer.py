"""Signs transactions with libsecp256k1, without the half second that importing web3 adds to a start."""

from coincurve import PrivateKey
from Crypto.Hash import keccak

from ...contracts.abi import Transaction
from .fees import Fees

DYNAMIC_FEE_TYPE = b"\x02"
RLP_STRING, RLP_LIST = 0x80, 0xC0

Item = int | bytes | list["Item"]


class Signer:
    def __init__(self, private_key: bytes) -> None:
        self._key = PrivateKey(private_key)
        self.address = "0x" + keccak256(self._key.public_key.format(compressed=False)[1:])[-20:].hex()

    def sign(self, transaction: Transaction, chain_id: int, nonce: int, fees: Fees) -> bytes:
        """The raw transaction. The same arguments always give the same bytes (RFC 6979)."""
        assert transaction.gas is not None
        to = bytes.fromhex(transaction.to[2:]) if transaction.to else b""
        action: list[Item] = [transaction.gas, to, transaction.value, transaction.data]
        if fees.tip is None:
            fields: list[Item] = [nonce, fees.cap, *action]
            parity, r, s = self._signature(rlp([*fields, chain_id, 0, 0]))
            return rlp([*fields, 35 + 2 * chain_id + parity, r, s])  # EIP-155
        fields = [chain_id, nonce, fees.tip, fees.cap, *action, []]
        return DYNAMIC_FEE_TYPE + rlp([*fields, *self._signature(DYNAMIC_FEE_TYPE + rlp(fields))])

    def _signature(self, message: bytes) -> tuple[int, int, int]:
        signature = self._key.sign_recoverable(message, hasher=keccak256)
        return signature[64], int.from_bytes(signature[:32]), int.from_bytes(signature[32:64])


def keccak256(data: bytes) -> bytes:
    return keccak.new(data=data, digest_bits=256).digest()


def rlp(item: Item) -> bytes:
    if isinstance(item, list):
        return with_length(RLP_LIST, b"".join(map(rlp, item)))
    data = big_endian(item) if isinstance(item, int) else item
    return data if len(data) == 1 and data[0] < RLP_STRING else with_length(RLP_STRING, data)


def with_length(kind: int, data: bytes) -> bytes:
    if len(data) <= 55:
        return bytes([kind + len(data)]) + data
    length = big_endian(len(data))
    return bytes([kind + 55 + len(length)]) + length + data


def big_endian(number: int) -> bytes:
    return number.to_bytes((number.bit_length() + 7) // 8)
