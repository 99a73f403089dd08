"""A small convolutional network for images of any size.

Every site runs this file, once it has approved the run. Any torch module will do.
"""

import math

from torch import nn

MOST_CHANNELS = 128


def block(inputs: int, outputs: int) -> nn.Module:
    """Halves the image. Unlike BatchNorm, GroupNorm suits unlike sites and differential privacy."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel_size=3, padding=1),
        nn.MaxPool2d(2, ceil_mode=True),
        nn.GroupNorm(4, outputs),
        nn.ReLU(),
    )


def build_model(schema) -> nn.Module:
    """Images arrive normalised, channels first. The model returns logits, or one value for regression."""
    channels, height, width = schema.input_shape
    blocks = []
    while not blocks or max(height, width) > 4:
        wider = min(16 * 2 ** len(blocks), MOST_CHANNELS)
        blocks.append(block(channels, wider))
        channels, height, width = wider, math.ceil(height / 2), math.ceil(width / 2)
    return nn.Sequential(
        *blocks, nn.Flatten(), nn.Dropout(0.2), nn.Linear(channels * height * width, schema.outputs)
    )
