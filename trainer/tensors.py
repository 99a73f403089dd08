"""Which of a model's tensors travel, and moving them to and from one flat vector."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from .errors import TrainerError
from .model_code import load_tensors, named_tensors
from .state import Kind, Layout, Slot


def frozen_layers(model: nn.Module) -> list[nn.Module]:
    """Those with parameters, all frozen. They stay in eval mode, so BatchNorm keeps its statistics."""
    return [
        layer for layer in model.modules() if {each.requires_grad for each in layer.parameters()} == {False}
    ]


def fixed_tensors(model: nn.Module) -> dict[str, Tensor]:
    """What does not travel: frozen parameters, and the buffers that there is no sense in averaging."""
    frozen = {id(buffer) for layer in frozen_layers(model) for buffer in layer.buffers()}
    persistent = model.state_dict().keys()
    return {
        name: parameter for name, parameter in model.named_parameters() if not parameter.requires_grad
    } | {
        name: buffer
        for name, buffer in model.named_buffers()
        if id(buffer) in frozen
        or name not in persistent
        or not buffer.is_floating_point()
        or not buffer.isfinite().all()
    }


def lay_out(model: nn.Module, fixed: Collection[str]) -> Layout:
    slots: list[Slot] = []
    for name, tensor in named_tensors(model).items():
        if name not in fixed:
            start = slots[-1].span.stop if slots else 0
            slots.append(Slot(name, tuple(tensor.shape), _kind(name, tensor), start))
    if not any(slot.kind == "parameter" for slot in slots):
        raise TrainerError("The model of model.py has nothing to train. Leave at least one layer unfrozen.")
    return Layout(tuple(slots))


def flatten(model: nn.Module, layout: Layout) -> np.ndarray:
    tensors = named_tensors(model)
    return torch.cat([tensors[slot.name].detach().reshape(-1) for slot in layout.slots]).cpu().numpy()


def unflatten(weights: np.ndarray, layout: Layout) -> dict[str, Tensor]:
    if len(weights) != layout.length:
        raise TrainerError(
            f"The global model has {len(weights):,} values, but model.py builds {layout.length:,} here. "
            "Use the run's own model.py, and the same versions of the libraries that it imports."
        )
    vector = torch.tensor(weights)
    return {slot.name: vector[slot.span].view(slot.shape) for slot in layout.slots}


def to_safetensors(tensors: dict[str, Tensor]) -> bytes:
    plain = torch.contiguous_format
    return safetensors.torch.save(
        {name: tensor.detach().cpu().clone(memory_format=plain) for name, tensor in tensors.items()}
    )


def from_safetensors(data: bytes, source: str) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load(data)
    except SafetensorError as error:
        raise TrainerError(
            f"{source} can't be read as safetensors: {error}. Save weights with safetensors.torch.save_model."
        ) from error


def load_pretrained(model: nn.Module, path: Path) -> None:
    """Takes the tensors whose name and shape match. The rest, such as a new head, start fresh."""
    try:
        offered = from_safetensors(path.read_bytes(), str(path))
    except OSError as error:
        raise TrainerError(f"Can't read the weights {path}: {error.strerror}. Correct the path.") from error
    wanted = model.state_dict(keep_vars=True)
    matching = {
        id(wanted[name]): value
        for name, value in offered.items()
        if name in wanted and wanted[name].shape == value.shape
    }
    if 2 * len(matching) < max(len(offered), 1):
        raise TrainerError(
            f"Only {len(matching)} of the {len(offered)} tensors in {path} match by name and shape. "
            f"The file has {sorted(offered)[:3]}, the model {sorted(wanted)[:3]}. Give this model's weights."
        )
    for name, parameter in model.named_parameters():
        if not parameter.requires_grad and id(parameter) not in matching:
            raise TrainerError(
                f"'{name}' is frozen, but {path} has no such tensor of shape {tuple(parameter.shape)}, "
                "so it would stay random. Add it to the file, or unfreeze it."
            )
    tensors = named_tensors(model)
    load_tensors(model, {name: matching[id(each)] for name, each in tensors.items() if id(each) in matching})


def _kind(name: str, tensor: Tensor) -> Kind:
    if isinstance(tensor, nn.Parameter):
        return "parameter"
    return "variance" if name.endswith("running_var") else "buffer"
