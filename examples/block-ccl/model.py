"""The Block-CCL paper's CNN, with 142,394 parameters, trained on images shifted by up to two pixels."""

import torch
from torch import Tensor, nn

SHIFT = 2


def build_model(schema) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 16, kernel_size=4),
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


def augment(images: Tensor) -> Tensor:
    """Each image gets a shift of its own: one of the windows of its padded copy."""
    count, _, height, width = images.shape
    padded = nn.functional.pad(images, [SHIFT] * 4, mode="replicate")
    windows = padded.unfold(2, height, 1).unfold(3, width, 1)
    down, right = torch.randint(2 * SHIFT + 1, (2, count))
    return windows[torch.arange(count), :, down, right]
