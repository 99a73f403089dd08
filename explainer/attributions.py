"""The result of explaining rows."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Attributions:
    """SHAP values of one output per row: `base + values.sum(axis=1) == output`."""

    base: np.ndarray  # (rows,) the mean output over the background
    values: np.ndarray  # (rows, features)
    output: np.ndarray  # (rows,)
