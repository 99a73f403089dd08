"""The paper's net for CoverType: dense layers of 1024, 512 and 256."""

from torch import nn


def build_model(schema) -> nn.Module:
    layers, width = [], schema.input_shape[0]
    for units in (1024, 512, 256):
        layers += [nn.Linear(width, units), nn.ReLU(), nn.Dropout(0.05)]
        width = units
    return nn.Sequential(*layers, nn.Linear(width, schema.outputs))
