"""A linear model, plus a small network for what a straight line misses.

Every site runs this file, once it has approved the run. Any torch module will do.
"""

import math

import torch
from torch import nn

HIDDEN_UNITS = 64
DROPOUT = 0.2
# A small factor makes weight decay bite harder on the network, so a small table stays nearly linear.
NETWORK_FACTOR = 0.125


class LinearPlusNetwork(nn.Module):
    def __init__(self, inputs: int, outputs: int):
        super().__init__()
        self.linear = nn.Linear(inputs, outputs)
        self.hidden = nn.Sequential(nn.Linear(inputs, HIDDEN_UNITS), nn.ReLU(), nn.Dropout(DROPOUT))
        self.correction = nn.Linear(HIDDEN_UNITS, outputs, bias=False)
        # From zero, a column has no effect until the data gives it one.
        nn.init.zeros_(self.linear.weight)
        nn.init.zeros_(self.correction.weight)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        rows = rows.flatten(1)
        return self.linear(rows) + NETWORK_FACTOR * self.correction(self.hidden(rows))


def build_model(schema) -> nn.Module:
    """Rows arrive scaled and one-hot encoded. The model returns logits, or one value for regression."""
    return LinearPlusNetwork(math.prod(schema.input_shape), schema.outputs)
