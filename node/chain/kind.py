"""What kind of chain is at the other end, and the habits of the development ones."""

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


def nudge_anvil(rpc: Rpc, last_head: int | None) -> int:
    """Mine what Anvil has left in its pool since `last_head`, and return the head.

    It mines once for each arrival, so whatever overflows that block waits until another comes. And one
    that it holds back as queued is sent anew only after some blocks, which an idle chain would never make.
    """
    head = rpc.head()
    if head != last_head:
        return head
    # A gateway in front of Anvil may refuse these methods.
    on_demand, pool = rpc.outcomes([("anvil_getAutomine",), ("txpool_status",)])
    if on_demand is True and isinstance(pool, dict) and int(pool["pending"], 16) + int(pool["queued"], 16):
        rpc.outcomes([("evm_mine",)])
    return rpc.head()
