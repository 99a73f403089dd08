"""The models and settings that a run starts from."""

import math
from pathlib import Path

from .config import TrainingConfig
from .data.schema import Schema

# The settings are sized for one file split among this many sites, as `simulate` splits it.
_SITES = 4
_HOLDOUT = TrainingConfig().holdout
_SMALL_SITE_ROWS = 600
_COLUMNS_AT_FULL_RATE = 80


def _template(name: str) -> str:
    return (Path(__file__).parent / "templates" / f"{name}.py").read_text("utf-8")


MNIST_CNN = _template("mnist_cnn")
MNIST_TRAINING = TrainingConfig(rounds=5, batch_size=32, learning_rate=0.03, weight_decay=5e-4, holdout=0.1)


def suggest(schema: Schema, rows: int) -> tuple[str, TrainingConfig]:
    """The text of a model.py and its settings, for a data set of `rows` records."""
    site_rows = max(1.0, rows * (1 - _HOLDOUT) / _SITES)
    if len(schema.input_shape) == 3 and schema.input_shape[0] <= 4:
        return _template("image"), TrainingConfig(
            epochs=_epochs(site_rows, 32, steps=20),
            optimizer="adam",
            learning_rate=0.002,
            learning_rate_decay=0.9,
            weight_decay=1e-4,
        )
    # About the penalty of ordinary logistic regression. Two logits share one weight, which halves theirs.
    penalty = 2.0 if schema.outputs <= 2 else 0.7
    batch_size = 32 if site_rows < 2000 else 128 if site_rows < 50_000 else 512
    # Adam rescales each site's gradient, so the mean of small sites settles away from the pooled optimum.
    # SGD does not, but on squared error it could diverge.
    takes_sgd = site_rows <= _SMALL_SITE_ROWS and schema.task == "classification"
    return _template("table"), TrainingConfig(
        epochs=_epochs(site_rows, batch_size, steps=20),
        batch_size=batch_size,
        optimizer="sgd" if takes_sgd else "adam",
        learning_rate=_sgd_rate(schema) if takes_sgd else 0.02,
        learning_rate_decay=0.9,
        weight_decay=_two_digits(min(penalty / (_SITES * site_rows), 0.1)),
    )


def _sgd_rate(schema: Schema) -> float:
    """Two logits double each other's step. Many columns, which may all be alike, add theirs up."""
    rate = 0.05 if schema.outputs == 2 else 0.1
    return _two_digits(rate * min(1, _COLUMNS_AT_FULL_RATE / math.prod(schema.raw_shape)))


def _two_digits(value: float) -> float:
    return float(f"{value:.2g}")


def _epochs(site_rows: float, batch_size: int, steps: int) -> int:
    """Enough for a small site to take about `steps` steps in a round."""
    return math.ceil(steps / math.ceil(site_rows / batch_size))
