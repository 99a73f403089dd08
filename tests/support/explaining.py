"""A small federation whose explaining roles a test steers through files, and SHAP by its definition."""

import itertools
import math
import time
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch

from fedseal.contracts.types import Stage
from fedseal.node.config.run import RunConfig
from fedseal.node.errors import ChainError
from fedseal.node.explaining.explain import explain_federated, importance_federated
from fedseal.node.roles.cast import cast
from fedseal.node.roles.explainer import Explainer
from fedseal.node.roles.trainer import Trainer
from fedseal.node.roles.unmasker import Unmasker
from fedseal.node.runs.jobs import Asker
from fedseal.node.simulation.federation import launch
from fedseal.node.simulation.plan import make_plan
from fedseal.node.simulation.watch import ended_rounds
from fedseal.trainer.data.records import Records, concatenate
from fedseal.trainer.data.schema import CategoryColumn, LabelColumn, NumberColumn, TableSchema, TargetColumn
from fedseal.trainer.learner import Learner

FEATURES = [
    NumberColumn(name="age", kind="number", range=(0, 100)),
    NumberColumn(name="dose", kind="number", range=(-10, 10)),
    CategoryColumn(name="ward", kind="category", categories=["east", "west", "north"]),
    NumberColumn(name="pulse", kind="number", range=(0, 200)),
]
OUTCOME = TableSchema(
    kind="table", columns=[*FEATURES, LabelColumn(name="y", kind="label", classes=["well", "ill"])]
)
COST = TableSchema(
    kind="table", columns=[*FEATURES, TargetColumn(name="cost", kind="target", range=(0, 10**6))]
)
MODEL = """
from torch import nn

def build_model(schema):
    return nn.Sequential(nn.Linear(schema.input_shape[0], 8), nn.Tanh(), nn.Linear(8, schema.outputs))
"""
# The first three sites also validate.
EVEN = dict.fromkeys(["ash", "birch", "cedar", "dogwood"], (80, 0))
SKEWED = {"ash": (200, 0.5), "birch": (90, 0), "cedar": (60, -0.5), "dogwood": (12, -2), "elm": (7, -2)}
TIMEOUT = 300


def patients(rows, seed, shift=0, schema=OUTCOME):
    rng = np.random.default_rng(seed)
    age, dose, pulse = rng.normal(shift, 1, (3, rows))
    ward = rng.integers(3, size=rows)
    risk = age + dose * (ward == 1) - 0.5 * pulse
    cells = np.column_stack([50 + 10 * age, dose, ward, 80 + 10 * pulse]).astype(np.float32)
    return Records(
        cells, (risk > 0).astype(np.int64) if schema.classes else np.float32(400_000 + 60_000 * risk)
    )


def shap_by_definition(function, rows, background):
    """The base as (outputs,), and the values as (rows, features, outputs)."""
    count = rows.shape[1]
    values = np.zeros((len(rows), count, function(rows).shape[1]))
    for (index, row), coalition in itertools.product(
        enumerate(rows), itertools.product([0, 1], repeat=count)
    ):
        worth, size = function(np.where(coalition, row, background)).mean(axis=0), sum(coalition)
        for feature, inside in enumerate(coalition):
            values[index, feature] += (2 * inside - 1) * worth / (count * math.comb(count - 1, size - inside))
    return function(background).mean(axis=0), values


class Cues:
    """Files through which a test steers one site's roles, which run in another process."""

    def __init__(self, folder, name):
        self.path = lambda cue: folder / f"{name}.{cue}"

    def __contains__(self, cue):
        return self.path(cue).exists()

    def give(self, cue):
        self.path(cue).touch()

    def take(self, cue):
        found = cue in self
        self.path(cue).unlink(missing_ok=True)
        return found

    def obey(self, role):
        if self.take(f"{role}-outage"):
            raise ChainError("The RPC is out for a moment.")
        while f"{role}-held" in self:
            self.give(f"{role}-waiting")
            time.sleep(0.05)


class SteeredExplainer(Explainer):
    def vectors(self, run, job):
        self.cues.obey("explainer")
        values, unrounded = super().vectors(run, job)
        if "own.npy" in self.cues:
            values = unrounded = np.load(self.cues.path("own.npy"))
        np.save(self.cues.path(f"job-{job.id}.npy"), values)
        return values, unrounded

    def _post(self, job, values, *rest):
        if "short" not in self.cues:
            return super()._post(job, values, *rest)
        try:
            self.seat.send(self.seat.calls.post_vectors(job.id, [0] * (values.size - 1), bytes(32)))
        except Exception as refusal:
            self.cues.path("reason").write_text(refusal.name)
            self.cues.give("refused")
            raise


class SteeredUnmasker(Unmasker):
    def mask_share(self, run, job):
        share = super().mask_share(run, job)
        self.cues.obey("unmasker")
        return share


class GatedTrainer(Trainer):
    def duty(self, run, now):
        return None if "gate" in self.cues and 2 in run.rounds else super().duty(run, now)


def steered(cues, seat, run):
    roles = cast(seat, run)
    for role in roles:
        kinds = {Explainer: SteeredExplainer, Unmasker: SteeredUnmasker, Trainer: GatedTrainer}
        if type(role) in kinds:
            role.__class__, role.cues = kinds[type(role)], cues
    return roles


class WatchedAsker(Asker):
    """Calls `meanwhile(job)` while its job is open."""

    def _jobs(self):
        jobs = super()._jobs()
        assert time.monotonic() < self.give_up_at, jobs
        for job in jobs.values():
            if job.is_open:
                self.meanwhile(job)
        return jobs


class Study:
    def __init__(self, simulation, cues):
        self.simulation, self.cues, self.link = simulation, cues, simulation.link
        self.schema, self.sites = simulation.opened.spec.data_schema, simulation.plan.sites

    @property
    def run(self):
        return self.link.ledger.run()

    @property
    def last_job(self):
        return self.run.jobs[len(self.run.jobs)]

    def train(self, until=None):
        for ended, _ in ended_rounds(self.simulation):
            if ended.number == until:
                return

    def predictor(self, number=1):
        opened = self.simulation.opened
        return Learner(opened.blueprint).predictor(opened.state(self.run.rounds[number].model))

    def asker(self, number=1, meanwhile=lambda job: None):
        asker = self.simulation.asker(number)
        asker.__class__, asker.meanwhile, asker.give_up_at = (
            WatchedAsker,
            meanwhile,
            time.monotonic() + TIMEOUT,
        )
        return asker

    def explain(self, records, number=1, **options):
        return explain_federated(self.asker(number, **options), self.predictor(number), self.schema, records)

    def importance(self, number=1):
        return importance_federated(self.asker(number), self.predictor(number), self.schema)

    def reference(self, records, names=None, number=1):
        """The predictor's own output, explained against these sites' pooled rows, with the base first."""
        predictor = self.predictor(number).double()

        @torch.no_grad()
        def function(rows):
            outputs = predictor(torch.tensor(rows, dtype=torch.float64))
            return (outputs.softmax(dim=1) if self.schema.classes else outputs).numpy()

        pooled = concatenate([self.sites[name] for name in names or self.sites])
        base, values = shap_by_definition(function, records.raw(), pooled.raw())
        classes = function(records.raw()).argmax(axis=1)
        return np.column_stack([base[classes], values[np.arange(len(classes)), :, classes]])

    def plain_vectors(self, name, job):
        return np.load(self.cues[name].path(f"job-{job.id}.npy"))

    def pass_deadline(self, job):
        if self.link.follower.now() < job.deadline - 60:
            self.link.rpc.request("evm_setNextBlockTimestamp", job.deadline + 1)
            self.link.rpc.request("evm_mine")

    def pass_deadline_without(self, *names):
        """A `meanwhile` that skips to the end of the collection once all other sites have posted."""

        def meanwhile(job):
            if (
                job.stage is Stage.COLLECT
                and set(self.run.trainer_names(job.masks)) == self.sites.keys() - names
            ):
                self.pass_deadline(job)

        return meanwhile


@contextmanager
def study(folder, sizes, schema=OUTCOME, rounds=1, federation=None, **explanations):
    (folder / "model.py").write_text(MODEL)
    config = RunConfig.model_validate(
        {
            "schema": schema,
            "model": {"code": folder / "model.py"},
            "training": {"rounds": rounds, "epochs": 5, "learning_rate": 0.05},
            "deadlines": {"train": 3600, "grace": 3},
            "explanations": explanations,
        }
    )
    sites = {
        name: patients(rows, seed, shift, schema) for seed, (name, (rows, shift)) in enumerate(sizes.items())
    }
    cues = {name: Cues(folder, name) for name in sites}
    castings = {name: partial(steered, cues[name]) for name in sites}
    with launch(make_plan(config, sites, seed=0), federation, castings) as simulation:
        yield Study(simulation, cues)


def with_base(result):
    return np.column_stack([result.base, result.values])
