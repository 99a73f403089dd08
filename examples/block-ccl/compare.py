"""Runs run.toml with encryption and the chain, then as plain FedAvg, and plots the two side by side.

Both give each site a process with one thread, and both are scored only after their clocks have stopped.
"""

import argparse
import json
import multiprocessing
import sys
import time
from dataclasses import asdict, dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from fedseal.node.config.run import read_run
from fedseal.node.simulation.federation import launch
from fedseal.node.simulation.plan import Plan, make_plan
from fedseal.node.simulation.watch import ended_rounds
from fedseal.trainer.data.load import load
from fedseal.trainer.data.statistics import site_statistics
from fedseal.trainer.learner import Blueprint, Learner, create
from fedseal.trainer.scores import Scores
from fedseal.trainer.state import GlobalState, advance

LINES = {"encrypted": ("fedseal: encrypted, on the chain", "#1f6feb"), "plain": ("plain FedAvg", "#9aa5b1")}

# What a worker process was forked with.
worker: tuple[Learner, Plan]


@dataclass
class Trace:
    setup_seconds: float
    round_seconds: list[float]
    accuracy: list[float]
    loss: list[float]


Rounds = list[tuple[GlobalState, float]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist", type=Path, help="a folder with MNIST's four idx files")
    parser.add_argument("--out", type=Path, default=Path("out"), help="gets block_ccl.json and block_ccl.png")
    parser.add_argument("--rounds", type=int, help="in place of run.toml's")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    torch.set_num_threads(1)  # this process forks, and a thread pool does not survive that
    plan = plan_experiment(options.mnist, options.rounds, options.seed)
    config = plan.config
    blueprint, initial = create(
        config.model.code.read_text("utf-8"), config.data_schema, config.training, seed=plan.seed
    )
    traces = {
        "encrypted": score(plan, blueprint, *train_encrypted(plan)),
        "plain": score(plan, blueprint, *train_plain(plan, blueprint, initial)),
    }

    options.out.mkdir(parents=True, exist_ok=True)
    result = {name: asdict(trace) for name, trace in traces.items()}
    facts = {"seed": plan.seed, "test_images": len(plan.evaluation_rows())}
    (options.out / "block_ccl.json").write_text(json.dumps(facts | result, indent=1) + "\n")
    plot(traces, options.out / "block_ccl.png")
    for name, trace in traces.items():
        print(f"{LINES[name][0]}: {trace.accuracy[-1]:.2%} after {sum(trace.round_seconds):.1f} s")
    print(f"Picture: {options.out / 'block_ccl.png'}")


def plan_experiment(mnist: Path, rounds: int | None, seed: int) -> Plan:
    config = read_run(Path(__file__).with_name("run.toml"))
    images, counts = load(mnist, config.data_schema), config.roster.trainers
    shuffled = np.random.default_rng(seed).permutation(len(images))
    shares = np.split(shuffled, list(accumulate(counts.values())))
    sites = {name: images.take(rows) for name, rows in zip(counts, shares, strict=False)}
    test = load(mnist, config.data_schema, part="test")
    return make_plan(config, sites, test=test, rounds=rounds, seed=seed)


def train_encrypted(plan: Plan) -> tuple[Rounds, float]:
    """Each round's model and seconds, and the seconds in all."""
    start = time.monotonic()
    with launch(plan) as simulation:
        ended = []
        for current, seconds in ended_rounds(simulation):
            if current.number > 0:
                ended.append((current.model or current.base_model, seconds))
                print(f"Encrypted round {current.number}: {seconds:.1f} s", file=sys.stderr)
        total = time.monotonic() - start
        return [(simulation.opened.state(model), seconds) for model, seconds in ended], total


def train_plain(plan: Plan, blueprint: Blueprint, state: GlobalState) -> tuple[Rounds, float]:
    """The sites train at the same time, as nodes do. One after the other, they would flatter fedseal."""
    start, training, rounds = time.monotonic(), blueprint.training, []
    mean = partial(np.average, axis=0, weights=[len(site) for site in plan.sites.values()])
    state = state.with_statistics(
        mean([site_statistics(site, blueprint.schema) for site in plan.sites.values()])
    )
    rng, layout = np.random.default_rng(plan.seed), Learner(blueprint).layout
    with workers(plan, blueprint) as pool:
        for index in range(training.rounds):
            began, rate = time.monotonic(), training.learning_rate * training.learning_rate_decay**index
            tasks = [(name, state, rate, int(rng.integers(2**63))) for name in plan.sites]
            state = advance(state, mean(pool.starmap(train_site, tasks)), training, layout)
            rounds.append((state, time.monotonic() - began))
            print(f"Plain round {index + 1}: {rounds[-1][1]:.1f} s", file=sys.stderr)
        return rounds, time.monotonic() - start


def score(plan: Plan, blueprint: Blueprint, rounds: Rounds, total_seconds: float) -> Trace:
    print("Scoring each round's model", file=sys.stderr)
    with workers(plan, blueprint) as pool:
        scores = pool.map(evaluate, [state for state, _ in rounds], chunksize=1)
    return Trace(
        setup_seconds=round(total_seconds - sum(seconds for _, seconds in rounds), 3),
        round_seconds=[round(seconds, 3) for _, seconds in rounds],
        accuracy=[each.accuracy for each in scores],
        loss=[round(each.loss, 5) for each in scores],
    )


def workers(plan: Plan, blueprint: Blueprint):
    global worker
    worker = Learner(blueprint), plan
    return multiprocessing.get_context("fork").Pool(len(plan.sites))


def train_site(name: str, state: GlobalState, rate: float, seed: int) -> np.ndarray:
    learner, plan = worker
    return learner.train(state, plan.sites[name], rate, plan.config.training.epochs, seed)


def evaluate(state: GlobalState) -> Scores:
    learner, plan = worker
    return learner.evaluate(state, plan.evaluation_rows())


def plot(traces: dict[str, Trace], path: Path) -> None:
    figure = Figure(figsize=(11, 3.3), layout="constrained")
    accuracy, loss, clock = panels = figure.subplots(1, 3)
    for name, trace in reversed(traces.items()):
        label, colour = LINES[name]
        numbers = range(1, len(trace.loss) + 1)
        accuracy.plot(numbers, [100 * each for each in trace.accuracy], color=colour, label=label)
        loss.plot(numbers, trace.loss, color=colour)
        clock.plot(numbers, trace.setup_seconds + np.cumsum(trace.round_seconds), color=colour)
    for panel, title in zip(
        panels, ("Test accuracy (%)", "Test loss", "Seconds since the start"), strict=True
    ):
        panel.set(title=title, xlabel="round")
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(axis="y", alpha=0.3)
    for panel in (loss, clock):
        panel.set_ylim(bottom=0)
    accuracy.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=130)


if __name__ == "__main__":
    main()
