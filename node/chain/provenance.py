"""How a federation's contracts are created, and the proof that those on a chain were created so."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from eth_abi import abi as codec
from eth_hash.auto import keccak

from ...contracts.abi import artifact
from ...contracts.types import Parts
from ..errors import ChainError
from .rpc import Rpc, from_hex
from .signer import encode


class Creation(NamedTuple):
    name: str
    address: str
    argument_type: str
    argument: object

    @property
    def input(self) -> bytes:
        return artifact(self.name).bytecode + codec.encode([self.argument_type], [self.argument])


def creations(deployer: str, nonce: int, off_chain: bool) -> list[Creation]:
    """The contracts name each other, so each is told where the deployer's next transactions put the rest."""
    federation, *others = (_created_at(deployer, nonce + step) for step in range(1 + len(Parts._fields)))
    parts = Parts(*others)
    return [
        Creation("Federation", federation, f"({','.join(['address'] * len(parts))})", parts),
        Creation("Payloads", parts.payloads, "bool", off_chain),
        Creation("Rounds", parts.rounds, "address", federation),
        Creation("Checks", parts.checks, "address", federation),
        Creation("Rewards", parts.rewards, "address", federation),
        Creation("Explanations", parts.explanations, "address", federation),
    ]


def require_genuine(rpc: Rpc, federation: str, first_block: int, off_chain: bool) -> None:
    """Other contracts could name their deployer's keys as the validators', and so show it every update.

    The creating transactions are compared, not the code that they left: a constructor alone can do that.
    """
    awaited: dict[str, Creation] = {}
    for transaction in _creating_transactions(rpc, first_block):
        deployer, nonce = transaction["from"].lower(), int(transaction["nonce"], 16)
        address = _created_at(deployer, nonce)
        if address == federation:
            awaited = {each.address: each for each in creations(deployer, nonce, off_chain)}
        if address in awaited:
            if from_hex(transaction["input"]) != awaited.pop(address).input:
                break
            if not awaited:
                return
    raise ChainError(
        f"The contracts of the federation at {federation} are not the ones that this fedseal ships, so its "
        "guarantees would not hold. Use the same fedseal as the admin, or have the admin deploy again."
    )


def _creating_transactions(rpc: Rpc, first_block: int) -> Iterator[dict[str, Any]]:
    for number in range(first_block, rpc.head() + 1):
        block = rpc.request("eth_getBlockByNumber", hex(number), True)
        if block is None:
            raise ChainError(f"The RPC at {rpc.endpoint} lacks block {number}. Use a node that keeps it.")
        yield from (each for each in block["transactions"] if each.get("to") is None)


def _created_at(account: str, nonce: int) -> str:
    return "0x" + keccak(encode([bytes.fromhex(account[2:]), nonce]))[-20:].hex()
