"""The Block-CCL paper's CNN for 28x28 grey images: 142,394 parameters with ten classes."""

from torch import nn


def build_model(schema) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 16, kernel_size=4),
        # Pooling first gives the same result as ReLU first, with a quarter of the ReLUs.
        nn.MaxPool2d(kernel_size=3, stride=2),
        nn.ReLU(),
        nn.Conv2d(16, 32, kernel_size=4),
        nn.MaxPool2d(kernel_size=3, stride=2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(32 * 4 * 4, 256),
        nn.ReLU(),
        nn.Linear(256, schema.outputs),
    )
