"""The demo's run: the paper's CNN on the bundled MNIST sample."""

from pathlib import Path

from ...trainer.data.schema import ImageSchema
from ...trainer.defaults import MNIST_TRAINING
from ...trainer.templates import __file__ as templates
from ..config.run import RunConfig
from ..sample import __file__ as sample

TRAINING_FILE = Path(sample).with_name("mnist-train.npz")
TEST_FILE = Path(sample).with_name("mnist-test.npz")


def demo_config() -> RunConfig:
    schema = ImageSchema(kind="image", channels=1, height=28, width=28, classes=list("0123456789"))
    code = Path(templates).with_name("mnist_cnn.py")
    return RunConfig.model_validate({"schema": schema, "model": {"code": code}, "training": MNIST_TRAINING})
