import sys

import pytest
import torch
from safetensors.torch import save_file
from support.models import HEAD, IMAGES, LINEAR, REGRESSION, blobs, model_code, start, stripes

from fedseal.trainer.errors import TrainerError

FROZEN_BACKBONE = model_code("nn.Linear(4, 8)", HEAD, then="model[0].requires_grad_(False)")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def build_model(:", "failed to load: SyntaxError.*line 1"),
        ("\nimport no_such_library", "at line 2.*no_such_library.*Install"),
        ("raise SystemExit(3)", "failed to load"),
        ("", "no build_model"),
        ("def build_model(): ...", "failed in build_model"),
        ("def build_model(schema): ...", "returned NoneType"),
        (model_code("nn.Linear(5, 3)"), r"input shape, \(2, 4\)"),
        (model_code("nn.Linear(4, 1)"), r"returns \(2, 1\), but the schema needs the shape \(2, 3\)"),
        (model_code("nn.LSTM(4, 3)"), "returns a tuple"),
        (model_code(HEAD, "nn.Softmax(1)"), "Remove its softmax"),
        (model_code("nn.Linear(4, 3)", then="model.requires_grad_(False)"), "nothing to train"),
        (model_code("nn.Linear(4, 3)", then="model[0].bias.data /= 0"), "NaN or infinity"),
        (model_code(HEAD, hooks="def train_step(*_): return 1 / 0"), "in training, at line 7"),
        (model_code(HEAD, hooks="def evaluate_step(*_): return 1 / 0"), "in evaluation, at line 7"),
        (
            model_code(HEAD, then="x = torch.randn(3); model.register_forward_hook(lambda _, __, y: y + x)"),
            "register_buffer",
        ),
    ],
)
def test_a_faulty_model_gets_one_message(code, message):
    with pytest.raises(TrainerError, match=message):
        start(code)


def test_class_weights_must_fit_the_schema():
    with pytest.raises(TrainerError, match=r"names \['z'\]"):
        start(LINEAR, class_weights={"z": 2})
    with pytest.raises(TrainerError, match="target is a number"):
        start(LINEAR, REGRESSION, class_weights="balanced")


def test_model_code_as_people_write_it_runs_and_leaves_no_trace():
    code = """\ufefffrom __future__ import annotations
from dataclasses import dataclass
import torch
from torch import nn

@dataclass
class Sizes:
    channels: int = 4

class Net(nn.Module):
    def __init__(self, outputs):
        super().__init__()
        self.conv, self.head = nn.Conv2d(1, Sizes().channels, 3), nn.Linear(64, outputs)
        self.unused = nn.Linear(2, 2)
        self.register_buffer("mask", torch.tensor([0, -torch.inf]))
        self.register_buffer("shift", torch.randn(64), persistent=False)

    def forward(self, images):
        return self.head(self.conv(images).view(len(images), -1) + self.shift)

def build_model(schema):
    return Net(schema.outputs)

if __name__ == "__main__":
    raise SystemExit
""".replace("\n", "\r\n")
    path = list(sys.path)
    learner, state = start(code, IMAGES)
    assert torch.tensor(learner.train(state, stripes(9), 0.1, 1)).isfinite().all()
    assert not learner.layout.mask("buffer").any()
    assert sys.path == path and not [name for name in sys.modules if name.startswith("fedseal_model")]


def test_pretrained_weights_fill_the_backbone_and_leave_a_new_head(tmp_path):
    backbone = {"0.weight": torch.randn(8, 4), "0.bias": torch.randn(8)}
    save_file(backbone | {"1.weight": torch.ones(1000, 8), "1.bias": torch.ones(1000)}, tmp_path / "w")
    learner, state = start(FROZEN_BACKBONE, weights_file=tmp_path / "w")
    assert torch.equal(learner.predictor(state).model[0].weight, backbone["0.weight"])
    assert len(learner.train(state, blobs(9), 0.1, 1)) == 3 * 8 + 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Can't read"),
        (b"PK\x03\x04 a pickle in a zip", "can't be read as safetensors"),
        ({"module.0.weight": torch.ones(8, 4)}, "Only 0 of the 1"),
        ({"0.weight": torch.ones(8, 4)}, "'0.bias' is frozen"),
    ],
)
def test_wrong_weights_get_a_message(tmp_path, content, message):
    if isinstance(content, dict):
        save_file(content, tmp_path / "w")
    elif content:
        (tmp_path / "w").write_bytes(content)
    with pytest.raises(TrainerError, match=message):
        start(FROZEN_BACKBONE, weights_file=tmp_path / "w")
