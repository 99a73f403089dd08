"""Every kind of `--fault` in one run, with real training and a reference set."""

import numpy as np
import pytest
from support import rounds

from fedseal.contracts.types import SCORE_ONE
from fedseal.node.errors import ConfigError
from fedseal.node.simulation.faults import CRASHED, KINDS, Fault, parse_fault

HONEST = list("abcdef")
FAULTS = {kind: "scale:1000" if kind == "scale" else kind for kind in KINDS} | {"late": "garbage@2"}
ABSENT = ["crash", "slow"]


@pytest.fixture(scope="module")
def simulation(tmp_path_factory):
    folder, reference = tmp_path_factory.mktemp("run"), rounds.records(50, seed=99)
    np.savez(folder / "reference.npz", x=reference.values, y=reference.labels)
    with rounds.federation(
        folder,
        [*HONEST, *FAULTS],
        faults=[f"{name}={fault}" for name, fault in FAULTS.items()],
        training={"rounds": 2},
        validation={"reference": folder / "reference.npz"},
    ) as simulation:
        for number in (1, 2):
            run = rounds.wait_for(simulation, lambda run, number=number: only_absentees_are_left(run, number))
            rounds.move_clock_to(simulation, run.latest.deadline + 1)
        rounds.wait_for_end(simulation)
        yield simulation


def only_absentees_are_left(run, number):
    return number in run.rounds and set(run.trainer_names(run.rounds[number].unanswered)) <= set(ABSENT)


def test_honest_trainers_are_accepted_and_each_faulty_one_is_refused(simulation):
    refused = {"scale": "oversized", "garbage": "missing"}
    refused |= dict.fromkeys(["sign-flip", "label-flip"], "misdirected")
    for number, late in [(1, "accepted"), (2, "missing")]:
        expected = dict.fromkeys(HONEST, "accepted") | refused | {"late": late}
        assert rounds.verdicts(simulation.run, number).items() >= expected.items()


def test_directions_read_as_each_fault_should(simulation):
    run = simulation.run
    findings = {run.trainer_names([each])[0]: finding for each, finding in run.rounds[1].findings.items()}
    cosines = {name: finding.score / SCORE_ONE for name, finding in findings.items()}
    assert all(cosines[name] > 0.4 for name in HONEST)
    assert cosines["sign-flip"] < -0.4 and cosines["label-flip"] < -0.4
    # On a model this small, chance alone can pass for a weak signal. So these two have no certain verdict.
    assert abs(cosines["noise"]) < 0.15 and abs(cosines["free-ride"]) < 0.15
    assert findings["free-ride"].norm < findings["noise"].norm / 1000


def test_crash_and_slow_miss_the_deadline_and_only_crash_ends_its_node(simulation):
    run = simulation.run
    assert [run.trainer_names(each.unanswered) for each in run.rounds.values()] == [ABSENT, ABSENT]
    rounds.wait_for(simulation, lambda _: simulation.processes.exit_codes())
    assert simulation.processes.exit_codes() == {"crash": CRASHED}


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("site=scale:-2.5", Fault("scale", -2.5)),
        (" site = Sign-Flip ", Fault("sign-flip")),
        ("site=scale:1e3@10", Fault("scale", 1000, first_round=10)),
    ],
)
def test_a_fault_is_read_as_people_type_it(text, fault):
    assert parse_fault(text) == ("site", fault)


@pytest.mark.parametrize(
    "text",
    ["noise", "=noise", "a=", "a=evil", "a=scale", "a=noise:2", "a=scale:nan", "a=noise@0", "a=noise@x"],
)
def test_an_unreadable_fault_gets_the_list_of_kinds(text):
    with pytest.raises(ConfigError, match=r"scale:X .* free-ride, crash, slow"):
        parse_fault(text)
