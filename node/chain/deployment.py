"""Deploys a compiled contract. It happens once, so it can afford the import of web3 that a round can't."""

from typing import Any

from web3 import Web3
from web3.providers import BaseProvider
from web3.types import RPCEndpoint, RPCResponse

from ...contracts.abi import Transaction
from ..errors import ChainError
from .rpc import Rpc, from_hex
from .sender import Receipt, Sender


class RpcProvider(BaseProvider):
    """Gives web3 our connection, with its token, proxy, CA and retries."""

    def __init__(self, rpc: Rpc) -> None:
        super().__init__()
        self._rpc = rpc

    def make_request(self, method: RPCEndpoint, params: Any) -> RPCResponse:
        return {"jsonrpc": "2.0", "id": 0, "result": self._rpc.request(method, *params)}


def deploy(sender: Sender, abi: list[Any], bytecode: bytes | str, *arguments: Any) -> Receipt:
    """The receipt holds the new contract's address and block. Raises `Reverted` if its constructor does."""
    web3 = Web3(RpcProvider(sender.rpc), middleware=[])
    constructor = web3.eth.contract(abi=abi, bytecode=bytecode).constructor(*checksummed(arguments))
    gas = constructor.estimate_gas({"from": Web3.to_checksum_address(sender.address)}, "pending")
    [receipt] = sender.send(Transaction(None, from_hex(constructor.data_in_transaction), gas))
    if receipt.contract_address is None:
        raise ChainError(
            f"The deployment in transaction 0x{receipt.transaction.hex()} failed. "
            "Check the chain's gas limit, and that it runs the Paris EVM or a later one."
        )
    return receipt


def checksummed(argument: Any) -> Any:
    """web3 refuses lower-case addresses, also inside a struct."""
    if isinstance(argument, tuple):
        return tuple(map(checksummed, argument))
    is_address = isinstance(argument, str) and argument.startswith("0x") and Web3.is_address(argument)
    return Web3.to_checksum_address(argument) if is_address else argument
