"""Consent, steering and membership, through the commands and with real nodes."""

import json
import signal

from support.federations import SITES, wait_for

from fedseal.contracts.types import RATE_ONE, Ending, Outcome, Phase

ETHER = 10**18


def until(consortium, condition):
    wait_for(lambda: condition(consortium.link.read().run()), consortium.shell.transcript)
    return consortium.link.ledger.run()


def test_no_model_code_is_executed_before_approval(devnet, consortium):
    consortium.deploy(devnet.url)
    consortium.admit(*SITES[:3])
    consortium.write_run("admin", SITES[:3], ["north"])
    run_hash = consortium.run("admin", "run", "start").split("with hash ")[1][:64]
    executed = consortium.folder("north") / "executed"

    node = consortium.start("north", "node")
    node.wait_to_say("Run 1 awaits this site's consent: see `fedseal approve 1`.")
    assert consortium.fails("north", "approve", 1) == (
        3,
        f"Error: Nothing was approved. To consent from a script, add --hash {run_hash}",
    )
    assert "not the one given" in consortium.fails("north", "approve", 1, "--hash", "00" * 32)[1]
    code, message = consortium.fails("north", "export", "--out", "model")
    assert code == 5 and "has not approved" in message
    for command in ("check", "status", "audit"):
        consortium.start("north", command).finish()
    assert not executed.exists()
    assert not consortium.link.read().run().present_trainers

    consortium.run("north", "approve", 1, "--hash", run_hash)
    node.wait_to_say("Run 1 is waiting for south, east.")
    assert executed.exists()


def test_a_federation_lives_through_two_runs_and_two_admins(devnet, consortium):
    consortium.deploy(devnet.url)
    consortium.admit(*SITES, "regulator")
    link, run_in = consortium.link, consortium.run
    roster = 'required_sites = ["west"]\nauditors = ["regulator"]'
    consortium.write_run("admin", SITES, SITES[:3], roster, pool=10)
    run_in("admin", "run", "start")
    nodes = {name: consortium.start(name, "node", "--log-format", "json") for name in SITES}

    # Three would do, even once the wait for the full roster is over, but west is required.
    for name in SITES[:3]:
        run_in(name, "approve", 1, "--yes")
    link.rpc.request("evm_increaseTime", 3601)
    nodes["north"].wait_to_say("Run 1 is waiting for west.")
    assert not link.read().run().rounds
    run_in("west", "approve", 1, "--yes")
    until(consortium, lambda run: 2 in run.rounds)

    assert consortium.fails("north", "run", "pause") == (
        5,
        "Error: Only the admin (admin) may do this. Run it in the admin's folder.",
    )
    run_in("admin", "run", "pause")
    paused_after = until(consortium, lambda run: run.phase is Phase.WAITING).latest.number
    nodes["south"].wait_to_say("Run 1 is paused.")
    assert "needs the sites' consent" in consortium.fails("admin", "run", "set", "threshold=1")[1]
    assert consortium.fails("admin", "run", "set", "epochs=0")[0] == 3
    run_in("admin", "run", "set", "epochs=2", "learning_rate=0.5")

    # A required site that leaves holds the run up, and its node does not check in again.
    assert run_in("west", "leave", "--run", 1) == "Left run 1.\n"
    nodes["west"].wait_to_say("awaits this site's consent", times=2)
    waits = nodes["north"].output.count("Run 1 is waiting for west.")
    run_in("admin", "run", "resume")
    nodes["north"].wait_to_say("Run 1 is waiting for west.", times=waits + 1)
    assert link.read().run().latest.number == paused_after
    run_in("west", "approve", 1, "--yes")
    first = until(consortium, lambda run: paused_after + 2 in run.rounds)
    retuned = first.rounds[paused_after + 1]
    assert (retuned.epochs, retuned.learning_rate, retuned.outcome) == (2, RATE_ONE // 2, Outcome.UPDATED)

    run_in("admin", "run", "stop")
    assert link.read().run().ending is Ending.STOPPED
    assert "has ended" in consortium.fails("admin", "run", "resume")[1]

    # An auditor reads with no data and no node.
    run_in("regulator", "approve", 1, "--yes")
    assert (
        run_in("regulator", "export", "--round", 1, "--out", "model") == "Wrote round 1 of run 1 to model.\n"
    )

    claimed = 0
    for number, name in enumerate(("admin", *SITES)):
        recipient = f"0x{0xAAAA + number:040x}"
        amount = int(json.loads(run_in(name, "claim", "--to", recipient, "--json"))["claimed_wei"])
        assert link.rpc.balance(recipient) == amount > 0
        claimed += amount
    assert claimed == 10 * ETHER
    assert run_in("north", "claim") == "There is nothing to claim.\n"

    assert run_in("west", "leave") == "Left the federation.\n"
    assert "Hand the role on first" in consortium.fails("admin", "leave")[1]
    run_in("admin", "admin", "offer", "north")
    assert "was not offered" in consortium.fails("south", "admin", "accept")[1]
    run_in("north", "admin", "accept")
    assert "Only the admin (north)" in consortium.fails("admin", "member", "remove", "south")[1]
    run_in("north", "member", "remove", "admin")
    members = json.loads(run_in("south", "member", "list", "--json"))["members"]
    assert {each["name"]: each["admin"] for each in members} == {
        name: name == "north" for name in (*SITES[:3], "regulator")
    }

    # The new admin goes on from round 1, with another roster.
    consortium.write_run("north", SITES, SITES[:2], rounds=1)
    assert "No member is named 'west'" in consortium.fails("north", "run", "start", "--from", "1:1")[1]
    consortium.write_run("north", SITES[:3], SITES[:2], rounds=1)
    run_in("north", "run", "start", "--from", "1:1")
    for name in SITES[1:3]:
        assert "goes on from run 1, round 1" in run_in(name, "approve", 2, "--yes")
    second = until(consortium, lambda run: run.ending is not None)
    assert [(each.number, each.outcome) for each in second.rounds.values()] == [(1, Outcome.UPDATED)]
    assert "not on this run's roster" in consortium.fails("west", "export", "--out", "model")[1]

    for name, node in nodes.items():
        node.process.terminate()
        assert node.finish() == 0
        records = [json.loads(line) for line in node.output.splitlines()]
        assert {record["site"] for record in records} == {name}
        assert records[-1]["message"] == "Stopped"


def test_a_step_without_its_threshold_says_which_validators_it_waits_for(devnet, consortium):
    consortium.deploy(devnet.url)
    consortium.admit(*SITES)
    consortium.write_run("admin", SITES[:3], ["north", "west"], rounds=1)
    consortium.run("admin", "run", "start")
    nodes = {}
    for name in reversed(SITES):
        consortium.run(name, "approve", 1, "--yes")
        nodes[name] = consortium.start(name, "node")
        if name == "west":
            nodes[name].wait_to_say("Checked in")
            nodes[name].process.kill()
            assert nodes[name].finish() == -signal.SIGKILL

    until(consortium, lambda run: run.phase is Phase.CHECK and run.latest.checks)
    consortium.link.rpc.request("evm_increaseTime", 9)
    nodes["south"].wait_to_say("Run 1 is waiting for west.")
    consortium.start("west", "node")
    assert until(consortium, lambda run: run.ending is not None).latest.outcome is Outcome.UPDATED
