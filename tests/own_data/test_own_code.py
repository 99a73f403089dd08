"""A user's own Dataset, and a BatchNorm CNN of their own under FedAdam, through the real chain."""

import re

import torch
from safetensors.torch import load_file
from support.models import BATCH_NORM_LAYERS, model_code
from support.own_data import fedseal, report

DATASET = """
import torch
from torch.utils.data import TensorDataset

def dataset():
    labels = torch.arange(240) % 3
    images = 0.3 * torch.rand(240, 1, 8, 8, generator=torch.Generator().manual_seed(0))
    images[torch.arange(240), 0, 3 * labels] += 0.7
    return TensorDataset(images, labels)
"""


def test_a_batch_norm_cnn_learns_a_dataset_under_fedadam(tmp_path):
    (tmp_path / "stripes.py").write_text(DATASET)
    fedseal(tmp_path, "init", "--from", "stripes.py")
    (tmp_path / "model.py").write_text(
        model_code(*BATCH_NORM_LAYERS, then="model[1].num_batches_tracked += 7")
    )
    settings = tmp_path / "run.toml"
    settings.write_text(re.sub('algorithm = "fedavg"', 'algorithm = "fedadam"', settings.read_text()))

    run = report(tmp_path, "simulate", "run.toml", "stripes.py", "--rounds", 5, "--seed", 0)
    assert run["metrics"]["accuracy"] > 0.95
    weights = load_file(tmp_path / "out/model/weights.safetensors")
    counter, variance = weights["1.num_batches_tracked"], weights["1.running_var"]
    assert (counter.dtype, counter.item()) == (torch.int64, 7)
    # From 1, five Adam steps of 0.01 could not have come this far: variances are plainly averaged.
    assert ((variance >= 0) & (variance < 0.8)).all()
