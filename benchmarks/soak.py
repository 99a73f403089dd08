"""A long run of a tiny model, with nodes killed at random and the chain restarted half-way.

python benchmarks/soak.py [--rounds 100] [--seed 0] [--out FILE]

It fails unless every round updates the model with every site's update, the audit re-derives all of it, and
the memory of the one node that is never killed stays flat.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
import torch

from fedseal.contracts.types import Outcome
from fedseal.node.audit.chain import ChainSource
from fedseal.node.audit.replay import audit
from fedseal.node.chain.endpoint import Endpoint
from fedseal.node.config.federation import FederationConfig
from fedseal.node.config.run import RunConfig
from fedseal.node.devnet.anvil import Devnet
from fedseal.node.link import Link
from fedseal.node.simulation.federation import Simulation, launch
from fedseal.node.simulation.plan import Plan, make_plan
from fedseal.trainer.data.records import Records

SURVIVOR, *MORTALS = SITES = ("north", "south", "east", "west")
MODEL = "from torch import nn\ndef build_model(schema):\n    return nn.Linear(4, schema.outputs)\n"
STALL_SECONDS = 600
FLAT_MB = 5


def tiny_plan(folder: Path, rounds: int) -> Plan:
    (folder / "model.py").write_text(MODEL)
    config = {
        "schema": {"kind": "array", "shape": [4], "ranges": [(-8, 8)] * 4, "classes": ["a", "b", "c"]},
        "model": {"code": folder / "model.py"},
        "rewards": {"pool": 1},
    }
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    sites = {
        name: Records((rng.normal(size=(90, 4)) + 2 * np.eye(4)[labels]).astype(np.float32), labels)
        for name in SITES
    }
    return make_plan(RunConfig.model_validate(config), sites, rounds=rounds)


def torment(
    simulation: Simulation, restart_chain: Callable[[], None], rng: random.Random
) -> tuple[Counter[str], dict[int, float]]:
    """Kills about one node a round, until the run ends. Returns the kills by phase, and memory by round."""
    kills: Counter[str] = Counter()
    memory: dict[int, float] = {}
    survivor = psutil.Process(simulation.processes.pid(SURVIVOR))
    block, moved_at, restarted = 0, time.monotonic(), False
    while (run := simulation.link.read().run()).ending is None:
        if ended := simulation.processes.exit_codes():
            sys.exit(f"Nodes ended by themselves: {ended}")
        if time.monotonic() - moved_at > STALL_SECONDS:
            sys.exit(f"The run is stuck: {run.latest}")
        if run.latest and run.latest.number not in memory:
            memory[run.latest.number] = survivor.memory_info().rss / 1e6
            print(f"Round {run.latest.number}: {memory[run.latest.number]:.1f} MB", file=sys.stderr)
        if max(memory, default=0) > run.settings.rounds // 2 and not restarted:
            restart_chain()
            restarted = True
        # Chances come with blocks, not with time, so that a slow machine gets no more kills than a fast one.
        if simulation.link.follower.block > block:
            chance = (simulation.link.follower.block - block) / 25
            block, moved_at = simulation.link.follower.block, time.monotonic()
            if rng.random() < chance:
                victim = rng.choice(MORTALS)
                simulation.processes.kill(victim)
                simulation.start_node(victim)
                kills[run.phase.label] += 1
        time.sleep(rng.uniform(0.01, 0.1))
    return kills, memory


def soak(folder: Path, rounds: int, seed: int) -> dict[str, object]:
    with ExitStack() as chain:
        url = chain.enter_context(Devnet(state=folder / "chain")).url

        def restart_chain() -> None:
            chain.close()
            time.sleep(2)
            chain.enter_context(Devnet(urlsplit(url).port or 0, state=folder / "chain"))

        with launch(tiny_plan(folder, rounds), FederationConfig(rpc=Endpoint(url=url))) as simulation:
            simulation.link = Link(simulation.link.invite, patient=True)
            kills, memory = torment(simulation, restart_chain, random.Random(seed))
            report = audit(ChainSource(simulation.link, "current", None), lambda _: simulation.opened.run_key)

    trained = [each for each in simulation.run.rounds.values() if each.number > 0]
    whole = sum(each.outcome is Outcome.UPDATED and len(each.summed) == len(SITES) for each in trained)
    fifths = [round(statistics.median(part), 1) for part in np.array_split(list(memory.values()), 5)]
    is_clean = report.verified and not report.unchecked
    return {
        "rounds": rounds,
        "seed": seed,
        "rounds_updated_with_all_sites": whole,
        "kills_by_phase": dict(kills),
        "audit": " ".join([report.verdict, *report.unchecked, *report.remarks]),
        "resident_mb_in_each_fifth": fifths,
        # The first fifth is the warm-up.
        "passed": bool(whole == rounds and is_clean and fifths[-1] - fifths[1] < FLAT_MB),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "results" / "soak.json")
    arguments = parser.parse_args()
    if arguments.rounds < 10:
        parser.error("--rounds must be at least 10.")
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        result = soak(Path(folder), arguments.rounds, arguments.seed)
    arguments.out.write_text(json.dumps(result, indent=2) + "\n")
    print(json.dumps(result, indent=2))
    sys.exit(not result["passed"])


if __name__ == "__main__":
    main()
