"""Predicting with an exported model. A bundle carries a copy of this file, so it needs no fedseal."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
import safetensors.torch
import torch

from .data.encoding import Encoder
from .data.load import load
from .data.portable import schema_from_json
from .data.records import Records
from .data.schema import Schema
from .errors import TrainerError
from .model_code import Predictor, blamed_on_model, build, execute, load_tensors, named_tensors, rows_at_once

FORMAT = "fedseal bundle"
VERSION = 1
MANIFEST = "bundle.json"
# They only make sense together, so the manifest holds their hashes.
HASHED_FILES = ("weights.safetensors", "schema.json", "statistics.json", "card.json")


@dataclass(frozen=True, eq=False)
class Predictions:
    """Labels and probabilities for classes, or values for regression. What does not apply is empty."""

    labels: list[str]
    probabilities: np.ndarray
    """A row for each record, and a column for each of the schema's classes."""
    values: np.ndarray
    """In the target's own units."""


@dataclass(frozen=True, eq=False)
class Bundle:
    schema: Schema
    card: dict[str, Any]
    predictor: Predictor

    @classmethod
    def load(cls, directory: Path | str) -> "Bundle":
        """Runs the bundle's model.py, so load only a bundle that you would trust as a program."""
        directory = Path(directory)
        manifest = read_manifest(directory)
        if manifest is None:
            raise TrainerError(f"{directory} is not a bundle. Give the folder that `fedseal export` wrote.")
        if manifest.get("version") != VERSION:
            raise TrainerError(
                f"{directory} has bundle format {manifest.get('version')}, not {VERSION}. Upgrade fedseal."
            )
        try:
            files = {name: (directory / name).read_bytes() for name in (*HASHED_FILES, "model.py")}
        except OSError as error:
            raise TrainerError(f"Can't read {error.filename}: {error.strerror}. Export it again.") from error
        if manifest.get("sha256") != hashes(files):
            raise TrainerError(
                f"The files in {directory} don't match the hashes in {MANIFEST}. Export it again."
            )

        schema = schema_from_json(files["schema.json"].decode())
        model = build(execute(files["model.py"].decode(errors="replace")), schema)
        weights = safetensors.torch.load(files["weights.safetensors"])
        load_tensors(model, weights)
        if len(named_tensors(model)) > len(weights):
            raise TrainerError(f"model.py builds more tensors than {directory} holds. Export it again.")
        encoder = Encoder(schema, np.array(json.loads(files["statistics.json"]), np.float64))
        return cls(schema, json.loads(files["card.json"]), Predictor(encoder, model, schema))

    def read(self, path: Path | str, renames: Mapping[str, str] = MappingProxyType({})) -> Records:
        """Reads data as the sites did, but needs no target. Of MNIST's idx files it takes the test images."""
        return load(path, self.schema, renames=renames, labelled=False, part="test")

    @torch.no_grad()
    def predict(self, records: Records) -> Predictions:
        step = rows_at_once(self.schema)
        outputs = torch.empty(len(records), self.schema.outputs, dtype=torch.float64)
        for start in range(0, len(records), step):
            raw = torch.from_numpy(records.raw(slice(start, start + step)))
            with blamed_on_model("in prediction"):
                outputs[start : start + step] = self.predictor(raw)
        if len(broken := np.flatnonzero(~outputs.isfinite().all(dim=1).numpy())):
            raise TrainerError(
                f"The model's output for row {broken[0] + 1} is not finite. Check that row, "
                "or export an earlier round."
            )
        if self.schema.task == "regression":
            return Predictions([], np.empty((len(records), 0)), outputs[:, 0].numpy())
        labels = np.array(self.schema.classes, object)[outputs.argmax(dim=1).numpy()].tolist()
        return Predictions(labels, outputs.softmax(dim=1).numpy(), np.empty(0))


def read_manifest(directory: Path) -> dict[str, Any] | None:
    """None unless the folder is a bundle."""
    try:
        manifest = json.loads((directory / MANIFEST).read_bytes())
    except (OSError, ValueError, RecursionError):
        return None
    return manifest if isinstance(manifest, dict) and manifest.get("format") == FORMAT else None


def hashes(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(files[name]).hexdigest() for name in HASHED_FILES}
