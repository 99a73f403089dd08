"""Federated SHAP against a central explainer's, on a real chain with encrypted training.

    python examples/federated-shap/study.py --adult FOLDER --covertype FILE --out DIR

Each run's values are kept in DIR, so a second call resumes where the first stopped.
"""

import argparse
import json
from pathlib import Path

import figures
import numpy as np
import tasks
import torch
from outcome import Outcome

from fedseal.explainer.estimate import explain
from fedseal.node.explaining.explain import explain_federated
from fedseal.node.explaining.postings import site_vectors
from fedseal.node.explaining.subject import subject_of
from fedseal.node.runs.models import choose_round
from fedseal.node.simulation.federation import launch
from fedseal.node.simulation.plan import make_plan
from fedseal.node.simulation.watch import watch
from fedseal.trainer.data.split import partition
from fedseal.trainer.learner import Learner

CLIENTS = (8, 16, 32)
PAPER = {"disclosure": "open", "mean": "unweighted"}
MEANS = {"unweighted": PAPER, "weighted": {}}  # the defaults weight, and mask
SKEWS = ("dirichlet:0.5", "dirichlet:0.1")
SEED = 0


def federate(task: tasks.Task, clients: int, split: str, settings: dict[str, str]) -> Outcome:
    """Trains, then has the same test rows explained by the clients, and by a server with all their rows."""
    rng = np.random.default_rng(SEED)
    records = task.test.take(rng.choice(len(task.test), task.explained_rows, replace=False))
    parts = partition(task.train, clients, split, rng)
    sites = {f"client-{number}": part for number, part in enumerate(parts, 1)}
    with launch(make_plan(task.config(**settings), sites, test=task.test, seed=SEED)) as simulation:
        accuracy = watch(simulation)[-1].metrics["accuracy"]
        run, opened = simulation.run, simulation.opened
        number, digest = choose_round(run, "last")
        predictor, asker = Learner(opened.blueprint).predictor(opened.state(digest)), simulation.asker(number)
        result = explain_federated(asker, predictor, task.schema, records)
        each = []
        if settings.get("disclosure") == "open":
            by_job = [site_vectors(simulation.link, run, job) for job in asker.jobs]
            each = [np.concatenate([vectors[name] for vectors in by_job])[:, 1:] for name in sites]

    # Two independent estimates: their mean is the server's answer, and their gap shows its noise.
    subject = subject_of(predictor, task.schema)
    classes, _ = subject.predicted(result.rows)
    first, second = (
        explain(subject.model, result.rows, classes, task.train, link=subject.link, rng=rng).values
        for _ in range(2)
    )
    return Outcome(
        features=np.array(result.features),
        accuracy=np.array(accuracy),
        sizes=np.array([len(part) for part in parts]),
        server=(first + second) / 2,
        server_noise=(first - second) / 2,
        clients=result.values,
        each=np.array(each),
    )


def resumed(out: Path, task: tasks.Task, clients: int, split: str, settings: dict[str, str]) -> Outcome:
    name = "-".join([task.name, str(clients), split.replace(":", ""), settings.get("mean", "weighted")])
    if not (file := out / f"{name}.npz").exists():
        np.savez(partial := out / "partial.npz", **vars(federate(task, clients, split, settings)))
        partial.replace(file)
    found = Outcome(**np.load(file))
    print(name, json.dumps(found.summary()), flush=True)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--adult", type=Path, required=True, help="the folder of adult.data and adult.test")
    parser.add_argument("--covertype", type=Path, required=True, help="a CSV with a header and Cover_Type")
    parser.add_argument("--out", type=Path, required=True, help="a folder for values and figures")
    arguments = parser.parse_args()
    out = arguments.out
    out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)

    adult = tasks.adult(arguments.adult)
    skewed = {
        split: {mean: resumed(out, adult, 8, split, settings) for mean, settings in MEANS.items()}
        for split in SKEWS
    }
    grid = {
        task.name: [resumed(out, task, clients, "iid", PAPER) for clients in CLIENTS]
        for task in (adult, tasks.covertype(arguments.covertype))
    }
    results = json.dumps({"iid": grid, "skewed": skewed}, indent=2, default=Outcome.summary)
    (out / "results.json").write_text(results + "\n")
    figures.weighting(skewed, out / "weighting.png")
    figures.heatmaps(grid, out / "heatmaps.png")
    figures.divergence(grid, out / "divergence.png")
    for name, outcomes in grid.items():
        figures.means(name, outcomes, out / f"means-{name.lower()}.png")


if __name__ == "__main__":
    main()
