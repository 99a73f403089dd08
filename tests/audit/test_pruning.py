"""The pruning rule, on the ledger of two real runs."""

from copy import deepcopy

from fedseal.contracts.types import Phase, Stage
from fedseal.node.payloads.pruning import plan_pruning


def test_the_latest_rounds_stay(played):
    ledger = played.simulation.link.ledger
    plans = [plan_pruning(ledger, ledger.runs[1], keep).rounds for keep in (0, 4, 10)]
    assert plans == [[0, 1, 2, 3, 4, 5], [0, 1], []]


def test_nothing_live_or_lasting_goes_whoever_names_it(played):
    ledger = deepcopy(played.simulation.link.ledger)
    run, other = ledger.runs[1], ledger.runs[2]
    run.rounds[5].phase, run.jobs[2].stage = Phase.OPEN, Stage.UNMASK
    needed = [
        run.terms.manifest,
        run.terms.initial_model,
        run.rounds[0].model,
        run.jobs[1].request.instances,
        *run.rounds[5].submitted.values(),
        *run.rounds[5].key_shares.values(),
        *run.jobs[2].masks.values(),
        other.terms.manifest,
        other.rounds[0].submitted[0],
    ]
    run.rounds[3].key_shares = dict(enumerate(needed))
    doomed = set(plan_pruning(ledger, run, keep=0).digests)
    assert doomed.isdisjoint(needed)
    assert doomed >= {*run.rounds[4].submitted.values(), *run.jobs[1].masks.values()}
