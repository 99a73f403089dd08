"""What kind of chain is at the other end."""

from ..devnet.accounts import DEV_CHAIN_IDS
from .rpc import Refused, Rpc

DEV_CLIENTS = ("anvil", "ganache", "hardhat")


def client_name(rpc: Rpc) -> str:
    try:
        return str(rpc.request("web3_clientVersion")).lower()
    except Refused:
        return "unknown"


def is_devnet(rpc: Rpc) -> bool:
    """The chain id alone doesn't tell: many a consortium's Besu runs as 1337."""
    return rpc.chain_id in DEV_CHAIN_IDS and client_name(rpc).startswith(DEV_CLIENTS)


def mines_on_demand(rpc: Rpc) -> bool:
    """Whether blocks come only with transactions, so that waiting for confirmations would never end."""
    try:
        return rpc.request("hardhat_getAutomine") is True
    except Refused:
        # Ganache doesn't tell how it mines. It never reorganises, so it needs no confirmations either way.
        return client_name(rpc).startswith("ganache")
