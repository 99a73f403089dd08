import logging
import random
import subprocess
import sys

import pytest
from chain.echo import CODE, REFUSED, Echo, connect, until
from support.flaky_proxy import FlakyProxy, error

from fedseal.contracts.abi import Transaction
from fedseal.node.chain.deployment import deploy
from fedseal.node.chain.fees import Fees
from fedseal.node.chain.rpc import Refused, Reverted, from_hex, to_hex
from fedseal.node.chain.sender import Sender
from fedseal.node.chain.signer import Signer
from fedseal.node.devnet.accounts import DEV_KEYS
from fedseal.node.devnet.anvil import Devnet
from fedseal.node.errors import ChainError, IdentityError

OWN_KEY = bytes(range(1, 33))
GWEI = 10**9


def send_raw(echo, number, nonce, fees):
    """As another process with the same key would."""
    raw = Signer(DEV_KEYS[0]).sign(*echo.say(number), echo.rpc.chain_id, nonce, fees)
    return echo.rpc.request("eth_sendRawTransaction", to_hex(raw))


def mine_until_done(echo, *futures):
    until(lambda: echo.mine() or all(future.done() for future in futures))
    return [future.result() for future in futures]


def sent(echo, receipt):
    return echo.rpc.request("eth_getTransactionByHash", to_hex(receipt.transaction))


def test_receipts_come_in_order_with_the_reason_for_a_failure(echo):
    receipts = echo.sender.send(*echo.say(1), Transaction(echo.address, REFUSED, 50_000), *echo.say(2))
    assert [receipt.succeeded for receipt in receipts] == [True, False, True]
    assert [receipt.revert_data for receipt in receipts] == [b"", REFUSED, b""]
    assert echo.heard() == [1, 2]
    assert echo.sender.send() == []


def test_an_estimate_that_reverts_spends_nothing(echo):
    before = echo.rpc.balance(echo.sender.address)
    with pytest.raises(Reverted) as raised:
        echo.sender.send(Transaction(echo.address, REFUSED, None), *echo.say(1))
    assert raised.value.data == REFUSED
    assert (echo.nonce("pending"), echo.rpc.balance(echo.sender.address)) == (0, before)


def test_an_estimate_sees_the_time_of_the_next_block(echo):
    due = int(echo.rpc.request("eth_getBlockByNumber", "latest", False)["timestamp"], 16) + 500
    revert_until_due = bytes.fromhex(f"63{due:08x}4211600e57600080fd5b00")
    echo.rpc.request("evm_increaseTime", 1000)
    assert echo.sender.send(Transaction(None, revert_until_due, None))[0].succeeded


def test_gas_is_raised_to_the_calldata_floor(echo):
    data = random.Random(0).randbytes(120_000)
    [receipt] = echo.sender.send(Transaction(echo.sender.address, data, 21_000 + 16 * len(data)))
    assert receipt.succeeded and receipt.gas_used == int(sent(echo, receipt)["gas"], 16)


def test_a_transaction_that_the_node_refuses_leaves_no_gap(echo):
    with pytest.raises(Refused, match="gas"):
        echo.sender.send(Transaction(echo.address, b"", 10**12))
    echo.sender.send(*echo.say(1))
    assert echo.nonce() == 1


def test_a_batch_shares_one_block_and_its_wait_blocks_no_other_thread(echo, background):
    echo.stop_mining()
    first = background(echo.sender.send, *echo.say(1, 2, 3))
    until(lambda: echo.nonce("pending") == 3)
    second = background(echo.sender.send, *echo.say(4))
    until(lambda: echo.nonce("pending") == 4)
    echo.mine()
    assert len({receipt.block for receipt in first.result(60) + second.result(60)}) == 1
    assert echo.heard() == [1, 2, 3, 4]


def test_threads_and_a_command_share_a_key(echo, background, hurry):
    command = Sender(connect(echo.url, patient=True), DEV_KEYS[0])
    senders = [echo.sender, echo.sender, echo.sender, command]
    futures = [
        background(lambda sender, start: [sender.send(*echo.say(start + n)) for n in range(10)], *job)
        for job in zip(senders, range(0, 40, 10), strict=True)
    ]
    for future in futures:
        future.result(60)
    assert sorted(echo.heard()) == list(range(40))


def test_a_nonce_taken_in_mid_batch_keeps_the_order(echo):
    def steal_nonce(call):
        if call["method"] == "eth_sendRawTransaction" and proxy.counts[call["method"]] == 2:
            echo.sender.send(*echo.say(99))

    with FlakyProxy(echo.url, throttle=0, drop=0) as proxy:
        proxy.intercept = steal_nonce
        Sender(connect(proxy.url), DEV_KEYS[0]).send(*echo.say(1, 2, 3))
    assert echo.heard() == [1, 99, 2, 3]


def test_a_transaction_outbid_by_the_same_key_is_sent_again(echo, background, hurry):
    echo.stop_mining()
    future = background(echo.sender.send, *echo.say(1))
    until(lambda: echo.nonce("pending") == 1)
    send_raw(echo, 99, 0, Fees(100 * GWEI, 100 * GWEI))
    mine_until_done(echo, future)
    assert echo.heard() == [99, 1]


def test_a_restart_queues_behind_what_is_still_pending(echo, background):
    echo.stop_mining()
    send_raw(echo, 1, 0, Fees(2 * GWEI, 1))
    future = background(echo.sender.send, *echo.say(2))
    until(lambda: echo.nonce("pending") == 2)
    mine_until_done(echo, future)
    assert echo.heard() == [1, 2]


def test_a_stuck_transaction_from_before_a_restart_is_cleared(echo, background, hurry):
    echo.stop_mining()
    send_raw(echo, 1, 0, Fees(2 * GWEI, 1))
    echo.rpc.request("anvil_setNextBlockBaseFeePerGas", hex(50 * GWEI))
    echo.mine()
    future = background(echo.sender.send, *echo.say(2))
    until(
        lambda: (
            echo.rpc.request("anvil_setNextBlockBaseFeePerGas", hex(50 * GWEI))
            or echo.mine()
            or future.done()
        )
    )
    assert future.result()[0].succeeded and echo.heard() == [2]


def test_a_stuck_transaction_is_bumped(echo, background, hurry):
    echo.stop_mining()
    future = background(echo.sender.send, *echo.say(1, 2))
    until(lambda: echo.nonce("pending") == 2)
    until(
        lambda: (
            echo.rpc.request("anvil_setNextBlockBaseFeePerGas", hex(50 * GWEI))
            or echo.mine()
            or future.done()
        )
    )
    assert all(int(sent(echo, receipt)["maxFeePerGas"], 16) >= 50 * GWEI for receipt in future.result())
    assert (echo.heard(), echo.nonce()) == ([1, 2], 2)


@pytest.mark.parametrize("seed", range(3))
def test_lost_replies_never_double_a_transaction(echo, seed):
    with FlakyProxy(echo.url, seed, throttle=0.15, drop=0.3) as proxy:
        sender = Sender(connect(proxy.url, patient=True), DEV_KEYS[0])
        for start in range(0, 12, 3):
            assert all(receipt.succeeded for receipt in sender.send(*echo.say(*range(start, start + 3))))
    assert proxy.counts["eth_getTransactionByHash"], "no reply to a send was lost"
    assert (echo.heard(), echo.nonce("pending")) == (list(range(12)), 12)


def test_a_lost_reply_and_a_replica_that_lags_do_not_double_it_either(echo):
    def lose_reply_and_lag(call):
        method = call["method"]
        proxy.drop = int(method == "eth_sendRawTransaction" and proxy.counts[method] == 1)
        if method == "eth_getTransactionByHash" and proxy.counts[method] <= 3:
            until(lambda: echo.nonce() == 1)
            return {"result": None}

    with FlakyProxy(echo.url, throttle=0, drop=0) as proxy:
        proxy.intercept = lose_reply_and_lag
        Sender(connect(proxy.url), DEV_KEYS[0]).send(*echo.say(1))
    assert proxy.counts["eth_sendRawTransaction"] == 2 and echo.heard() == [1]


def test_a_reorg_before_confirmation_is_repaired(echo, background, hurry):
    echo.stop_mining()
    future = background(Sender(echo.rpc, DEV_KEYS[0], confirmations=2).send, *echo.say(1, 2))
    until(lambda: echo.nonce("pending") == 2)
    echo.mine(2)
    orphaned = echo.rpc.head() - 1
    echo.rpc.request("anvil_reorg", 2, [])
    [receipts] = mine_until_done(echo, future)
    assert all(orphaned < receipt.block <= echo.rpc.head() - 2 for receipt in receipts)
    assert echo.heard() == [1, 2]


def test_a_chain_that_forgets_mined_and_pending_transactions_leaves_no_gap(background, hurry):
    with Devnet() as first, Devnet() as restarted, FlakyProxy(first.url, throttle=0, drop=0) as proxy:
        before, after = Echo(first.url), Echo(restarted.url)
        sender = Sender(connect(proxy.url, patient=True), DEV_KEYS[0])
        sender.send(*before.say(1, 2))
        before.stop_mining()
        future = background(sender.send, *before.say(3))
        until(lambda: before.nonce("pending") == 3)
        proxy.upstream = restarted.url.removeprefix("http://")
        assert future.result(60)[0].succeeded
        sender.send(*after.say(4))
        assert after.heard() == [3, 4]


def test_what_overflows_an_automined_block_is_still_mined(echo):
    def release_all_at_once(call):
        if call["method"] == "eth_getTransactionCount" and not proxy.counts["eth_sendRawTransaction"]:
            return {"result": "0x1"}
        if call["method"] == "eth_getTransactionReceipt" and proxy.counts[call["method"]] == 1:
            send_raw(echo, 0, 0, Fees(2 * GWEI, 1))

    heavy = Transaction(echo.sender.address, b"\x01" * 120_000, 0)
    with FlakyProxy(echo.url, throttle=0, drop=0) as proxy:
        proxy.intercept = release_all_at_once
        receipts = Sender(connect(proxy.url), DEV_KEYS[0]).send(*[heavy] * 14)
    assert len({receipt.block for receipt in receipts}) >= 3


def test_what_anvil_holds_back_for_a_nonce_that_has_passed_is_still_mined(echo, background):
    def pass_the_nonce_behind_the_pools_back(call):
        if call["method"] == "eth_getTransactionCount" and not proxy.counts["eth_sendRawTransaction"]:
            return {"result": "0x1"}
        if call["method"] == "eth_getTransactionReceipt" and proxy.counts[call["method"]] == 1:
            echo.rpc.request("anvil_setNonce", echo.sender.address, "0x1")
            assert echo.rpc.request("txpool_status")["queued"] == "0x1"

    with FlakyProxy(echo.url, throttle=0, drop=0) as proxy:
        proxy.intercept = pass_the_nonce_behind_the_pools_back
        future = background(Sender(connect(proxy.url), DEV_KEYS[0]).send, *echo.say(1))
        assert future.result(60)[0].succeeded
    assert echo.heard() == [1]


def test_a_restart_of_the_chain_in_mid_wait(tmp_path, background, hurry):
    with Devnet(state=tmp_path) as chain:
        echo = Echo(chain.url)
        echo.stop_mining()
        future = background(Sender(connect(chain.url, patient=True), DEV_KEYS[0]).send, *echo.say(1, 2))
        until(lambda: echo.nonce("pending") == 2)
    with Devnet(state=tmp_path, port=int(chain.url.rpartition(":")[2])):
        assert all(receipt.succeeded for receipt in future.result(60)) and echo.heard() == [1, 2]


def test_interval_mining_with_confirmations():
    with Devnet(block_time=0.1) as chain:
        echo = Echo(chain.url)
        receipts = Sender(echo.rpc, DEV_KEYS[0], confirmations=2).send(*echo.say(1, 2, 3))
        assert echo.rpc.head() >= receipts[-1].block + 2 and echo.heard() == [1, 2, 3]


def test_an_empty_wallet_stops_a_command(echo):
    sender = Sender(echo.rpc, OWN_KEY)
    with pytest.raises(ChainError, match=rf"{sender.address} holds 0 ETH and needs 0\.000\d+ ETH"):
        sender.send(Transaction(echo.address, b"1", None))


def test_a_daemon_waits_for_funds_and_says_so_once(echo, background, hurry, caplog):
    sender = Sender(connect(echo.url, patient=True), OWN_KEY)
    with caplog.at_level(logging.WARNING):
        future = background(sender.send, *echo.say(1))
        assert sender.address in until(lambda: sender.rpc.patience.waiting_for)
        echo.sender.send(Transaction(sender.address, b"", 21_000, value=10**18))
        assert future.result(60)[0].succeeded
    assert len(caplog.records) == 1 and sender.rpc.patience.waiting_for is None


def test_a_chain_without_a_base_fee_gets_legacy_transactions(echo):
    def hide_base_fee(call):
        if call["method"] == "eth_getBlockByNumber":
            return {"result": proxy.forward(call)["result"] | {"baseFeePerGas": None}}

    with FlakyProxy(echo.url, throttle=0, drop=0) as proxy:
        proxy.intercept = hide_base_fee
        [receipt] = Sender(connect(proxy.url), DEV_KEYS[0]).send(*echo.say(1))
    assert receipt.succeeded and sent(echo, receipt)["type"] == "0x0"


def test_a_free_chain_needs_no_funds(echo):
    echo.rpc.request("anvil_setNextBlockBaseFeePerGas", "0x0")
    echo.mine()
    with FlakyProxy(echo.url, throttle=0, drop=0) as proxy:
        proxy.intercept = lambda call: {"result": "0x0"} if call["method"] == "eth_gasPrice" else None
        assert Sender(connect(proxy.url), OWN_KEY).send(*echo.say(1))[0].succeeded


@pytest.mark.parametrize(
    "method, answer",
    [
        ("eth_chainId", {"result": "0x1"}),
        ("web3_clientVersion", {"result": "besu/v25"}),
        ("web3_clientVersion", error("no")),
    ],
)
def test_a_dev_key_is_refused_off_a_devnet(echo, method, answer):
    with FlakyProxy(echo.url, throttle=0, drop=0) as proxy:
        proxy.intercept = lambda call: answer if call["method"] == method else None
        with pytest.raises(IdentityError, match="development key"):
            Sender(connect(proxy.url), DEV_KEYS[3])
        assert Sender(connect(proxy.url), OWN_KEY).address


def test_deploy_encodes_the_constructors_arguments(echo):
    abi = [{"type": "constructor", "inputs": [{"name": "admin", "type": "address"}]}]
    receipt = deploy(echo.sender, abi, CODE, echo.sender.address)
    assert echo.rpc.code(receipt.contract_address) == CODE[11:]
    assert from_hex(sent(echo, receipt)["input"]) == CODE + bytes(12) + from_hex(echo.sender.address)


def test_only_deployment_imports_web3():
    modules = "import fedseal.node.chain.sender, fedseal.node.chain.follower, fedseal.node.payloads.calldata"
    subprocess.run([sys.executable, "-c", f"{modules}, sys; sys.exit('web3' in sys.modules)"], check=True)
