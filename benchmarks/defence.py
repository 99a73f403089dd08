"""What validation does against faulty trainers, measured through a real chain.

    python benchmarks/defence.py MNIST_FOLDER [CASE_PATTERN ...]

Results go to benchmarks/results/defence.json, and a case that is already there is not run again.
`python -m benchmarks.defence_page` then rewrites the tables of docs/defence.md.
"""

import argparse
import json
import os
import tempfile
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fedseal.node.config.run import RunConfig
from fedseal.node.ledger.state import Run
from fedseal.node.roles.trainer import training_seed
from fedseal.node.simulation.faults import distorted, with_flipped_labels
from fedseal.node.simulation.federation import launch
from fedseal.node.simulation.plan import Plan, make_plan
from fedseal.node.simulation.watch import ended_rounds
from fedseal.trainer.data.load import load
from fedseal.trainer.data.records import Records
from fedseal.trainer.data.schema import ImageSchema
from fedseal.trainer.data.split import partition
from fedseal.trainer.defaults import MNIST_CNN, MNIST_TRAINING
from fedseal.trainer.learner import Learner, create
from fedseal.trainer.state import advance

RESULTS = Path(__file__).with_name("results") / "defence.json"
SEED, ROUNDS, IMAGES, REFERENCE_IMAGES = 0, 25, 6000, 200
SITES = [f"trainer-{number}" for number in range(1, 11)]
FAULTY = SITES[-3:]
FAULTS = ("scale:20", "noise", "sign-flip", "label-flip", "free-ride")
WITHOUT, HONEST = "without", "honest"
SCHEMA = ImageSchema(kind="image", channels=1, height=28, width=28, classes=list("0123456789"))
SEQUENTIAL = "from torch import nn\n\n\ndef build_model(schema):\n    return nn.Sequential({})\n"
MODELS = {
    "mlp": SEQUENTIAL.format("nn.Flatten(), nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 10)"),
    "cnn": MNIST_CNN,
    "400": SEQUENTIAL.format("nn.AdaptiveAvgPool2d((5, 8)), nn.Flatten(), nn.Linear(40, 10, bias=False)"),
}


@dataclass(frozen=True)
class Case:
    """The last three sites have the `fault`, or are honest, or the run is without them."""

    model: str
    split: str
    fault: str

    @property
    def name(self) -> str:
        return f"{self.model}/{self.split}/{self.fault}"


CASES = [
    *(Case("mlp", split, fault) for split in ("iid", "dirichlet:0.5") for fault in (WITHOUT, *FAULTS)),
    Case("mlp", "unequal", HONEST),
    Case("400", "dirichlet:0.5", HONEST),
    *(Case("mlp", "dirichlet:0.5", f"{fault}@10") for fault in ("sign-flip", "scale:20", "label-flip")),
    *(Case("mlp", "dirichlet:0.1", fault) for fault in (WITHOUT, "sign-flip", "label-flip")),
    *(Case("cnn", "dirichlet:0.5", fault) for fault in (WITHOUT, "sign-flip", "label-flip")),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist", type=Path, help="a folder of MNIST's idx files")
    parser.add_argument("patterns", nargs="*", default=["*"], help="cases to run, such as 'mlp/iid/*'")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    images, test = load(arguments.mnist, SCHEMA), load(arguments.mnist, SCHEMA, part="test")
    for case in CASES:
        if case.name not in saved() and any(fnmatch(case.name, each) for each in arguments.patterns):
            result = measure(case, images, test)
            RESULTS.write_text(json.dumps(saved() | {case.name: result}, indent=1) + "\n")
            print(case.name, result, flush=True)


def saved() -> dict[str, Any]:
    return json.loads(RESULTS.read_text()) if RESULTS.exists() else {}


def measure(case: Case, images: Records, test: Records) -> dict[str, Any]:
    started = sum(os.times()[:4])
    with tempfile.TemporaryDirectory() as folder:
        plan = plan_of(case, images, Path(folder))
        with launch(plan) as simulation:
            list(ended_rounds(simulation))
            run, opened = simulation.run, simulation.opened
            accuracy = Learner(opened.blueprint).evaluate(opened.state(run.model), test).accuracy
        undefended = plain_fedavg(plan, test)
    return {
        "accuracy": accuracy,
        "plaintext_accuracy": undefended,
        "faulty_accepted_in": {name: rounds_of(run, name, accepted=True) for name in plan.faults},
        "honest_refused_in": {
            name: rounds
            for name in plan.sites
            if name not in plan.faults and (rounds := rounds_of(run, name, accepted=False))
        },
        "last_reputations": [run.standings[account].reputation / 1e6 for account in run.roster.trainers],
        "cpu_seconds": round(sum(os.times()[:4]) - started),
    }


def plan_of(case: Case, images: Records, folder: Path) -> Plan:
    rng = np.random.default_rng(SEED)
    order = rng.permutation(len(images))
    pool, reference = images.take(order[:IMAGES]), images.take(order[-REFERENCE_IMAGES:])
    if case.split == "unequal":
        shares = np.cumsum(np.geomspace(20, 1, len(SITES)))
        cuts = np.rint(IMAGES * shares[:-1] / shares[-1]).astype(int)
        parts = [pool.take(rows) for rows in np.split(np.arange(IMAGES), cuts)]
    else:
        parts = partition(pool, len(SITES), case.split, rng)
    sites = dict(zip(SITES, parts, strict=True))
    if case.fault == WITHOUT:
        sites = {name: records for name, records in sites.items() if name not in FAULTY}

    (folder / "model.py").write_text(MODELS[case.model])
    np.savez(folder / "reference.npz", x=reference.values, y=np.asarray(reference.labels))
    config = RunConfig.model_validate(
        {
            "schema": SCHEMA,
            "model": {"code": folder / "model.py"},
            "training": MNIST_TRAINING.model_copy(update={"rounds": ROUNDS, "holdout": 0.0}),
            # No verdict should depend on how busy the machine is.
            "deadlines": {"train": 3600, "grace": 3600},
            # The norm bound alone must stop a scaled update.
            "validation": {} if case.fault.startswith("scale") else {"reference": folder / "reference.npz"},
        }
    )
    faults = [] if case.fault in (WITHOUT, HONEST) else [f"{name}={case.fault}" for name in FAULTY]
    return make_plan(config, sites, faults=faults, seed=SEED)


def rounds_of(run: Run, name: str, accepted: bool) -> list[int]:
    position = [run.members[account].name for account in run.roster.trainers].index(name)
    return [
        number
        for number, each in run.rounds.items()
        if number > 0 and (position in each.accepted) == accepted
    ]


def plain_fedavg(plan: Plan, test: Records) -> float | None:
    """The same sites, seeds and faults with no chain, encryption, clipping or checks. None if it diverges."""
    training = plan.config.training
    blueprint, state = create(plan.config.model.code.read_text(), SCHEMA, training, seed=SEED)
    learner, rng = Learner(blueprint), np.random.default_rng(SEED)
    for number in range(1, ROUNDS + 1):
        updates = []
        for name, records in plan.sites.items():
            fault = plan.faults.get(name)
            fault = fault if fault and number >= fault.first_round else None
            if fault and fault.kind == "label-flip":
                records = with_flipped_labels(records, SCHEMA.classes)
            seed = training_seed(
                int(np.random.SeedSequence([SEED, *name.encode()]).generate_state(1)[0]), number
            )
            update = learner.train(state, records, training.learning_rate, training.epochs, seed)
            updates.append(distorted(update, fault, rng) if fault else update)
        mean = np.average(updates, axis=0, weights=[len(records) for records in plan.sites.values()])
        if not np.abs(mean).max() < 1e30:
            return None
        state = advance(state, mean, training, learner.layout)
    return learner.evaluate(state, test).accuracy


if __name__ == "__main__":
    main()
