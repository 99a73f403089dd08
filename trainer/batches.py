"""A site's records as the tensors that a model takes."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from .data.encoding import Encoder
from .data.records import Records
from .data.schema import Schema
from .errors import TrainerError
from .model_code import rows_at_once

Batch = tuple[Tensor, Tensor]
"""Encoded inputs, with class indices or a column of scaled values."""


class Batches:
    def __init__(self, records: Records, schema: Schema, encoder: Encoder, device: torch.device) -> None:
        if records.labels is None:
            raise TrainerError("These records have no labels. Load the data with its target.")
        self.labels = records.labels
        self._records = records
        self._schema = schema
        self._encoder = encoder
        self._device = device

    def take(self, rows: np.ndarray) -> Batch:
        inputs = self._encoder(torch.from_numpy(self._records.raw(rows)).to(self._device))
        targets = torch.from_numpy(self.labels[rows])
        if self._schema.task == "regression":
            return inputs, self._encoder.scale_target(targets.float().to(self._device))[:, None]
        return inputs, targets.long().to(self._device)

    def in_order(self) -> Iterator[Batch]:
        return map(self.take, split_evenly(np.arange(len(self.labels)), rows_at_once(self._schema)))

    def shuffled(self, batch_size: int, rng: np.random.Generator) -> Iterator[Batch]:
        """One epoch. Many batches are read and encoded at once, which costs little more than one."""
        batches = split_evenly(rng.permutation(len(self.labels)), batch_size)
        at_once = max(1, rows_at_once(self._schema) // batch_size)
        for start in range(0, len(batches), at_once):
            group = batches[start : start + at_once]
            inputs, targets = self.take(np.concatenate(group))
            sizes = [len(batch) for batch in group]
            # Each batch owns its memory, as a hook or a first layer may write to it.
            yield from zip(map(torch.clone, inputs.split(sizes)), targets.split(sizes), strict=True)


def split_evenly(rows: np.ndarray, most: int) -> list[np.ndarray]:
    """A last batch of one row would stop BatchNorm and jolt the weights."""
    return np.array_split(rows, math.ceil(len(rows) / most))
