"""The models and settings that a run starts from."""

from importlib import resources

from .config import TrainingConfig

MNIST_TRAINING = TrainingConfig(rounds=5, batch_size=32, learning_rate=0.03, weight_decay=5e-4, holdout=0.1)


def template(name: str) -> str:
    """The text of a model.py in templates/."""
    return resources.files(__package__).joinpath("templates", f"{name}.py").read_text(encoding="utf-8")


MNIST_CNN = template("mnist_cnn")
