import random
from hashlib import sha256

import pytest
from chain.echo import connect
from hypothesis import given, settings
from hypothesis import strategies as st
from support.flaky_proxy import FlakyProxy

from fedseal.contracts.abi import Contract, Transaction, artifact
from fedseal.node.chain import patience
from fedseal.node.chain.deployment import deploy
from fedseal.node.chain.sender import Sender
from fedseal.node.devnet.accounts import DEV_KEYS
from fedseal.node.errors import ChainError, ConfigError
from fedseal.node.payloads.calldata import MAX_CALLDATA_PAYLOAD, CalldataStore, decode_chunk
from fedseal.node.payloads.digest import CHUNK, digest_of
from fedseal.node.payloads.store import PayloadMissing

APPEND = artifact("Payloads").functions["append"].selector


class Chain:
    def __init__(self, url):
        self.url, self.rpc = url, connect(url)
        self.sender = Sender(self.rpc, DEV_KEYS[0])
        compiled = artifact("Payloads")
        self.address = deploy(self.sender, compiled.abi, compiled.bytecode, False).contract_address
        self.store = CalldataStore(self.rpc, self.address)

    def post(self, data):
        digest, transactions = self.store.stage(data)
        assert all(receipt.succeeded for receipt in self.sender.send(*transactions))
        return digest


@pytest.fixture
def chain(devnet):
    return Chain(devnet.url)


def encode_append(prefix, chunk):
    return Contract("Payloads", "").encode("append", prefix, chunk)


def noise(size):
    return random.Random(size).randbytes(size)


def test_the_digest_chains_the_chunks():
    data = noise(CHUNK + 5)
    assert digest_of(data) == sha256(sha256(bytes(32) + data[:CHUNK]).digest() + data[CHUNK:]).digest()


def test_round_trips(chain):
    payloads = [noise(size) for size in (1, 33, CHUNK - 1, CHUNK, CHUNK + 1, 17 * CHUNK + 7)]
    for data in [*payloads, bytes(2 * CHUNK), b"\xff" * CHUNK]:
        digest = chain.post(data)
        assert digest == digest_of(data) and chain.store.fetch(digest, len(data)) == data


def test_a_round_trip_on_ganache(ganache):
    chain, data = Chain(ganache.url), noise(CHUNK + 1)
    assert chain.store.fetch(chain.post(data), len(data)) == data


def test_absent_unfinished_and_oversized_payloads_are_missing(chain):
    digest, transactions = chain.store.stage(noise(CHUNK + 1))
    for transaction in transactions:
        with pytest.raises(PayloadMissing, match="not on the chain"):
            chain.store.fetch(digest, 2 * CHUNK)
        chain.sender.send(transaction)
    with pytest.raises(PayloadMissing, match="122,881 bytes"):
        chain.store.fetch(digest, CHUNK)


def test_chunks_far_apart_among_others_through_a_flaky_rpc(chain):
    data = noise(3 * CHUNK)
    chain.post(data[:CHUNK] + b"another ending")
    digest, transactions = chain.store.stage(data)
    for transaction in transactions:
        chain.rpc.request("anvil_mine", 210)
        chain.post(noise(chain.rpc.head()))
        chain.sender.send(transaction)
    with FlakyProxy(chain.url, throttle=0.2, drop=0.2) as proxy:
        assert CalldataStore(connect(proxy.url, patient=True), chain.address).fetch(digest, len(data)) == data
    assert proxy.counts["capped"] and proxy.counts["dropped"]


def test_an_unusual_encoding_is_read_as_the_contract_read_it(chain):
    decoy, data = (5).to_bytes(32) + b"decoy".ljust(32), b"the real chunk"
    call = APPEND + bytes(32) + (131).to_bytes(32) + decoy + b"odd" + len(data).to_bytes(32) + data + b"tail"
    assert chain.sender.send(Transaction(chain.address, call, 200_000))[0].succeeded
    assert chain.store.fetch(digest_of(data), 100) == data


@pytest.mark.parametrize("method, result", [("eth_getTransactionByHash", None), ("eth_getLogs", [])])
def test_a_node_without_the_history_does_not_make_a_payload_missing(chain, monkeypatch, method, result):
    monkeypatch.setattr(patience, "GIVE_UP_SECONDS", 0.05)
    digest = chain.post(b"an update")
    with FlakyProxy(chain.url, throttle=0, drop=0) as proxy:
        proxy.intercept = lambda call: {"result": result} if call["method"] == method else None
        with pytest.raises(ChainError, match="lacks the history"):
            CalldataStore(connect(proxy.url), chain.address).fetch(digest, 100)


def test_altered_bytes_are_never_returned(chain):
    digest, forged = chain.post(b"an update"), encode_append(bytes(32), b"an upd4te")
    with FlakyProxy(chain.url, throttle=0, drop=0) as proxy:
        answers = {"eth_getTransactionByHash": {"result": {"input": "0x" + forged.hex()}}}
        proxy.intercept = lambda call: answers.get(call["method"])
        with pytest.raises(PayloadMissing, match="doesn't match"):
            CalldataStore(connect(proxy.url), chain.address).fetch(digest, 100)


def test_no_contract(chain):
    with pytest.raises(ChainError, match="no Payloads contract"):
        CalldataStore(chain.rpc, chain.sender.address).fetch(bytes(32), 100)


def test_too_large_a_payload_points_to_s3(chain):
    with pytest.raises(ConfigError, match="S3 payload store"):
        chain.store.stage(bytes(MAX_CALLDATA_PAYLOAD + 1))


@settings(derandomize=True, deadline=None)
@given(st.binary(min_size=32, max_size=32), st.binary(min_size=1, max_size=100), st.binary(max_size=200))
def test_the_decoder_agrees_with_eth_abi_and_survives_any_input(prefix, chunk, garbage):
    call = encode_append(prefix, chunk)
    assert decode_chunk(call) == chunk
    assert bytes(decode_chunk(garbage)) in garbage
