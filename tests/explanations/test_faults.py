"""Sites and validators that crash, stall or misbehave during a job."""

import numpy as np
import pytest
from support.explaining import SKEWED, patients, study, with_base

from fedseal.contracts.types import Failure, Phase, Request, Stage
from fedseal.explainer.fixed_point import STEP
from fedseal.node.errors import NodeError
from fedseal.node.link import transact

ROWS = patients(3, seed=99)


@pytest.fixture(scope="module")
def federation(tmp_path_factory):
    with study(tmp_path_factory.mktemp("faults"), SKEWED, rounds=4, method="exact") as running:
        running.train()
        yield running


def assert_pooled(federation, result, number, absent=()):
    present = [name for name in SKEWED if name not in absent]
    assert (result.sites, result.absent) == (present, list(absent))
    assert np.abs(with_base(result) - federation.reference(ROWS, present, number)).max() < STEP


def test_a_first_job_leaves_out_a_crashed_site_and_a_wrong_length_by_name(federation):
    processes, dogwood, elm = (
        federation.simulation.processes,
        federation.cues["dogwood"],
        federation.cues["elm"],
    )
    skip = federation.pass_deadline_without("dogwood", "elm")

    def meanwhile(job):
        if "explainer-waiting" in dogwood and "refused" in elm:
            processes.kill("dogwood")
            skip(job)

    dogwood.give("explainer-held")
    elm.give("short")
    assert_pooled(federation, federation.explain(ROWS, 1, meanwhile=meanwhile), 1, ["dogwood", "elm"])
    assert elm.path("reason").read_text() == "WrongSize"

    # Both are back, and stay out: a sum with them, less the sum without, would be theirs.
    dogwood.take("explainer-held")
    elm.take("short")
    federation.simulation.start_node("dogwood")
    assert_pooled(federation, federation.explain(ROWS, 1), 1, ["dogwood", "elm"])


def test_a_later_job_that_lacks_a_contributor_names_it_and_opens_nothing(federation):
    assert_pooled(federation, federation.explain(ROWS, 2), 2)
    federation.simulation.processes.kill("elm")
    with pytest.raises(NodeError, match="lacks elm"):
        federation.explain(ROWS, 2, meanwhile=federation.pass_deadline_without("elm"))
    failed = federation.last_job

    federation.simulation.start_node("elm")
    assert_pooled(federation, federation.explain(ROWS, 2), 2)
    assert (failed.failure, failed.mean, failed.mask_shares) == (Failure.CONTRIBUTORS_DIFFER, None, {})


def test_one_silent_validator_is_not_needed(federation):
    ash = federation.cues["ash"]
    ash.give("unmasker-held")
    try:
        assert_pooled(federation, federation.explain(ROWS, 3), 3)
    finally:
        ash.take("unmasker-held")
    assert "ash" not in federation.run.validator_names(federation.last_job.mask_shares)


def test_a_passing_outage_makes_nobody_give_the_job_up(federation):
    outages = [(cues, "explainer-outage") for cues in federation.cues.values()]
    outages += [(federation.cues[name], "unmasker-outage") for name in ("ash", "birch", "cedar")]
    for cues, outage in outages:
        cues.give(outage)
    assert_pooled(federation, federation.explain(ROWS, 3), 3)
    assert sum(cues.take(outage) for cues, outage in outages) <= 1  # one validator may have been too late


def test_validators_that_restart_between_their_promise_and_their_share_finish_the_job(federation):
    waiting = {name: federation.cues[name] for name in ("ash", "birch", "cedar")}
    for cues in waiting.values():
        cues.take("unmasker-waiting")
        cues.give("unmasker-held")

    def meanwhile(job):
        if waiting and all("unmasker-waiting" in cues for cues in waiting.values()):
            federation.simulation.processes.kill(*waiting)
            while waiting:
                name, cues = waiting.popitem()
                cues.take("unmasker-held")
                federation.simulation.start_node(name)

    assert_pooled(federation, federation.explain(ROWS, 4, meanwhile=meanwhile), 4)
    assert not waiting


def test_a_job_that_no_site_can_do_keeps_nobody_from_the_next(federation):
    link, admin = federation.link, federation.simulation.admin
    unpublished = Request(3, 1, 5, b"\x01" * 32, 1, (0,))
    transact(link.sender(admin.private_key), [link.contracts.request_job(federation.run.id, unpublished)])
    stuck = link.read().run().jobs[len(federation.run.jobs)]
    assert_pooled(federation, federation.explain(ROWS, 3), 3)
    assert stuck.stage is Stage.COLLECT

    federation.pass_deadline(stuck)
    assert federation.asker(3)._wait_for(unpublished, set()).stage is Stage.FAILED


def test_a_job_runs_beside_the_rounds_without_holding_one_up(tmp_path):
    with study(tmp_path, SKEWED, rounds=3, method="exact") as federation:
        ash = federation.cues["ash"]
        ash.give("gate")
        ash.give("explainer-held")
        federation.train(until=1)
        assert 3 not in federation.run.rounds

        def meanwhile(job):
            if "explainer-waiting" in ash:
                ash.take("gate")
            if federation.run.phase is Phase.ENDED:
                ash.take("explainer-held")

        assert_pooled(federation, federation.explain(ROWS, 1, meanwhile=meanwhile), 1)
        assert [len(federation.run.rounds[number].summed) for number in (2, 3)] == [len(SKEWED)] * 2
