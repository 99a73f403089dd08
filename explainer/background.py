"""The rows that stand in for an absent feature. They are read on demand, a batch at a time."""

from typing import Protocol

import numpy as np


class Background(Protocol):
    def __len__(self) -> int: ...

    def raw(self, indices: np.ndarray, /) -> np.ndarray:
        """The raw rows at these indices, as float32. Indices come in any order and may repeat."""
        ...


class ArrayBackground:
    def __init__(self, rows: np.ndarray) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def raw(self, indices: np.ndarray, /) -> np.ndarray:
        return np.asarray(self._rows[indices], dtype=np.float32)
