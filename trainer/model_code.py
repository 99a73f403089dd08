"""Running the text of a model.py. A bundle carries a copy of this file."""

import secrets
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType

import torch
from torch import Tensor, nn

from .data.encoding import Encoder
from .data.schema import Schema
from .errors import TrainerError

_FILE_NAME = "<model.py>"


class Predictor(nn.Module):
    """From raw rows to logits, or to a column of values in the target's own units."""

    def __init__(self, encoder: Encoder, model: nn.Module, schema: Schema) -> None:
        super().__init__()
        self.encoder = encoder
        self.model = model
        self._is_regression = schema.task == "regression"
        self.eval()

    def forward(self, raw: Tensor) -> Tensor:
        outputs = self.model(self.encoder(raw))
        return self.encoder.unscale_target(outputs) if self._is_regression else outputs


def execute(code: str) -> ModuleType:
    """Runs the code as a module of its own, which no import can reach."""
    module = ModuleType(f"fedseal_model_{secrets.token_hex(8)}")
    # A dataclass looks its module up by name while it is being defined.
    sys.modules[module.__name__] = module
    try:
        with blamed_on_model("to load"):
            exec(compile(code.removeprefix("\ufeff"), _FILE_NAME, "exec", dont_inherit=True), vars(module))
    finally:
        del sys.modules[module.__name__]
    return module


def build(module: ModuleType, schema: Schema) -> nn.Module:
    """The module's model, in eval mode, once it has shown that it fits the schema."""
    if not callable(getattr(module, "build_model", None)):
        raise TrainerError("model.py has no build_model(schema). Define it, returning a torch module.")
    with blamed_on_model("in build_model(schema)"):
        model = module.build_model(schema)
    if not isinstance(model, nn.Module):
        raise TrainerError(f"build_model in model.py returned {type(model).__name__}. Return a torch module.")
    model.float().eval()

    inputs = torch.zeros(2, *schema.input_shape)
    with blamed_on_model(f"on a batch of the schema's input shape, {tuple(inputs.shape)}"), torch.no_grad():
        outputs = model(inputs)
    found = tuple(outputs.shape) if isinstance(outputs, Tensor) else f"a {type(outputs).__name__}"
    if found != (2, schema.outputs):
        raise TrainerError(
            f"For 2 rows, the model of model.py returns {found}, but the schema needs the shape "
            f"{(2, schema.outputs)}. End it in a layer with schema.outputs units."
        )
    _prefer_channels_last(model, inputs)
    return model


def named_tensors(model: nn.Module) -> dict[str, Tensor]:
    """Parameters and buffers. A tied tensor appears once."""
    return dict(model.named_parameters()) | dict(model.named_buffers())


@torch.no_grad()
def load_tensors(model: nn.Module, values: Mapping[str, Tensor]) -> None:
    tensors = named_tensors(model)
    for name, value in values.items():
        if name not in tensors or tensors[name].shape != value.shape:
            raise TrainerError(
                f"Here, model.py builds no tensor '{name}' of shape {tuple(value.shape)}, as it did when the "
                "run began. Install the same versions of the libraries that it imports."
            )
        tensors[name].copy_(value)


def rows_at_once(schema: Schema) -> int:
    """A batch for inference whose activations stay small."""
    return max(1, min(4096, 2**18 // torch.Size(schema.input_shape).numel()))


@contextmanager
def blamed_on_model(doing: str) -> Iterator[None]:
    """Turns whatever the user's code raises into one message, with its line in model.py."""
    try:
        yield
    except TrainerError:
        raise
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename == _FILE_NAME
        ]
        place = f", at line {lines[-1]}" if lines else ""
        remedy = "Install what it imports." if isinstance(error, ImportError) else "Correct model.py."
        cause = f"{type(error).__name__}: {error}".rstrip(".")
        raise TrainerError(f"model.py failed {doing}{place}: {cause}. {remedy}") from error


@torch.no_grad()
def _prefer_channels_last(model: nn.Module, inputs: Tensor) -> None:
    """Convolution and pooling are quicker in this layout, but a model that calls view() may refuse it."""
    kernels = [layer.weight for layer in model.modules() if isinstance(layer, nn.Conv2d)]
    if not kernels:
        return
    originals = [kernel.data for kernel in kernels]
    for kernel in kernels:
        kernel.data = kernel.data.to(memory_format=torch.channels_last)
    try:
        model(inputs)
    except RuntimeError:
        for kernel, original in zip(kernels, originals, strict=True):
            kernel.data = original
