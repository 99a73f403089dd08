"""One explanation job under default settings: 100 Adult rows across 8 sites, from the request to the mean.

    python -m benchmarks.shap_job --adult FOLDER

The sites first train the net of examples/federated-shap, which is not timed. The nodes and the chain share
this machine, so run it while nothing else does.
"""

import argparse
import importlib
import json
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
import torch

from fedseal.node.chain.rpc import Rpc
from fedseal.node.explaining.explain import explain_federated
from fedseal.node.runs.models import choose_round
from fedseal.node.simulation.federation import Simulation, launch
from fedseal.node.simulation.plan import make_plan
from fedseal.node.simulation.watch import watch
from fedseal.trainer.data.records import Records
from fedseal.trainer.data.split import partition
from fedseal.trainer.learner import Learner

from .rounds.machine import ROOT, Reading, describe

SITES, ROWS = 8, 100


def cpu_seconds(simulation: Simulation) -> Counter:
    """So far, by kind of process. The validators are trainers too."""
    plan = simulation.plan
    kinds = {
        simulation.processes.pid(name): "validators" if name in plan.config.roster.validators else "trainers"
        for name in plan.sites
    }
    spent = Counter(requester=time.process_time())
    for child in psutil.Process().children():
        spent[kinds.get(child.pid, "chain")] += sum(child.cpu_times()[:2])
    return spent


def gas_since(rpc: Rpc, block: int) -> list[int]:
    numbers = range(block + 1, rpc.head() + 1)
    blocks = rpc.batch([("eth_getBlockReceipts", hex(number)) for number in numbers])
    return [int(receipt["gasUsed"], 16) for receipts in blocks for receipt in receipts]


def measure(simulation: Simulation, records: Records) -> dict:
    opened, rpc = simulation.opened, simulation.link.rpc
    number, digest = choose_round(simulation.run, "last")
    predictor = Learner(opened.blueprint).predictor(opened.state(digest))

    block, earlier = rpc.head(), cpu_seconds(simulation)
    start = Reading.take()
    result = explain_federated(simulation.asker(number), predictor, opened.spec.data_schema, records)
    end = Reading.take()
    spent, gas = cpu_seconds(simulation) - earlier, gas_since(rpc, block)
    return {
        "rows": len(result.values),
        "sites": len(result.sites),
        "seconds": round(end.clock - start.clock, 2),
        "cpu_seconds": {kind: round(each, 2) for kind, each in (spent + Counter(all=spent.total())).items()},
        "transactions": len(gas),
        "gas": sum(gas),
        "largest_transaction_gas": max(gas),
        "cores_used_by_others": round(end.cores_used_by_others(start), 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--adult", type=Path, required=True, help="the folder of adult.data and adult.test")
    parser.add_argument("--out", type=Path, default=ROOT / "benchmarks/results/shap_job.json")
    arguments = parser.parse_args()
    torch.set_num_threads(1)

    sys.path.append(str(ROOT / "examples/federated-shap"))
    task = importlib.import_module("tasks").adult(arguments.adult)
    parts = partition(task.train, SITES, "iid", np.random.default_rng(0))
    sites = {f"site-{number}": part for number, part in enumerate(parts, 1)}
    with launch(make_plan(task.config(), sites, seed=0)) as simulation:
        watch(simulation)
        report = measure(simulation, task.test.take(slice(ROWS)))
    text = json.dumps(report | {"machine": describe()}, indent=2)
    arguments.out.write_text(text + "\n")
    print(text)


if __name__ == "__main__":
    main()
