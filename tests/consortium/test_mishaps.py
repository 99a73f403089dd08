"""Each mishap gives one clear message and its exit code, or a wait that says what for."""

import json
import resource
import sys
from urllib.parse import urlsplit

import pytest
from support.commands import free_port
from support.federations import SITES, wait_for
from support.flaky_proxy import FlakyProxy

from fedseal.node.devnet.accounts import DEV_KEYS
from fedseal.node.devnet.anvil import Devnet


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def assert_fails(outcome, code, words):
    assert outcome[0] == code and words in outcome[1], outcome


def test_a_chain_that_is_down_is_awaited_and_one_that_was_wiped_is_not(consortium, tmp_path):
    with Devnet(state=tmp_path / "chain") as chain:
        consortium.deploy(chain.url)
        consortium.admit("north")
    port = urlsplit(chain.url).port
    assert_fails(consortium.fails("admin", "member", "list"), 4, "doesn't answer (Connection refused)")
    node = consortium.start("north", "node")
    node.wait_to_say(f"Waiting: The RPC at {chain.url} doesn't answer")

    with Devnet(port, state=tmp_path / "chain"):
        node.wait_to_say("Waiting for a run with")
    with Devnet(port):
        assert node.finish() == 4
        assert "It was wiped" in node.output.splitlines()[-1]
        assert_fails(consortium.fails("north", "claim"), 4, "It was wiped")


def test_a_site_that_is_set_up_wrongly_is_told_how(devnet, consortium):
    consortium.deploy(devnet.url)
    consortium.join("north")
    fails, invite = consortium.fails, consortium.folder("north") / "invite.toml"

    assert_fails(fails("north", "node", FEDSEAL_PASSWORD="wrong"), 5, "The password does not open")
    assert_fails(fails("north", "node", FEDSEAL_PASSWORD=""), 5, "The keystore needs a password")
    assert_fails(fails("north", "join", "invite.toml"), 3, "this folder is a site already")
    assert_fails(fails("south", "node"), 3, "make one with `fedseal join INVITE`")
    assert_fails(fails("south", "join", invite, "--data", "typo.csv"), 2, "typo.csv does not exist")
    assert_fails(fails("north", "approve", 1), 3, "no run yet")
    assert_fails(fails("admin", "member", "fund", "admin", "nan"), 2, "no amount")
    busy = urlsplit(devnet.url).port
    assert_fails(fails("chain", "devnet", "--port", busy), 3, "is in use")
    assert_fails(fails("north", "serve", "--port", busy), 3, "is busy")
    assert_fails(fails("north", "node", "--metrics-port", busy), 3, "choose another with --metrics-port")
    (consortium.folder("other") / "federation.toml").write_text("confirmations = 2")
    assert_fails(fails("other", "deploy", "--rpc", devnet.url), 3, "confirmations would never come")
    assert_fails(fails("south", "deploy", "--rpc", f"http://127.0.0.1:{free_port()}"), 4, "doesn't answer")

    node = consortium.start("north", "node")
    node.wait_to_say("is not a member. Waiting for the admin to add this site's card.")
    assert_fails(fails("north", "node"), 6, "Another node is running on state. Stop it first.")
    assert node.code is None
    node.process.kill()
    node.finish()

    edit(invite, "chain_id = 31337", "chain_id = 5")
    assert_fails(fails("north", "node"), 4, "serves chain 31337, and the federation is on chain 5")
    edit(invite, "chain_id = 5", "chain_id = 31337")
    edit(invite, consortium.link.invite.federation, "0x" + "12" * 20)
    assert_fails(fails("north", "node"), 4, "There is no contract at 0x1212")


def test_another_chain_refuses_a_dev_key_and_pays_no_gas(devnet, consortium):
    with FlakyProxy(devnet.url, throttle=0, drop=0) as other:
        other.intercept = lambda call: (
            {"result": "besu/v25"} if call["method"] == "web3_clientVersion" else None
        )
        consortium.folder("careless", key=DEV_KEYS[3])
        outcome = consortium.fails("careless", "deploy", "--rpc", other.url)
        assert_fails(outcome, 5, "a development key that everybody knows")
        assert_fails(consortium.fails("admin", "deploy", "--rpc", other.url), 4, "Send funds to that address")

        consortium.deploy(devnet.url)
        consortium.join("careless")
        assert_fails(consortium.fails("careless", "node", "--rpc", other.url), 5, "a development key")


def test_a_node_waits_for_gas_for_data_and_for_a_seat(devnet, consortium):
    consortium.deploy(devnet.url)
    consortium.admit(*SITES, options=("--gas-funds", 0))
    consortium.write_run("admin", SITES[:3], ["north"])
    consortium.run("admin", "run", "start")

    assert_fails(consortium.fails("west", "approve", 1, "--yes"), 5, "is not on this run's roster")
    consortium.start("west", "node").wait_to_say("on its roster.")

    consortium.run("north", "approve", 1, "--yes")
    folder = consortium.folder("north")
    (folder / "patients.csv").rename(folder / "moved.csv")
    node = consortium.start("north", "node")
    node.wait_to_say("Could not prepare for the run:")
    edit(folder / "site.toml", "patients.csv", "moved.csv")
    node.wait_to_say("holds 0 ETH and needs")
    assert json.loads(consortium.run("north", "status", "--json"))["gas"] == {"site": "north", "rounds": 0}
    assert consortium.run("admin", "member", "fund", "north", "0.1").startswith("Sent 0.1 ETH to north")
    node.wait_to_say("Checked in")
    assert json.loads(consortium.run("north", "status", "--json"))["gas"]["rounds"] > 0


def test_a_full_disk_leaves_no_half_keystore(devnet, consortium):
    consortium.deploy(devnet.url)
    keystore = consortium.folder("north") / "keystore.json"
    keystore.unlink()
    join = "FEDSEAL_PASSWORD=secret fedseal join ../admin/invite.toml"
    # The limit is for the command alone, so its message goes through a pipe.
    job = consortium.shell.start(f"set -o pipefail; (ulimit -f 0; {join}) 2>&1 | cat", keystore.parent)
    assert_fails((job.finish(), job.output), 6, "Free some disk space")
    assert not keystore.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's files")
@pytest.mark.parametrize(("room", "place"), [(10_000, "temporary file"), (70_000, "state folder")])
def test_a_full_disk_stops_a_node_with_one_message_and_loses_nothing(devnet, consortium, room, place):
    consortium.deploy(devnet.url)
    consortium.admit(*SITES[:3])
    consortium.write_run("admin", SITES[:3], ["north"], rounds=1)
    consortium.run("admin", "run", "start")
    for name in SITES[:3]:
        consortium.run(name, "approve", 1, "--yes")
    full = consortium.start("east", "node")
    full.wait_to_say("Checked in")
    resource.prlimit(full.process.pid, resource.RLIMIT_FSIZE, (room, room))
    for name in SITES[:2]:
        consortium.start(name, "node")

    assert full.finish() == 6, full.output
    message = full.output.splitlines()[-1]
    assert place in message and "space" in message and "Traceback" not in message
    consortium.start("east", "node")
    wait_for(lambda: consortium.link.read().run().ending is not None, consortium.shell.transcript)
    assert len(consortium.link.ledger.run().rounds[1].summed) == 3
