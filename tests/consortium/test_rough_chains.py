"""Whole runs on chains and RPCs that misbehave."""

import time

from support.federations import (
    as_admin,
    assert_each_round_was_played_once,
    follow,
    tiny_plan,
)
from support.flaky_proxy import FlakyProxy

from fedseal.contracts.types import Outcome, Phase, Verdict
from fedseal.node.chain.endpoint import Endpoint
from fedseal.node.chain.rpc import Rpc
from fedseal.node.config.federation import FederationConfig
from fedseal.node.devnet.anvil import Devnet
from fedseal.node.link import Link
from fedseal.node.roles.cast import cast
from fedseal.node.simulation.federation import launch


def on(url, confirmations=None):
    return FederationConfig(rpc=Endpoint(url=url), confirmations=confirmations)


def test_no_event_is_lost_or_doubled_behind_a_flaky_proxy(tmp_path, devnet):
    with (
        FlakyProxy(devnet.url, throttle=0, drop=0) as proxy,
        launch(tiny_plan(tmp_path, rounds=3), on(proxy.url)) as simulation,
    ):
        direct = Link(simulation.link.invite, Endpoint(url=devnet.url), patient=True)
        simulation.link = Link(direct.invite, Endpoint(url=proxy.url), patient=True)
        proxy.throttle = proxy.drop = 0.1
        follow(simulation, lambda run: 2 in run.rounds)
        simulation.processes.kill("north")
        direct.rpc.request("anvil_mine", 120)  # more than one request may ask for
        simulation.start_node("north")
        follow(simulation, lambda run: run.ending is not None and len(run.latest.scores) >= 3)
        simulation.processes.kill()

        assert_each_round_was_played_once(direct, 3)
        assert simulation.link.read() == direct.read()
        assert min(proxy.counts[fault] for fault in ("throttled", "dropped", "capped")) > 0


def test_a_run_survives_reorgs_of_two_blocks(tmp_path):
    with (
        Devnet(block_time=0.2) as chain,
        launch(tiny_plan(tmp_path, rounds=2), on(chain.url, 2)) as simulation,
    ):
        rpc, ledger, undone = simulation.link.rpc, simulation.link.ledger, {}

        def undo_each_kind_of_event_once(run):
            # With mining held, nothing can be confirmed between the look and the reorg.
            rpc.request("evm_setIntervalMining", 0)
            rpc.request("evm_mine")
            head = rpc.head()
            logs = rpc.logs(simulation.link.contracts.emitters, head - 1, head)
            if new := {log.topics[0]: log.transaction for log in logs if log.topics[0] not in undone}:
                rpc.request("anvil_reorg", 2, [])
                undone.update(new)
            time.sleep(0.1)
            return run.ending is not None

        follow(simulation, undo_each_kind_of_event_once)
        assert_each_round_was_played_once(simulation.link, 2)
        assert simulation.link.ledger is ledger
        steps = ("UpdateSubmitted", "TrainingClosed", "OpeningStarted", "KeySharePosted", "RoundEnded")
        assert {simulation.link.contracts.rounds.topic(step) for step in steps} <= undone.keys()


def test_after_a_deep_reorg_nodes_go_on_and_answer_no_second_challenge(tmp_path):
    with launch(tiny_plan(tmp_path, rounds=1000)) as simulation:
        link = simulation.link
        follow(simulation, lambda run: 1 in run.rounds)
        as_admin(simulation, link.contracts.set_paused(1, True))
        run = follow(simulation, lambda run: run.phase is Phase.WAITING and not run.absent)
        repeated = run.latest.number + 1
        as_admin(simulation, link.contracts.configure(1, run.settings._replace(rounds=repeated)))
        snapshot = link.rpc.request("evm_snapshot")
        as_admin(simulation, link.contracts.set_paused(1, False))
        first = follow(simulation, lambda run: run.ending is not None and len(run.latest.scores) == 4).latest

        assert link.rpc.request("evm_revert", snapshot)
        as_admin(simulation, link.contracts.configure(1, run.settings._replace(rounds=repeated + 1)))
        as_admin(simulation, link.contracts.set_paused(1, False))
        run = follow(simulation, lambda run: run.ending is not None and len(run.latest.scores) == 4)

    second = run.rounds[repeated]
    assert first.outcome is Outcome.UPDATED
    assert second.submitted == first.submitted and second.challenge != first.challenge
    assert [finding.verdict for finding in second.findings.values()] == [Verdict.MISSING] * 4
    assert (run.latest.number, run.latest.outcome) == (repeated + 1, Outcome.UPDATED)


def test_deadlines_follow_the_chain_when_a_host_clock_is_ten_minutes_off(tmp_path, devnet):
    def ahead(seat, run):
        real = time.time
        time.time = lambda: real() + 1200
        return cast(seat, run)

    def absent(seat, run):
        return cast(seat, run)[:1]

    # The validators' clocks are behind the chain's, or east's ahead of it, by twice the deadline.
    rpc = Rpc(Endpoint(url=devnet.url), patient=True)
    rpc.request("evm_increaseTime", 600)
    plan = tiny_plan(tmp_path, rounds=1, deadline=300, grace=4)
    with launch(plan, on(devnet.url), {"east": ahead, "west": absent}) as simulation:
        run = follow(simulation, lambda run: run.latest and len(run.latest.submitted) == 3)
        assert abs(run.latest.started_at - time.time() - 600) < 300
        assert run.phase is Phase.TRAIN
        rpc.request("evm_increaseTime", 301)
        ended = follow(simulation, lambda run: run.rounds[0].outcome is not None).rounds[0]
    assert (ended.outcome, run.trainer_names(ended.unanswered)) == (Outcome.UPDATED, ["west"])
