"""What one run of the study leaves."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Outcome:
    features: np.ndarray
    accuracy: np.ndarray
    sizes: np.ndarray  # (clients,) rows at each
    server: np.ndarray  # (rows, features), the mean of two estimates
    server_noise: np.ndarray  # half of their difference
    clients: np.ndarray  # the contract's mean
    each: np.ndarray  # (clients, rows, features), or empty under masks

    def error(self, values: np.ndarray) -> float:
        """The distance from the server's values, relative to them, in the Euclidean norm."""
        return float(np.linalg.norm(values - self.server) / np.linalg.norm(self.server))

    @property
    def noise(self) -> float:
        return self.error(self.server + self.server_noise)

    def summary(self) -> dict[str, float]:
        figures = {
            "clients": len(self.sizes),
            "fewest_rows": int(self.sizes.min()),
            "most_rows": int(self.sizes.max()),
            "explained_rows": len(self.server),
            "accuracy": float(self.accuracy),
            "server_noise": self.noise,
            "error_of_mean": self.error(self.clients),
        }
        if len(self.each):
            figures["mean_error_of_one_client"] = sum(map(self.error, self.each)) / len(self.each)
        return {name: round(value, 4) for name, value in figures.items()}
