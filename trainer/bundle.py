"""Exporting a model as a folder that predicts on its own."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .data.portable import PORTABLE_MODULES, schema_to_json
from .data.schema import Schema
from .errors import TrainerError
from .learner import Blueprint, Learner
from .loader import FORMAT, MANIFEST, VERSION, Bundle, hashes, read_manifest
from .model_code import named_tensors
from .state import GlobalState
from .tensors import to_safetensors

__all__ = ["Bundle", "check_destination", "write_bundle"]

_RUNTIME = "fedseal_bundle"
_RUNTIME_MODULES = ("__init__.py", "loader.py", "model_code.py", *PORTABLE_MODULES)

_MODEL_CARD = """\
# Model card

A {task} model with {parameters:,} parameters, trained across sites with fedseal.
This folder holds no training row. Its scaling statistics are pooled over all sites.

## Origin and scores

{facts}

## Data

{data}

## Use

With fedseal, run `fedseal predict THIS_FOLDER FILE`. Without it, you need torch, pandas, safetensors and
whatever model.py imports. Loading runs model.py, so read that first.

```python
import sys

sys.path.insert(0, "THIS_FOLDER")
from {runtime}.loader import Bundle

bundle = Bundle.load("THIS_FOLDER")
predictions = bundle.predict(bundle.read("FILE"))
print({result})
```
"""


def write_bundle(directory: Path, blueprint: Blueprint, state: GlobalState, card: Mapping[str, Any]) -> None:
    """Executes the blueprint's code. Over an older bundle, it replaces only a bundle's own files."""
    check_destination(directory)
    model = Learner(blueprint).predictor(state).model
    parameters = sum(parameter.numel() for parameter in model.parameters())
    files = {
        "weights.safetensors": to_safetensors(named_tensors(model)),
        "model.py": blueprint.code.encode(),
        "schema.json": schema_to_json(blueprint.schema).encode(),
        "statistics.json": _json(state.statistics.tolist()),
        "card.json": _json(dict(card)),
        "README.md": _model_card(card, blueprint.schema, parameters).encode(),
        **{f"{_RUNTIME}/{name}": (Path(__file__).parent / name).read_bytes() for name in _RUNTIME_MODULES},
    }
    # The manifest lands first, so an export that is cut short reads as a damaged bundle and can be redone.
    manifest = {"format": FORMAT, "version": VERSION, "sha256": hashes(files)}
    try:
        _write_together(directory, {MANIFEST: _json(manifest), **files})
    except OSError as error:
        raise TrainerError(f"Can't write to {directory}: {error.strerror}. Choose another folder.") from error


def check_destination(directory: Path) -> None:
    """Raises if a bundle there would overwrite something else. Call it before a long run, too."""
    is_free = not directory.exists() or (directory.is_dir() and not any(directory.glob("*")))
    if not is_free and read_manifest(directory) is None:
        raise TrainerError(f"{directory} exists and is not a bundle. Choose a new or empty folder.")


def _write_together(directory: Path, files: Mapping[str, bytes]) -> None:
    """Nothing is replaced until everything is on disk."""
    directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=directory, prefix=".export-") as staging:
        for index, content in enumerate(files.values()):
            Path(staging, str(index)).write_bytes(content)
        for index, name in enumerate(files):
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            Path(staging, str(index)).replace(directory / name)


def _model_card(card: Mapping[str, Any], schema: Schema, parameters: int) -> str:
    inputs = {"columns": schema.feature_names} if schema.kind == "table" else {"shape": schema.raw_shape}
    outcome = {"classes": schema.classes} if schema.classes else {"target range": schema.target_range}
    return _MODEL_CARD.format(
        task=schema.task,
        parameters=parameters,
        facts=_listing(card),
        data=_listing({"kind": schema.kind, **inputs, **outcome}),
        runtime=_RUNTIME,
        result="predictions.labels, predictions.probabilities" if schema.classes else "predictions.values",
    )


def _listing(facts: Mapping[str, Any], indent: str = "    ") -> str:
    """A Markdown code block with control characters escaped, in which users' text stays text."""
    lines = []
    for name, value in facts.items():
        label = f"{indent}{repr(str(name))[1:-1]}:"
        if isinstance(value, Mapping):
            lines += [label, _listing(value, indent + "  ")]
        elif value is not None:
            lines.append(f"{label} {value:.6g}" if isinstance(value, float) else f"{label} {value!r}")
    return "\n".join(lines)


def _json(value: Any) -> bytes:
    return json.dumps(value, indent=1).encode() + b"\n"
