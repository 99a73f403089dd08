"""Small schemas, records and model.py texts for the trainer's tests."""

import textwrap

import numpy as np

from fedseal.trainer.config import TrainingConfig
from fedseal.trainer.data.records import Records
from fedseal.trainer.data.schema import ArraySchema, ImageSchema
from fedseal.trainer.learner import Learner, create

THREE_CLASSES = ArraySchema(kind="array", shape=[4], ranges=[(-8, 8)] * 4, classes=["a", "b", "c"])
TWO_CLASSES = ArraySchema(kind="array", shape=[4], ranges=[(-8, 8)] * 4, classes=["a", "b"])
REGRESSION = ArraySchema(kind="array", shape=[4], ranges=[(-8, 8)] * 4, target_range=(0, 2000))
IMAGES = ImageSchema(kind="image", channels=1, height=6, width=6, classes=["a", "b", "c"])


def model_code(*layers, then="", hooks=""):
    """A model.py for a Sequential of these layers. `then` is a statement on `model`."""
    return (
        "import torch\nfrom torch import nn\n"
        "def build_model(schema):\n"
        f"    model = nn.Sequential({', '.join(layers)})\n"
        f"    {then}\n"
        "    return model\n"
    ) + textwrap.dedent(hooks)


HEAD = "nn.LazyLinear(schema.outputs)"
LINEAR = model_code(HEAD)
NETWORK = model_code("nn.Linear(4, 8)", "nn.ReLU(inplace=True)", HEAD)
BATCH_NORM_LAYERS = ("nn.Conv2d(1, 4, 3)", "nn.BatchNorm2d(4)", "nn.ReLU()", "nn.Flatten()", HEAD)
BATCH_NORM_CNN = model_code(*BATCH_NORM_LAYERS)


def start(code, schema=THREE_CLASSES, weights_file=None, **settings):
    blueprint, state = create(code, schema, TrainingConfig(**settings), weights_file, seed=0)
    return Learner(blueprint), state


def blobs(rows, labels=(0, 1, 2), seed=0):
    """Class k stands out in column k."""
    rng = np.random.default_rng(seed)
    chosen = np.resize(np.array(labels, np.int64), rows)
    return Records((rng.normal(size=(rows, 4)) + 4 * np.eye(4)[chosen]).astype(np.float32), chosen)


def stripes(rows, seed=0):
    """Class k has a bright row 2k."""
    labels = np.arange(rows) % 3
    images = np.random.default_rng(seed).uniform(0, 0.3, (rows, 1, 6, 6)).astype(np.float32)
    images[np.arange(rows), 0, 2 * labels] += 0.7
    return Records(images, labels)


def prices(rows, seed=0):
    values = np.random.default_rng(seed).normal(size=(rows, 4)).astype(np.float32)
    return Records(values, 1000 + 100 * values[:, 0])
