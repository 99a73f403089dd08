"""A round's cost over S3 as sums of terms in trainers T, validators V and millions of parameters P."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from scipy.optimize import nnls


@dataclass(frozen=True)
class Cost:
    """A term is a product of letters, and the empty one is a constant."""

    name: str
    measured: Callable[[dict], float]
    terms: Sequence[str]

    def fit(self, runs: Sequence[dict]) -> np.ndarray:
        """Non-negative factors with the least squared relative error."""
        rows = [self._values(run) / self.measured(run) for run in runs]
        return nnls(np.array(rows), np.ones(len(runs)))[0]

    def predict(self, factors: np.ndarray, run: dict) -> float:
        return float(self._values(run) @ factors)

    def spell(self, factors: np.ndarray) -> str:
        pairs = zip(factors, self.terms, strict=True)
        return " + ".join(" ".join([f"{factor:.3g}", *term]) for factor, term in pairs if factor)

    def _values(self, run: dict) -> np.ndarray:
        letters = {"T": run["sites"], "V": run["validators"], "P": run["parameters"] / 1e6}
        return np.array([prod(letters[letter] for letter in term) for term in self.terms])


COSTS = [
    Cost("CPU seconds of a trainer", lambda run: run["trainer"]["cpu_seconds"], ("", "P")),
    Cost(
        "CPU seconds of a validator that trains",
        lambda run: run["validator"]["cpu_seconds"],
        ("T", "P", "TP"),
    ),
    Cost("MB on the network", lambda run: run["bytes"] / 1e6, ("TV", "TP", "TVP")),
    Cost("Million gas", lambda run: run["gas"] / 1e6, ("", "T", "TV")),
]
