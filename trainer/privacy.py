"""A site's differential privacy budget, counted by Opacus's Renyi accountant.

Planning is pure, so that a node can store what a round will spend before it touches a row.
"""

import functools
import importlib
import logging
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .config import DifferentialPrivacy, TrainingConfig
from .errors import TrainerError

# Opacus's own orders end at 63, which can't certify an epsilon under about 0.1.
_HIGH_ORDERS = [96, 128, 256, 512, 1024]


class BudgetExhausted(TrainerError):
    """One more round would take this site past its epsilon."""


class Spending(NamedTuple):
    """One round's entry in a site's history. As JSON it is a list of three numbers."""

    noise_multiplier: float
    sample_rate: float
    steps: int


@dataclass(frozen=True)
class PrivateTraining:
    """One round of DP-SGD that the budget allows."""

    entry: Spending
    epsilon_after: float
    max_grad_norm: float


def plan_round(
    config: DifferentialPrivacy,
    rows: int,
    training: TrainingConfig,
    epochs: int,
    history: Sequence[Sequence[float]],
) -> PrivateTraining:
    """The next round on `rows` training rows. Add its entry to the stored history before training."""
    require_opacus()
    if rows < 1:
        raise TrainerError("This site has no rows to train on. Check its data file.")
    steps_per_epoch = math.ceil(rows / training.batch_size)
    sample_rate = 1 / steps_per_epoch
    noise = config.noise_multiplier or _least_noise(
        config.epsilon, config.delta, sample_rate, training.rounds * training.epochs * steps_per_epoch
    )
    entry = Spending(noise, sample_rate, epochs * steps_per_epoch)
    epsilon_after = epsilon_spent([*history, entry], config.delta)
    if epsilon_after > config.epsilon:
        raise BudgetExhausted(
            f"This site has spent epsilon {epsilon_spent(history, config.delta):.3g} of {config.epsilon:g}, "
            f"and another round would take it to {epsilon_after:.3g}, so it trains no more. "
            "To go on, start a run with a larger budget."
        )
    return PrivateTraining(entry, epsilon_after, config.max_grad_norm)


def epsilon_spent(history: Iterable[Sequence[float]], delta: float) -> float:
    require_opacus()
    from opacus.accountants import RDPAccountant

    steps: Counter[tuple[float, float]] = Counter()
    for noise, sample_rate, count in history:
        steps[noise, sample_rate] += int(count)
    accountant = RDPAccountant()
    accountant.history = [(*mechanism, count) for mechanism, count in steps.items()]
    return float(accountant.get_epsilon(delta, alphas=RDPAccountant.DEFAULT_ALPHAS + _HIGH_ORDERS))


def require_opacus() -> None:
    # Opacus configures the root logger as it loads, unless that has a handler.
    handler = logging.NullHandler()
    logging.root.addHandler(handler)
    try:
        importlib.import_module("opacus")
    except ModuleNotFoundError as error:
        raise TrainerError(
            "Differential privacy needs Opacus. Install it with: pip install 'fedseal[dp]'"
        ) from error
    finally:
        logging.root.removeHandler(handler)


@functools.cache
def _least_noise(epsilon: float, delta: float, sample_rate: float, steps: int) -> float:
    from opacus.accountants import RDPAccountant
    from opacus.accountants.utils import get_noise_multiplier

    return get_noise_multiplier(
        target_epsilon=epsilon,
        target_delta=delta,
        sample_rate=sample_rate,
        steps=steps,
        accountant="rdp",
        epsilon_tolerance=epsilon / 100,
        alphas=RDPAccountant.DEFAULT_ALPHAS + _HIGH_ORDERS,
    )
