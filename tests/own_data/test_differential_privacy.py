"""One private run, in which a small site restarts and then runs out of budget."""

from contextlib import closing
from types import SimpleNamespace

import pytest
from support.models import LINEAR, THREE_CLASSES, blobs

from fedseal.contracts.errors import Refused
from fedseal.node.config.run import RunConfig
from fedseal.node.errors import NodeError
from fedseal.node.simulation.federation import launch
from fedseal.node.simulation.plan import make_plan
from fedseal.node.simulation.watch import ended_rounds
from fedseal.node.site.journal import Journal
from fedseal.trainer.privacy import epsilon_spent

ROUNDS, NOISE, DELTA = 5, 2.0, 1e-5
# The small site's 32 rows make one batch, so each of its rounds is one step on every row.
SMALL_ROUND = (NOISE, 1.0, 1)
BUDGET = epsilon_spent([SMALL_ROUND] * 3, DELTA) + 0.01


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    code = tmp_path_factory.mktemp("private") / "model.py"
    code.write_text(LINEAR)
    config = RunConfig.model_validate(
        {
            "schema": THREE_CLASSES,
            "model": {"code": code},
            "training": {"rounds": ROUNDS, "learning_rate": 0.2},
            "privacy": {"differential": {"epsilon": BUDGET, "noise_multiplier": NOISE, "delta": DELTA}},
        }
    )
    sites = {name: blobs(300, seed=seed) for seed, name in enumerate(("north", "south", "east"))}
    with launch(make_plan(config, sites | {"small": blobs(39)})) as simulation:
        for ended, _ in ended_rounds(simulation):
            if ended.number == 1:
                simulation.processes.kill("small")
                simulation.start_node("small")
        spending = {}
        for name in simulation.plan.sites:
            with closing(Journal(simulation.state_folder(name))) as journal:
                spending[name] = journal.spending(simulation.run.hash)
        yield SimpleNamespace(simulation=simulation, run=simulation.run, spending=spending)


def test_a_restarted_site_remembers_its_spending_and_stops_at_its_budget(private):
    assert private.spending["small"] == [SMALL_ROUND] * 3
    rounds, small = private.run.rounds, 3
    # A kill during training wastes that round's booking, and never the other way round.
    assert sum(small in each.submitted for each in rounds.values()) in (2, 3)
    assert small in rounds[4].declined and small in rounds[5].declined


def test_the_others_go_on_within_their_budgets(private):
    assert all(each.model for each in private.run.rounds.values())
    for name in ("north", "south", "east"):
        assert len(private.spending[name]) == ROUNDS
        assert epsilon_spent(private.spending[name], DELTA) <= BUDGET


def test_the_chain_holds_no_statistics_and_no_scores(private):
    assert list(private.run.rounds) == [1, 2, 3, 4, 5]
    assert not any(each.scores for each in private.run.rounds.values())


def test_no_explanation_can_be_asked_for(private):
    with pytest.raises((Refused, NodeError), match=r"budget|privacy"):
        private.simulation.asker(ROUNDS).importance()
    assert not private.simulation.link.read().run().jobs
