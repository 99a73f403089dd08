from eth_account import Account
from eth_utils import to_checksum_address
from hypothesis import given, settings
from hypothesis import strategies as st

from fedseal.contracts.abi import Transaction
from fedseal.node.chain.fees import CEILING, Fees, Market, bumped, read_market
from fedseal.node.chain.signer import Signer

quantities = st.sampled_from([0, 1, 127, 128, 255, 256]) | st.integers(0, 2**63)
sized = st.sampled_from([54, 55, 56, 255, 256, 65_536, 122_980]).map(lambda size: b"\x80" * size)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    key=st.integers(1, 2**255).map(lambda number: number.to_bytes(32)),
    to=st.none() | st.binary(min_size=20, max_size=20).map(lambda address: "0x" + address.hex()),
    data=st.binary(max_size=3) | sized,
    amounts=st.tuples(quantities, quantities, quantities, quantities),
    tip=st.none() | quantities,
    chain_id=st.integers(1, 2**40),
)
def test_signs_the_same_bytes_as_eth_account(key, to, data, amounts, tip, chain_id):
    gas, value, nonce, cap = amounts
    fields = {"data": data, "gas": gas, "value": value, "nonce": nonce, "chainId": chain_id}
    fields |= {"gasPrice": cap} if tip is None else {"maxFeePerGas": cap, "maxPriorityFeePerGas": tip}
    fields |= {"to": to_checksum_address(to)} if to else {}
    signer, account = Signer(key), Account.from_key(key)
    assert signer.address == account.address.lower()
    raw = signer.sign(Transaction(to, data, gas, value), chain_id, nonce, Fees(cap, tip))
    assert raw == account.sign_transaction(fields).raw_transaction


def test_bumps_are_valid_replacements_and_end():
    market = read_market({"number": "0x1", "gasLimit": "0x1", "baseFeePerGas": hex(1000)}, hex(1007))
    offers = [market.offer]
    while offer := bumped(offers[-1], market):
        assert offer.cap >= 1.1 * offers[-1].cap and offer.tip >= 1.1 * offers[-1].tip
        offers.append(offer)
    assert offers[0] == Fees(2007, 7) and len(offers) > 3
    assert offers[-1].cap <= CEILING * 2007


def test_a_free_chain_is_never_offered_a_fee():
    assert bumped(Fees(0, None), Market(1, 1, 0, Fees(0, None))) is None
