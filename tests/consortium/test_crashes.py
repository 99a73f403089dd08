"""SIGKILL at every step of a round, each time followed by a restart; and a disk that is lost."""

import hashlib
import os
import shutil
import signal
import threading
from collections import defaultdict
from contextlib import closing
from dataclasses import replace

import pytest
from support.federations import assert_each_round_was_played_once, follow, tiny_plan, wait_for

from fedseal.contracts.abi import artifact
from fedseal.node.chain.endpoint import Endpoint
from fedseal.node.config.federation import FederationConfig
from fedseal.node.config.run import Privacy
from fedseal.node.devnet.anvil import Devnet
from fedseal.node.roles.cast import cast
from fedseal.node.simulation.federation import launch
from fedseal.node.site.journal import Journal
from fedseal.trainer.privacy import require_opacus

ROUNDS = 2
TRAINERS_CALLS = ("checkIn", "submit")
VALIDATORS_CALLS = ("checkIn", "submit", "closeTraining", "post", "judge", "postKeyShare", "vote")
MOMENTS = ("before the send", "before the receipt")
DEATHS = {
    *(("trainer", call, moment) for call in TRAINERS_CALLS for moment in MOMENTS),
    *(("validator", call, moment) for call in VALIDATORS_CALLS for moment in MOMENTS),
    ("trainer", "submit", "after the payload"),
    ("validator", "postKeyShare", "after the payload"),
}
ANSWERS = ("submit", "post", "postKeyShare", "vote")
CALLS = {
    function.selector: name
    for contract in ("Rounds", "Checks")
    for name, function in artifact(contract).functions.items()
}


def mortal(folder, role):
    """A casting under which the first node to reach each of `DEATHS` dies there. It records each send."""

    def die_once(call, moment):
        if (role, call, moment) in DEATHS:
            try:
                (folder / f"died,{role},{call},{moment}").touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)

    def casting(seat, run):
        send, sender, sending = seat.send, seat._sender, threading.local()
        submit, wait = sender._submit, sender._wait

        def send_mortally(*transactions):
            data = transactions[-1].data
            sending.call, sending.last = CALLS[data[:4]], data
            sending.has_payload = len(transactions) > 1
            number, content = int.from_bytes(data[36:68]), hashlib.sha256(data).hexdigest()
            (folder / f"sent,{seat.site.identity.account},{sending.call},{number},{content}").touch()
            die_once(sending.call, "before the send")
            send(*transactions)

        def submit_mortally(transaction, standing):
            if sending.has_payload and transaction.data == sending.last:
                die_once(sending.call, "after the payload")
            return submit(transaction, standing)

        def wait_mortally(*arguments):
            die_once(sending.call, "before the receipt")
            return wait(*arguments)

        seat.send, sender._submit, sender._wait = send_mortally, submit_mortally, wait_mortally
        return cast(seat, run)

    return casting


def records(folder, kind):
    return [tuple(path.name.split(",")[1:]) for path in folder.glob(f"{kind},*")]


# With confirmations, a node is back before the chain shows what it sent, and so sends it again.
@pytest.mark.parametrize(("block_time", "confirmations"), [(None, 0), (0.2, 2)], ids=["instant", "interval"])
def test_nodes_killed_at_every_step_play_each_round_once(tmp_path, block_time, confirmations):
    plan = tiny_plan(tmp_path, ROUNDS, threshold=3)  # so that no step can pass a dead node by
    castings = {name: mortal(tmp_path, "trainer" if name == "west" else "validator") for name in plan.sites}
    with Devnet(block_time=block_time) as chain:
        federation = FederationConfig(rpc=Endpoint(url=chain.url), confirmations=confirmations)
        with launch(plan, federation, castings) as simulation:

            def revive_until_the_end():
                for name, code in simulation.processes.exit_codes().items():
                    assert code == -signal.SIGKILL
                    simulation.start_node(name)
                return simulation.link.read().run().ending is not None

            wait_for(revive_until_the_end, lambda: repr(simulation.run.latest))
            assert_each_round_was_played_once(simulation.link, ROUNDS)
            assert all(len(each.votes) == 3 for each in simulation.run.rounds.values())

    assert set(records(tmp_path, "died")) == DEATHS
    answers = defaultdict(set)
    for account, call, number, content in records(tmp_path, "sent"):
        if call in ANSWERS:
            answers[account, call, number].add(content)
    assert [len(contents) for contents in answers.values()] == [1] * (1 + ROUNDS) * (4 + 3 * 3)


def test_a_site_that_lost_its_journal_does_not_spend_its_privacy_twice(tmp_path):
    require_opacus()  # once, for all nodes
    plan = tiny_plan(tmp_path, rounds=1000)
    privacy = Privacy.model_validate({"differential": {"epsilon": 100, "noise_multiplier": 10}})
    with launch(replace(plan, config=plan.config.model_copy(update={"privacy": privacy}))) as simulation:
        run, west = follow(simulation, lambda run: 2 in run.rounds), 3
        simulation.processes.kill("west")
        shutil.rmtree(simulation.state_folder("west"))
        with closing(Journal(simulation.state_folder("west"))) as journal:
            journal.approve(run.hash)
        simulation.start_node("west")
        follow(simulation, lambda run: any(west in each.declined for each in run.rounds.values()))
        with closing(Journal(simulation.state_folder("west"))) as journal:
            assert journal.spending(run.hash) == []
