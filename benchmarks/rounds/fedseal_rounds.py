"""The meter's driver for fedseal: a real chain and a node for each site, forked as in `simulate`."""

import argparse
import json
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import fmean

import numpy as np
import psutil
import torch

from fedseal.node.chain.endpoint import Endpoint
from fedseal.node.config.federation import FederationConfig
from fedseal.node.config.run import RunConfig
from fedseal.node.devnet.anvil import Devnet
from fedseal.node.payloads.s3_config import S3Config
from fedseal.node.simulation.demo import demo_config
from fedseal.node.simulation.federation import Simulation, launch
from fedseal.node.simulation.plan import Plan, make_plan
from fedseal.node.simulation.watch import ended_rounds
from fedseal.trainer.data.records import Records

from ..peers import workload
from .machine import peak_bytes
from .timed_roles import timed_cast

PHASES = ("train", "check", "open")
SIZED_MODEL = """
import torch

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weights = torch.nn.Parameter(0.05 * torch.randn({parameters}))

    def forward(self, images):
        return images.flatten(1) @ self.weights[:7840].view(784, 10)

def build_model(schema):
    return Model()
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("sites", "validators", "parameters", "rounds"):
        parser.add_argument(name, type=int)
    parser.add_argument("--s3", type=S3Config.model_validate_json, help="the bucket, as JSON")
    options = parser.parse_args()

    torch.set_num_threads(1)
    plan = plan_run(options.sites, options.validators, options.parameters, options.rounds)
    with Devnet() as chain:
        federation = FederationConfig(rpc=Endpoint(url=chain.url), s3=options.s3)
        with launch(plan, federation, dict.fromkeys(plan.sites, timed_cast)) as simulation:
            pids = {name: simulation.processes.pid(name) for name in plan.sites} | {"chain": chain.pid}
            cpu, finish = follow(simulation, pids)
            sys.stdin.read()
            details = {
                "validators": options.validators,
                "parameters": len(simulation.opened.state(simulation.run.model).weights),
                "upload_bytes": simulation.run.terms.update_size,
                "model_bytes": simulation.run.terms.model_size,
                "chain_cpu_seconds": cpu["chain"],
                "nodes_cpu_seconds": sum(cpu[name] for name in plan.sites),
                **by_role(plan, pids, cpu),
                **by_phase(options.rounds, finish),
                **gas(simulation),
            }
    print(json.dumps(details))


def plan_run(sites: int, validators: int, parameters: int, rounds: int) -> Plan:
    demo = demo_config()
    code = demo.model.code
    if parameters != workload.CNN_PARAMETERS:
        code = Path("model.py").resolve()
        code.write_text(SIZED_MODEL.format(parameters=parameters))
    config = RunConfig.model_validate(
        {"schema": demo.data_schema, "model": {"code": code}, "training": {"rounds": rounds, "holdout": 0}}
    )
    images = np.random.default_rng(0).integers(256, size=(10, 1, 28, 28), dtype=np.uint8)
    records = {f"site-{number + 1}": Records(images, np.arange(10)) for number in range(sites)}
    return make_plan(config, records, validators=validators)


def follow(simulation: Simulation, pids: dict) -> tuple[dict[str, float], float]:
    """Each process's CPU seconds a round after the first, and the moment at which the last round ended."""
    rounds, readings = simulation.plan.config.training.rounds, []
    workload.note("rounds", b"round\n")
    for ended, _ in ended_rounds(simulation):
        if ended.number == 0:
            continue
        finish = time.monotonic()
        if ended.model is None or len(ended.summed) < len(simulation.plan.sites):
            raise SystemExit(f"Round {ended.number} left updates out: {ended.findings}")
        workload.note("rounds", b"round\n")
        if ended.number in (1, rounds):
            readings.append({name: sum(psutil.Process(pid).cpu_times()[:2]) for name, pid in pids.items()})
    first, last = readings
    return {name: (last[name] - first[name]) / (rounds - 1) for name in pids}, finish


def by_role(plan: Plan, pids: dict, cpu: dict[str, float]) -> dict:
    """Every validator also trains. Added memory is the rise of a node's peak since it loaded the model."""

    def summary(names: list[str]) -> dict:
        added = [peak_bytes(pids[name]) - int(Path(f"seated-{pids[name]}").read_text()) for name in names]
        return {"cpu_seconds": fmean(cpu[name] for name in names), "added_memory_bytes": max(added)}

    validators = plan.config.roster.validators
    trainers = [name for name in plan.sites if name not in validators]
    return {"trainer": summary(trainers), "validator": summary(validators)}


def by_phase(rounds: int, finish: float) -> dict:
    """A phase lasts from the first duty that a node takes up in it until the first of the next phase."""
    entries = [json.loads(line) for line in Path("duties").read_text().splitlines()]
    timed = sorted(
        (each for each in entries if each["round"] > 1 and each["phase"] in PHASES),
        key=lambda each: each["start"],
    )
    starts: dict[tuple[int, str], float] = {}
    cpu: dict[str, Counter] = {phase: Counter() for phase in PHASES}
    for entry in timed:
        starts.setdefault((entry["round"], entry["phase"]), entry["start"])
        cpu[entry["phase"]][entry["duty"]] += entry["cpu_seconds"] / (rounds - 1)
    wall = Counter()
    for ((_, phase), start), end in zip(starts.items(), [*list(starts.values())[1:], finish], strict=True):
        wall[phase] += (end - start) / (rounds - 1)
    return {"phases": {phase: {"seconds": wall[phase], "cpu_seconds": cpu[phase]} for phase in PHASES}}


def gas(simulation: Simulation) -> dict:
    """From the receipts of the rounds after the first. The total includes any chunks of calldata."""
    first, *timed = [each for number, each in simulation.run.rounds.items() if number > 0]
    blocks = range(first.marks[-1].block + 1, timed[-1].marks[-1].block + 1)
    used = {
        bytes.fromhex(receipt["transactionHash"][2:]): int(receipt["gasUsed"], 16)
        for block in blocks
        for receipt in simulation.link.rpc.request("eth_getBlockReceipts", hex(block))
    }
    marks = [mark for each in timed for mark in each.marks]
    submissions = [used[mark.transaction] for mark in marks if mark.event == "UpdateSubmitted"]
    return {"gas": sum(used.values()) // len(timed), "submission_gas": round(fmean(submissions))}


if __name__ == "__main__":
    main()
