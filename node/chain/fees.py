"""What a transaction offers for gas, and how far that may rise when it is stuck."""

from typing import Any, NamedTuple

CEILING = 4
"""No bump takes an offer above this many times the market's."""

TRANSACTION_GAS = 21_000
FLOOR_GAS_PER_ZERO_BYTE, FLOOR_GAS_PER_BYTE = 10, 40
MAX_TRANSACTION_GAS = 2**24  # EIP-7825


class Fees(NamedTuple):
    """Wei per gas. Without a `tip`, `cap` is a legacy gas price."""

    cap: int
    tip: int | None


class Market(NamedTuple):
    block: int
    gas_limit: int
    base_fee: int
    offer: Fees


def read_market(header: dict[str, Any], gas_price: str) -> Market:
    """A node's gas price is the base fee plus the tip that it suggests. Twice the base fee lasts 6 blocks."""
    price, base_fee = int(gas_price, 16), int(header.get("baseFeePerGas") or "0x0", 16)
    tip = max(price - base_fee, 0)
    offer = Fees(2 * base_fee + tip, tip) if base_fee else Fees(price, None)
    return Market(int(header["number"], 16), int(header["gasLimit"], 16), base_fee, offer)


def bumped(fees: Fees, market: Market) -> Fees | None:
    """An offer that nodes take as a replacement (they ask 10% more), or None if that would cost too much."""
    cap = max(quarter_more(fees.cap), market.offer.cap)
    if cap > CEILING * market.offer.cap:
        return None
    if fees.tip is None:
        return Fees(cap, None)
    return Fees(cap, min(cap, max(quarter_more(fees.tip), market.offer.tip or 0)))


def quarter_more(wei: int) -> int:
    return wei + wei // 4 + 1


def calldata_floor(data: bytes) -> int:
    """EIP-7623. Some nodes give a transaction with less gas a hash, and then drop it without a word."""
    zeros = data.count(0)
    return TRANSACTION_GAS + FLOOR_GAS_PER_ZERO_BYTE * zeros + FLOOR_GAS_PER_BYTE * (len(data) - zeros)
