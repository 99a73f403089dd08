"""A tiny simulated federation for tests of the node, and ways to wait for it."""

import time
from collections import Counter

from support.models import LINEAR, THREE_CLASSES, blobs

from fedseal.contracts import events
from fedseal.contracts.types import Outcome
from fedseal.node.config.run import RunConfig
from fedseal.node.link import Link, transact
from fedseal.node.simulation.plan import make_plan

SITES = ("north", "south", "east", "west")
PATIENCE_SECONDS = 300
# So long that no honest site misses it, however loaded the machine is.
NEVER = 3600


def tiny_plan(folder, rounds, deadline=NEVER, grace=NEVER, **roster):
    """All four train, and all but west validate."""
    (folder / "model.py").write_text(LINEAR)
    config = {
        "schema": THREE_CLASSES,
        "model": {"code": folder / "model.py"},
        "roster": {"validators": SITES[:3], **roster},
        "deadlines": {"train": deadline, "grace": grace},
        "rewards": {"pool": 12},
    }
    sites = {name: blobs(60, seed=seed) for seed, name in enumerate(SITES)}
    return make_plan(RunConfig.model_validate(config), sites, rounds=rounds)


def wait_for(condition, describe=lambda: ""):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"It never came true. {describe()}"
        time.sleep(0.05)
    return result


def follow(simulation, condition=lambda run: run.ending is not None):
    """Waits until the run meets the condition. No node may fail meanwhile."""

    def is_met():
        assert all(code < 0 for code in simulation.processes.exit_codes().values())
        return condition(simulation.link.read().run())

    wait_for(is_met, lambda: repr(simulation.run.latest))
    return simulation.run


def as_admin(simulation, transaction):
    transact(simulation.link.sender(simulation.admin.private_key), [transaction])


def assert_each_round_was_played_once(link, rounds):
    """Read from the events themselves, since a ledger would hide a repeat."""
    fresh = Link(link.invite, link.endpoint, patient=True)
    happened = [event for event, _ in fresh.refresh()]
    run, numbers = fresh.ledger.run(), range(rounds + 1)  # round 0 sums statistics, and pays nothing
    submissions = Counter(
        (each.round, each.trainer) for each in happened if isinstance(each, events.UpdateSubmitted)
    )
    rewards = Counter(
        (each.round, each.account, each.role) for each in happened if isinstance(each, events.Earned)
    )
    assert submissions == {(number, trainer): 1 for number in numbers for trainer in range(4)}
    assert list(rewards.values()) == [1] * rounds * (4 + 3)
    assert [(each.outcome, len(each.summed)) for each in run.rounds.values()] == [(Outcome.UPDATED, 4)] * len(
        numbers
    )
    votes = {(each.round, each.model) for each in happened if isinstance(each, events.VoteCast)}
    assert votes == {(number, run.rounds[number].model) for number in numbers}
