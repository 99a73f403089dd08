"""CPU time of the default SHAP estimator against shap's Kernel and Permutation explainers, at equal error.

    python benchmarks/shap_estimators.py --adult adult.data --covertype covertype.csv.gz

Each explains the predicted class's probability on held-out rows, with the training rows as the background.
The error is |estimate - converged| / |converged| in the Euclidean norm over all rows. Each of shap's settings
is compared with the default estimator at the same error, read off the default's curve of time against error.

The gap widens as the error falls, so there are two figures, each from the setting that suits shap best:
`speed_up` among those within 15% error, and `speed_up_at_any_error`. shap calls the same batched model, and
its start-up is not timed; the default estimator's is. Estimator and settings were tuned on seed 0.
"""

import argparse
import json
import logging
import platform
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import shap
import torch
from torch import nn

from fedseal.explainer.background import ArrayBackground
from fedseal.explainer.estimate import explain, outputs
from fedseal.explainer.scorer import Scorer

REPEATS_BY_EFFORT = {1 / 128: 8, 1 / 64: 8, 1 / 32: 8, 1 / 16: 4, 1 / 8: 2, 1 / 4: 1, 1: 1}
USEFUL_ERROR = 0.15


@dataclass(frozen=True)
class Study:
    hidden: list[int]
    epochs: int
    rows: int
    converged_runs: int  # full-effort runs whose mean is the reference
    kernel: list[tuple[int, int]]  # (background rows, coalitions)
    kernel_features: int  # how many KernelExplainer keeps, or 0 for all
    permutation: list[tuple[int, int]]  # (background rows, antithetic pairs)


ADULT = Study(
    hidden=[10, 10, 10],
    epochs=8,
    rows=100,
    converged_runs=16,
    kernel=[(50, 128), (100, 64), (100, 128), (200, 128), (200, 256), (400, 256), (800, 512)],
    kernel_features=0,
    permutation=[(50, 2), (100, 1), (100, 2), (100, 4), (200, 2), (200, 4), (400, 8), (800, 16)],
)
COVERTYPE = Study(
    hidden=[1024, 512, 256],
    epochs=2,
    rows=16,
    converged_runs=4,
    kernel=[(50, 200), (100, 300), (200, 300), (200, 600)],
    kernel_features=16,
    permutation=[(50, 4), (100, 4), (100, 8), (200, 8), (300, 12)],
)


class Encode(nn.Module):
    """Standardises the numeric columns of a raw row, and one-hot encodes its category codes."""

    def __init__(self, rows: torch.Tensor, categorical: torch.Tensor) -> None:
        super().__init__()
        self.numeric, self.categorical = (~categorical).nonzero()[:, 0], categorical.nonzero()[:, 0]
        numbers = rows[:, self.numeric]
        self.mean = numbers.mean(dim=0)
        self.scale = torch.where(
            numbers.amax(dim=0) > 1, numbers.std(dim=0), 1
        )  # indicators stay as they are
        levels = rows[:, self.categorical].amax(dim=0).long() + 1
        self.offsets = len(self.numeric) + levels.cumsum(dim=0) - levels
        self.width = len(self.numeric) + int(levels.sum())

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        encoded = rows.new_zeros(len(rows), self.width)
        encoded[:, : len(self.numeric)] = (rows[:, self.numeric] - self.mean) / self.scale
        return encoded.scatter_(1, rows[:, self.categorical].long() + self.offsets, 1.0)


@dataclass(frozen=True)
class Task:
    model: nn.Module
    accuracy: float
    background: np.ndarray
    rows: np.ndarray
    classes: np.ndarray


def train(table: pd.DataFrame, study: Study, rng: np.random.Generator) -> Task:
    """Trains on four fifths of a table whose last column is the label, and picks rows from the rest."""
    text = np.array([not pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes[:-1]])
    codes = table.apply(lambda cells: cells if pd.api.types.is_numeric_dtype(cells) else cells.factorize()[0])
    raw, labels = codes.iloc[:, :-1].to_numpy(np.float32, copy=True), table.iloc[:, -1].factorize()[0]
    held_out, training = np.split(rng.permutation(len(raw)), [len(raw) // 5])

    encode = Encode(torch.from_numpy(raw), torch.from_numpy(text))
    widths = [encode.width, *study.hidden]
    hidden = [layer for sizes in pairwise(widths) for layer in (nn.Linear(*sizes), nn.ReLU(inplace=True))]
    model = nn.Sequential(encode, *hidden, nn.Linear(widths[-1], int(labels.max()) + 1))
    optimiser = torch.optim.Adam(model.parameters(), lr=2e-3)
    for _ in range(study.epochs):
        for batch in np.array_split(rng.permutation(training), len(training) // 256):
            optimiser.zero_grad()
            logits = model(torch.from_numpy(raw[batch]))
            nn.functional.cross_entropy(logits, torch.from_numpy(labels[batch])).backward()
            optimiser.step()

    predicted = outputs(model, raw[held_out], "probability").argmax(axis=1)
    accuracy = float(np.mean(predicted == labels[held_out]))
    return Task(model, accuracy, raw[training], raw[held_out[: study.rows]], predicted[: study.rows])


def run_default(task: Task, effort: float, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    background = ArrayBackground(task.background)
    start = time.process_time()
    result = explain(
        task.model, task.rows, task.classes, background, link="probability", effort=effort, rng=rng
    )
    return result.values, time.process_time() - start


def kernel(score: Callable, background: np.ndarray, coalitions: int, features: int) -> Callable:
    explainer = shap.KernelExplainer(score, background)
    l1_reg = f"num_features({features})" if features else False
    return lambda row: explainer.shap_values(row, nsamples=coalitions, l1_reg=l1_reg, silent=True)


def permutation(score: Callable, background: np.ndarray, pairs: int) -> Callable:
    masker = shap.maskers.Independent(background, max_samples=len(background))
    explainer = shap.PermutationExplainer(score, masker, seed=int(np.random.randint(2**31)))

    def explain_row(row: np.ndarray) -> np.ndarray:
        varying = int((background != row).any(axis=0).sum())
        return explainer(row, max_evals=pairs * (2 * varying + 1), silent=True).values

    return explain_row


def run_shap(
    task: Task, build: Callable, background_rows: int, samples: int, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Each row gets a background of its own, so that the error doesn't hang on one lucky or unlucky draw."""
    scorer = Scorer(task.model, "probability", task.rows.shape[1:])
    values, seconds = [], 0.0
    for row, chosen in zip(task.rows, task.classes, strict=True):
        background = rng.choice(task.background, background_rows, replace=False)
        explain_row = build(lambda rows, chosen=chosen: scorer.score(rows)[:, chosen], background, samples)
        start = time.process_time()
        values.append(explain_row(row[None])[0])
        seconds += time.process_time() - start
    return np.stack(values), seconds


def compare(task: Task, study: Study, rng: np.random.Generator) -> dict:
    runs = np.stack([run_default(task, 1, rng)[0] for _ in range(study.converged_runs)])
    converged = runs.mean(axis=0)
    size = np.linalg.norm(converged)

    def measured(*repeats: tuple[np.ndarray, float]) -> dict:
        values, seconds = (np.array(part) for part in zip(*repeats, strict=True))
        error = np.linalg.norm(values - converged) / np.sqrt(len(repeats)) / size
        return {"error": error, "ms_per_row": 1000 * seconds.mean() / study.rows}

    default = [
        {"effort": effort, **measured(*(run_default(task, effort, rng) for _ in range(repeats)))}
        for effort, repeats in REPEATS_BY_EFFORT.items()
    ]
    curve = np.log(sorted((point["error"], point["ms_per_row"]) for point in default))
    report = {
        "accuracy": task.accuracy,
        "rows": study.rows,
        "background_rows": len(task.background),
        "error_of_converged": np.sqrt(runs.var(axis=0, ddof=1).sum() / len(runs)) / size,
        "default": default,
    }
    for name, build, grid in (
        ("kernel", partial(kernel, features=study.kernel_features), study.kernel),
        ("permutation", permutation, study.permutation),
    ):
        run_shap(task, build, 2, grid[0][1], rng)  # compiles shap's numba functions
        settings = []
        for background_rows, samples in grid:
            point = measured(run_shap(task, build, background_rows, samples, rng))
            default_ms = np.exp(np.interp(np.log(point["error"]), *curve.T))
            speed_up = point["ms_per_row"] / default_ms
            settings.append(
                {"background": background_rows, "samples": samples, **point, "speed_up": speed_up}
            )
        useful = [setting for setting in settings if setting["error"] <= USEFUL_ERROR]
        report[name] = {
            "speed_up": min((setting["speed_up"] for setting in useful), default=None),
            "speed_up_at_any_error": min(setting["speed_up"] for setting in settings),
            "settings": settings,
        }
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--adult", type=Path, required=True, help="adult.data, as UCI publishes it")
    parser.add_argument("--covertype", type=Path, required=True, help="a CSV with a header, the label last")
    parser.add_argument("--seed", type=int, default=1, help="picks the split, the nets and the rows")
    arguments = parser.parse_args()

    logging.getLogger("shap").setLevel(logging.ERROR)  # it warns of every background above 100 rows
    torch.set_num_threads(1)
    torch.manual_seed(arguments.seed)
    np.random.seed(arguments.seed)
    rng = np.random.default_rng(arguments.seed)
    report = {"seed": arguments.seed, "machine": platform.machine(), "shap": shap.__version__}
    for name, table, study in (
        ("adult", pd.read_csv(arguments.adult, header=None, skipinitialspace=True), ADULT),
        ("covertype", pd.read_csv(arguments.covertype), COVERTYPE),
    ):
        report[name] = compare(train(table, study, rng), study, rng)
    report["cpu_seconds"] = time.process_time()
    rounded = json.loads(json.dumps(report), parse_float=lambda text: float(f"{float(text):.4g}"))
    print(json.dumps(rounded, indent=2))


if __name__ == "__main__":
    main()
