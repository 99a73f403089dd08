"""Small federations whose updates are known in advance, so that numpy can say what each round must give."""

import math
import time
from contextlib import contextmanager
from functools import partial

import numpy as np

from fedseal.contracts.types import Phase
from fedseal.node.config.run import RunConfig
from fedseal.node.roles.cast import cast
from fedseal.node.roles.trainer import Trainer
from fedseal.node.simulation.faults import CRASHED
from fedseal.node.simulation.federation import launch
from fedseal.node.simulation.plan import make_plan
from fedseal.trainer.data.records import Records

FEATURES, HIDDEN = 32, 100
MODEL = f"""
from torch import nn


def build_model(schema):
    return nn.Sequential(nn.Linear({FEATURES}, {HIDDEN}), nn.ReLU(), nn.Linear({HIDDEN}, 2))
"""
WEIGHTS = (FEATURES + 1) * HIDDEN + (HIDDEN + 1) * 2
# No honest site ever races a deadline. A test that needs one to pass moves the chain's clock.
AMPLE_SECONDS = 3600
PATIENCE_SECONDS = 300


def records(count, seed):
    labels = np.arange(count) % 2
    rows = np.random.default_rng(seed).standard_normal((count, FEATURES)) + (2 * labels[:, None] - 1)
    return Records(rows.astype(np.float32), labels)


def known_update(position, number):
    return np.random.default_rng([position, number]).standard_normal(WEIGHTS).astype(np.float32) / 1000


class KnownTrainer(Trainer):
    def update(self, current):
        return known_update(self.position, current.number)


def playing(**roles):
    return partial(cast, **{"trainer": KnownTrainer} | roles)


@contextmanager
def federation(folder, sites, castings=None, validators=3, faults=(), **tables):
    """The first sites validate, and each has more rows than the one before."""
    (folder / "model.py").write_text(MODEL)
    tables["training"] = {"holdout": 0.0} | tables.get("training", {})
    tables["deadlines"] = {"train": AMPLE_SECONDS, "grace": AMPLE_SECONDS} | tables.get("deadlines", {})
    schema = {"kind": "array", "shape": [FEATURES], "classes": ["no", "yes"]}
    config = RunConfig.model_validate({"schema": schema, "model": {"code": folder / "model.py"}} | tables)
    data = {name: records(40 + 7 * position, position) for position, name in enumerate(sites)}
    with launch(
        make_plan(config, data, validators=validators, faults=faults, seed=0), None, castings
    ) as made:
        yield made


def known(sites, **castings):
    return dict.fromkeys(sites, playing()) | castings


def wait_for(simulation, condition):
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not condition(run := simulation.link.read().run()):
        ended = simulation.processes.exit_codes()
        assert all(code < 0 or code == CRASHED for code in ended.values()), f"a node failed: {ended}"
        assert time.monotonic() < give_up, f"the run is stuck at {run.latest}"
        time.sleep(0.05)
    return run


def wait_for_end(simulation):
    return wait_for(simulation, lambda run: run.phase is Phase.ENDED)


def move_clock_to(simulation, timestamp):
    simulation.link.rpc.request("evm_mine", timestamp)


def position(run, name):
    return [run.members[account].name for account in run.roster.trainers].index(name)


def verdicts(run, number):
    findings = run.rounds[number].findings
    return {run.trainer_names([trainer])[0]: finding.verdict.label for trainer, finding in findings.items()}


def numpy_mean(run, number, names):
    """The sample-weighted mean of the sites' known updates, each rounded to the round's grid."""
    step = 2.0 ** (math.ceil(math.log2(run.rounds[number].norm_bound)) - 24)
    samples = {position(run, name): run.roster.samples[position(run, name)] for name in names}
    largest = max(run.roster.samples)
    steps = sum(
        np.rint(known_update(trainer, number).astype(np.float64) * (count / largest) / step)
        for trainer, count in samples.items()
    )
    return (steps * step / (sum(samples.values()) / largest) + 0.0).astype(np.float32)


def assert_model_is_mean_of(simulation, number, names):
    run, state = simulation.run, simulation.opened.state
    ended = run.rounds[number]
    assert run.trainer_names(ended.summed) == list(names)
    expected = state(ended.base_model).weights + numpy_mean(run, number, names)
    assert state(ended.model).weights.tobytes() == expected.tobytes()
