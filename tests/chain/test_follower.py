import threading
import time

import pytest
from chain.echo import REFUSED, Echo, connect, numbers, until
from support.flaky_proxy import FlakyProxy

from fedseal.contracts.abi import Transaction
from fedseal.node.chain import follower as follower_module
from fedseal.node.chain.doorbell import Doorbell
from fedseal.node.chain.endpoint import Endpoint
from fedseal.node.chain.follower import Follower, Rewound, read_header
from fedseal.node.chain.kind import mines_on_demand
from fedseal.node.chain.rpc import Reverted
from fedseal.node.chain.sender import Sender
from fedseal.node.devnet.accounts import DEV_KEYS
from fedseal.node.devnet.anvil import Devnet


def follow(echo, confirmations=0, rpc=None):
    return Follower(rpc or echo.rpc, [echo.address], 1, confirmations)


def next_timestamp(echo):
    echo.sender.send(*echo.say(0))
    return read_header(echo.rpc, "latest").timestamp


def test_each_log_comes_once_and_a_resumed_follower_carries_on(echo):
    follower = follow(echo)
    receipts = echo.sender.send(*echo.say(1, 2))
    logs = follower.poll()
    assert [(log.transaction, log.block) for log in logs] == [(r.transaction, r.block) for r in receipts]
    assert follower.poll() == [] and follower.block == follower.head == receipts[-1].block
    echo.sender.send(*echo.say(3))
    resumed = follow(echo)
    resumed.resume(tuple(follower.position))
    assert numbers(resumed.poll()) == [3]


@pytest.mark.parametrize("seed", range(3))
def test_no_log_is_lost_or_doubled_through_a_flaky_rpc(echo, seed):
    with FlakyProxy(echo.url, seed, throttle=0.2, drop=0.2) as proxy:
        follower, heard = follow(echo, rpc=connect(proxy.url, patient=True)), []
        for number, gap in enumerate([0, 49, 50, 0, 24, 51, 1, 120]):
            echo.mine(gap)
            echo.sender.send(*echo.say(number))
            heard += numbers(follower.poll()) if number % 2 else []
    assert heard == list(range(8))
    assert all(proxy.counts[fault] for fault in ("capped", "throttled", "dropped"))


def test_a_poll_takes_one_request_when_idle_and_two_when_not(echo, monkeypatch):
    monkeypatch.setattr(follower_module, "CLOCK_CHECK_SECONDS", 3600)
    with FlakyProxy(echo.url, throttle=0, drop=0) as proxy:
        follower = follow(echo, rpc=connect(proxy.url))
        follower.poll()
        proxy.counts.clear()
        assert follower.poll() == [] and proxy.counts["requests"] == 1
        echo.sender.send(*echo.say(1))
        assert numbers(follower.poll()) == [1] and proxy.counts["requests"] == 3


def test_a_reorg_within_the_confirmations_goes_unseen(echo):
    follower = follow(echo, confirmations=2)
    echo.sender.send(*echo.say(1))
    echo.sender.send(*echo.say(2))
    echo.mine()
    assert numbers(follower.poll()) == [1]
    echo.rpc.request("anvil_reorg", 2, [])
    Sender(echo.rpc, DEV_KEYS[1]).send(*echo.say(3))
    assert follower.poll() == []
    echo.mine(2)
    assert numbers(follower.poll()) == [3]


def test_a_deeper_reorg_is_noticed(echo):
    follower = follow(echo, confirmations=1)
    echo.sender.send(*echo.say(1))
    echo.mine()
    assert numbers(follower.poll()) == [1]
    echo.rpc.request("anvil_reorg", 2, [])
    with pytest.raises(Rewound):
        follower.poll()


@pytest.mark.parametrize("new_blocks", [0, 5])
def test_a_wiped_chain_is_noticed(echo, new_blocks):
    follower = follow(echo)
    follower.poll()
    echo.rpc.request("anvil_reset")
    echo.mine(new_blocks)
    with pytest.raises(Rewound, match="wiped"):
        follower.poll()


def test_a_lagging_replica_loses_no_log_and_is_not_taken_for_a_wipe(echo, monkeypatch):
    with FlakyProxy(echo.url, throttle=0, drop=0) as proxy:
        follower = follow(echo, rpc=connect(proxy.url))
        follower.poll()
        echo.sender.send(*echo.say(1))
        stale = {"eth_blockNumber": {"result": "0x1"}, "eth_getLogs": {"result": []}}
        proxy.intercept = lambda call: stale.get(call["method"])
        assert follower.poll() == []
        proxy.intercept = lambda call: None
        assert numbers(follower.poll()) == [1]

        echo.rpc.request("anvil_rollback", 1)
        proxy.intercept = lambda call: {"result": "Geth"} if call["method"] == "web3_clientVersion" else None
        assert follower.poll() == []
        monkeypatch.setattr(follower_module, "LAG_SECONDS", 0)
        with pytest.raises(Rewound):
            follower.poll()


def test_the_clock_is_the_chains_even_when_it_is_idle_and_ten_minutes_off(echo):
    head = read_header(echo.rpc, "latest").timestamp
    echo.rpc.request("evm_increaseTime", 600)
    follower = follow(echo)
    start = follower.now()
    assert start >= head + 600
    until(lambda: follower.now() > start)
    assert follower.now() <= next_timestamp(echo)


def test_the_clock_follows_a_chain_whose_time_goes_back(echo, monkeypatch):
    monkeypatch.setattr(follower_module, "CLOCK_CHECK_SECONDS", 0)
    follower = follow(echo)
    echo.rpc.request("evm_increaseTime", 600)
    ahead = follower.now()
    echo.rpc.request("evm_setTime", ahead - 300)
    follower.poll()
    assert follower.now() <= next_timestamp(echo) < ahead


def test_interval_mining(echo):
    assert mines_on_demand(echo.rpc)
    with Devnet(block_time=0.1) as chain:
        echo = Echo(chain.url)
        follower = follow(echo, confirmations=2)
        echo.sender.send(*echo.say(1))
        assert numbers(until(follower.poll)) == [1] and follower.block == follower.head - 2
        assert not mines_on_demand(echo.rpc)
        earlier = read_header(echo.rpc, hex(follower.head)).timestamp
        assert earlier <= follower.now() <= next_timestamp(echo)


def test_the_doorbell_rings_for_its_topics_and_comes_back_after_a_restart():
    wake = threading.Event()
    with Devnet() as chain:
        echo = Echo(chain.url)
        doorbell = Doorbell(
            Endpoint(url=chain.url), [echo.address], [(1).to_bytes(32), (2).to_bytes(32)], wake
        )
        assert wake.wait(60) and doorbell.connected
        wake.clear()
        echo.sender.send(*echo.say(3))
        assert not wake.wait(0.1)
        echo.sender.send(*echo.say(2))
        assert wake.wait(60)
    until(lambda: not doorbell.connected)
    with Devnet(port=int(chain.url.rpartition(":")[2])):
        until(lambda: doorbell.connected)
        doorbell.close()
        until(lambda: not doorbell.connected)


def test_the_doorbell_is_quiet_where_there_is_no_websocket(echo, caplog):
    caplog.set_level("DEBUG")
    wake = threading.Event()
    with FlakyProxy(echo.url) as proxy:
        doorbell = Doorbell(Endpoint(url=proxy.url), [echo.address], None, wake)
        assert not wake.wait(0.3) and not doorbell.connected and not caplog.records
        doorbell.close()
        elsewhere = Endpoint(url=proxy.url, websocket_url=echo.url.replace("http", "ws"))
        doorbell = Doorbell(elsewhere, [echo.address], None, wake)
        assert wake.wait(60)
        doorbell.close()


def test_ganache(ganache, background):
    echo, wake = Echo(ganache.url), threading.Event()
    doorbell = Doorbell(echo.rpc.endpoint, [echo.address], None, wake)
    assert mines_on_demand(echo.rpc) and wake.wait(60)
    wake.clear()
    with FlakyProxy(ganache.url, drop=0.3) as proxy:
        sender = Sender(connect(proxy.url, patient=True), DEV_KEYS[0])
        sender.send(*echo.say(1, 2, 3, 4, 5, 6))
    assert wake.wait(60)
    doorbell.close()

    assert echo.sender.send(Transaction(echo.address, REFUSED, 50_000))[0].revert_data == REFUSED
    with pytest.raises(Reverted) as raised:
        echo.sender.send(Transaction(echo.address, REFUSED, None))
    assert raised.value.data == REFUSED

    idle_since = read_header(echo.rpc, "latest").timestamp
    time.sleep(1)
    follower = follow(echo)
    assert numbers(follower.poll()) == [1, 2, 3, 4, 5, 6]
    assert idle_since < follower.now() <= next_timestamp(echo)

    follower.poll()
    for future in [background(echo.sender.send, *echo.say(start, start + 1)) for start in (10, 12, 14)]:
        future.result(60)
    assert sorted(numbers(follower.poll())) == list(range(10, 16))


def test_ganache_takes_a_first_transaction_once_when_its_reply_is_lost(ganache):
    def lose_first_reply(call):
        first = call["method"] == "eth_sendRawTransaction" and proxy.counts[call["method"]] == 1
        proxy.drop = 1 if first else 0

    echo = Echo(ganache.url)
    with FlakyProxy(ganache.url, throttle=0, drop=0) as proxy:
        proxy.intercept = lose_first_reply
        Sender(connect(proxy.url), DEV_KEYS[0]).send(*echo.say(1, 2))
    assert proxy.counts["dropped"] == 1 and echo.heard() == [1, 2]
