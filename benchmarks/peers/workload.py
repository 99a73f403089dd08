"""What every framework is given: the CNN's tensors, and a training step that only adds noise."""

import math
import os
from pathlib import Path

import numpy as np

CNN_SHAPES = [(16, 1, 4, 4), (16,), (32, 16, 4, 4), (32,), (256, 512), (256,), (10, 256), (10,)]
CNN_PARAMETERS = sum(map(math.prod, CNN_SHAPES))
RESNET_18_TENSORS = 62
NOISE = 1e-3  # its mean, and its standard deviation
PROBED = 16_384


def weights(parameters: int = CNN_PARAMETERS, seed: int = 0) -> list[np.ndarray]:
    flat = 0.05 * np.random.default_rng(seed).standard_normal(parameters, np.float32)
    if parameters != CNN_PARAMETERS:
        return np.array_split(flat, RESNET_18_TENSORS)
    parts = np.split(flat, np.cumsum([math.prod(shape) for shape in CNN_SHAPES[:-1]]))
    return [part.reshape(shape) for part, shape in zip(parts, CNN_SHAPES, strict=True)]


def changes(received: list[np.ndarray]) -> list[np.ndarray]:
    """One site's training. It leaves a sample of the model that it was sent, for `require_averaging`."""
    note("probes", max(received, key=np.size).ravel()[:PROBED].astype(np.float32).tobytes())
    rng = np.random.default_rng()
    return [(rng.standard_normal(tensor.shape, np.float32) + 1) * NOISE for tensor in received]


def train(received) -> list[np.ndarray]:
    tensors = [np.asarray(tensor, np.float32) for tensor in received]
    return [tensor + change for tensor, change in zip(tensors, changes(tensors), strict=True)]


def note(name: str, data: bytes) -> None:
    with Path(os.environ["BENCHMARK_FOLDER"], name).open("ab", buffering=0) as file:
        file.write(data)


def require_averaging(folder: Path, sites: int, rounds: int) -> None:
    """Only a mean over all sites moves the weights by NOISE a round, with a spread of NOISE / sqrt(sites)."""
    probes = np.fromfile(folder / "probes", np.float32, rounds * sites * PROBED)
    steps = np.diff(probes.reshape(rounds, sites, PROBED), axis=0) / NOISE
    drift, spread = steps.mean(axis=2), steps.std(axis=2) * math.sqrt(sites)
    if not np.allclose([drift, spread], 1, rtol=0, atol=0.04):
        raise RuntimeError(f"The model is not the sites' mean: drift {drift}, spread {spread}; expected 1.")
