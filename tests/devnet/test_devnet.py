import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
import requests
from eth_account import Account
from web3 import HTTPProvider, Web3
from web3.exceptions import Web3RPCError

from fedseal.node.devnet import state
from fedseal.node.devnet.accounts import DEV_CHAIN_IDS, DEV_KEYS, is_dev_key
from fedseal.node.devnet.anvil import Devnet
from fedseal.node.errors import ConfigError, StateError

ADDRESSES = [Account.from_key(key).address for key in DEV_KEYS]
EMIT_LOG = bytes.fromhex("60006000a000")  # creation code: LOG0, STOP


def connect(chain):
    return Web3(HTTPProvider(chain.url))


def send(web3, gas=100_000):
    sent = web3.eth.send_transaction({"from": ADDRESSES[0], "data": EMIT_LOG, "gas": gas})
    return web3.eth.wait_for_transaction_receipt(sent, poll_latency=0.01)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(process):
    try:
        # It reads as a zombie while its other threads still hold its files.
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
    except psutil.NoSuchProcess:
        return True


def assert_serves(web3, receipt):
    assert web3.eth.get_transaction(receipt.transactionHash).input == EMIT_LOG
    assert web3.eth.get_transaction_receipt(receipt.transactionHash).blockHash == receipt.blockHash
    assert receipt.logs[0] in web3.eth.get_logs({"fromBlock": 0})


@pytest.mark.parametrize("fixture", ["devnet", "ganache"])
def test_dev_keys_are_funded(fixture, request):
    web3 = connect(request.getfixturevalue(fixture))
    assert web3.eth.accounts == ADDRESSES
    assert web3.eth.chain_id in DEV_CHAIN_IDS
    assert web3.eth.get_block("latest").gasLimit == 30_000_000
    assert web3.eth.get_balance(ADDRESSES[-1]) == 10_000 * 10**18
    assert send(web3).status == 1


def test_only_dev_keys_are_recognised():
    assert all(map(is_dev_key, DEV_KEYS))
    assert not is_dev_key(bytes(range(32)))


def test_listens_on_loopback_without_cors(devnet):
    sockets = psutil.Process(devnet.pid).net_connections()
    assert {entry.laddr.ip for entry in sockets} == {"127.0.0.1"}
    request = {"jsonrpc": "2.0", "id": 1, "method": "eth_chainId"}
    reply = requests.post(devnet.url, json=request, headers={"Origin": "http://localhost:1"}, timeout=30)
    assert reply.ok
    assert "access-control-allow-origin" not in reply.headers


def test_caps_the_gas_of_a_transaction(devnet):
    web3 = connect(devnet)
    assert send(web3, gas=2**24).status == 1
    with pytest.raises(Web3RPCError, match="gas"):
        send(web3, gas=2**24 + 1)


def test_history_is_bounded_but_allows_a_reorg(devnet):
    web3 = connect(devnet)
    old = send(web3)
    web3.manager.request_blocking("anvil_mine", [100])
    with pytest.raises(Web3RPCError):
        web3.eth.get_balance(ADDRESSES[0], old.blockNumber)
    send(web3)
    web3.manager.request_blocking("anvil_mine", [7])
    web3.manager.request_blocking("anvil_reorg", [8, []])
    assert web3.eth.get_transaction_count(ADDRESSES[0]) == 1
    assert_serves(web3, old)


def test_mines_at_an_interval():
    with Devnet(block_time=0.05) as chain:
        web3 = connect(chain)
        wait_until(lambda: web3.eth.block_number >= 3)


def test_busy_port(devnet):
    port = int(devnet.url.rpartition(":")[2])
    with pytest.raises(ConfigError, match=f"Port {port} is in use"), Devnet(port):
        pass


def test_state_survives_restarts(tmp_path):
    receipts, first_blocks, port = [], set(), 0
    for _ in range(3):
        with Devnet(port, state=tmp_path) as chain:
            web3, port = connect(chain), int(chain.url.rpartition(":")[2])
            receipts.append(send(web3))
            first_blocks.add(web3.eth.get_block(0).hash)
            for receipt in receipts:
                assert_serves(web3, receipt)
            assert web3.eth.get_transaction_count(ADDRESSES[0]) == len(receipts)
            latest = web3.eth.get_block("latest")
            assert latest.parentHash == web3.eth.get_block(latest.number - 1).hash
        time.sleep(1)  # a new genesis block would now have another time, and so another hash
    blocks = json.loads((tmp_path / state.GOOD).read_text())["blocks"]
    assert [block["header"]["number"] for block in blocks].count("0x0") == 1
    assert len(first_blocks) == 1


@pytest.mark.parametrize("block_time", [None, 0.01])
def test_a_stop_in_mid_traffic_loses_no_block_that_was_shown(tmp_path, block_time):
    shown, transfer = [], {"from": ADDRESSES[0], "to": ADDRESSES[1], "gas": 21_000}

    def transact(web3):
        with suppress(requests.RequestException):
            while True:
                web3.eth.send_transaction(transfer)
                shown.append(web3.eth.get_block("latest"))

    with ThreadPoolExecutor() as pool, Devnet(state=tmp_path, block_time=block_time) as chain:
        for _ in range(40):  # so that the dump takes a while
            connect(chain).eth.send_transaction(transfer | {"data": bytes(120_000), "gas": 2_000_000})
        pool.submit(transact, Web3(HTTPProvider(chain.url, exception_retry_configuration=None)))
        wait_until(lambda: len(shown) > 3)
    with Devnet(state=tmp_path) as chain:
        assert connect(chain).eth.get_block(shown[-1].number).hash == shown[-1].hash


def test_state_survives_a_kill_during_a_dump(tmp_path, monkeypatch):
    monkeypatch.setattr(state, "DUMP_SECONDS", 1)
    good = tmp_path / state.GOOD
    with Devnet(state=tmp_path) as chain:
        receipt = send(connect(chain))
        wait_until(lambda: good.exists() and receipt.transactionHash.hex() in good.read_text())
        os.kill(chain.pid, signal.SIGKILL)
    (tmp_path / state.DUMP).write_bytes(good.read_bytes()[:-1])
    with Devnet(state=tmp_path) as chain:
        assert_serves(connect(chain), receipt)


def test_no_part_of_a_dump_is_adopted(tmp_path):
    with Devnet(state=tmp_path) as chain:
        send(connect(chain))
    whole = (tmp_path / state.GOOD).read_bytes()
    for end in [0, *(brace.end() for brace in re.finditer(b"}", whole[:-1]))]:
        (tmp_path / state.DUMP).write_bytes(whole[:end])
        state.adopt_dump(tmp_path)
        assert (tmp_path / state.GOOD).read_bytes() == whole


def test_damaged_state_is_reported_and_kept(tmp_path):
    (tmp_path / state.GOOD).write_text("damaged")
    with pytest.raises(StateError, match="is damaged"), Devnet(state=tmp_path):
        pass
    assert (tmp_path / state.GOOD).read_text() == "damaged"


def test_one_devnet_per_state_folder(tmp_path):
    with Devnet(state=tmp_path), pytest.raises(StateError, match="Another devnet"), Devnet(state=tmp_path):
        pass


def test_a_failed_start_keeps_the_state(tmp_path):
    with Devnet(state=tmp_path) as chain:
        receipt = send(connect(chain))
    with (
        socket.create_server(("127.0.0.1", 0)) as busy,
        pytest.raises(ConfigError),
        Devnet(busy.getsockname()[1], state=tmp_path),
    ):
        pass
    with Devnet(state=tmp_path) as chain:
        assert_serves(connect(chain), receipt)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_the_command_keeps_its_state_and_leaves_no_process(stop, tmp_path):
    if stop == signal.SIGKILL and sys.platform != "linux":
        pytest.skip("only Linux tells a child that its parent was killed")
    program = [sys.executable, "-c", "from fedseal.node.cli.devnet import devnet; devnet()"]
    environment = os.environ | {"FEDSEAL_DEVNET_PORT": "0"}
    with subprocess.Popen(
        program, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True
    ) as parent:
        try:
            url = re.search(r"http://[\d.:]+", parent.stdout.readline())[0]
            receipt = send(Web3(HTTPProvider(url)))
            (anvil,) = psutil.Process(parent.pid).children()
        finally:
            parent.send_signal(stop)
    assert parent.returncode == (0 if stop == signal.SIGTERM else -stop)
    wait_until(lambda: has_ended(anvil))
    with Devnet(state=tmp_path / ".fedseal/devnet") as chain:
        assert_serves(connect(chain), receipt)
