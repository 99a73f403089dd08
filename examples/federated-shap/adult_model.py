"""The paper's net for Adult: three dense layers of 10."""

from torch import nn


def build_model(schema) -> nn.Module:
    layers, width = [], schema.input_shape[0]
    for units in (10, 10, 10):
        layers += [nn.Linear(width, units), nn.ReLU(), nn.Dropout(0.05)]
        width = units
    return nn.Sequential(*layers, nn.Linear(width, schema.outputs))
