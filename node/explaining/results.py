"""Explanations in the data's own columns and units, as arrays, JSON, pictures and shap's type."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...explainer.attributions import Attributions
from ...explainer.config import Method
from ...explainer.features import GRID
from ...trainer.data.records import describe_row
from ...trainer.data.schema import Schema, TableSchema
from ..runs.manifest import explained_output

if TYPE_CHECKING:
    import shap


@dataclass(frozen=True, eq=False)
class Explanation:
    """For each row, `base + values.sum()` is `output`: that of its label, or the predicted number."""

    schema: Schema = field(repr=False)
    features: list[str]
    rows: np.ndarray = field(repr=False)
    labels: list[str]
    base: np.ndarray  # (rows,)
    values: np.ndarray  # (rows, features)
    output: np.ndarray  # (rows,)
    # Of a federated explanation: the sites whose rows are the background, and those left out.
    sites: list[str] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        columns = zip(
            self.labels, self.output.tolist(), self.base.tolist(), self.values.tolist(), strict=True
        )
        rows = [
            {"row": number, "label": label, "output": output, "base": base, "values": values}
            for number, (label, output, base, values) in enumerate(columns, 1)
        ]
        return _heading(self) | {"rows": rows}

    def to_shap(self) -> "shap.Explanation":
        from ...explainer.explanation import to_shap

        found = Attributions(self.base, self.values, self.output)
        if self.rows.ndim > 2:
            return to_shap(found, self.features)
        return to_shap(found, self.features, self.rows, [describe_row(self.schema, row) for row in self.rows])

    def draw(self, directory: Path | str) -> list[Path]:
        """Waterfalls, importance bars and a beeswarm, or an overlay for images. Each as PNG, then SVG."""
        from .pictures import draw_explanation

        return draw_explanation(self, Path(directory))


@dataclass(frozen=True, eq=False)
class Importance:
    """Mean |SHAP| over the sites' own rows."""

    schema: Schema = field(repr=False)
    features: list[str]
    labels: list[str]
    values: np.ndarray  # (labels, features)
    sites: list[str]
    absent: list[str]

    def to_json(self) -> dict[str, Any]:
        pairs = zip(self.labels, self.values.tolist(), strict=True)
        return _heading(self) | {"importance": [{"label": label, "values": each} for label, each in pairs]}

    def draw(self, directory: Path | str) -> list[Path]:
        from .pictures import draw_importance

        return draw_importance(self, Path(directory))


def feature_names(schema: Schema, method: Method) -> list[str]:
    """Columns, or an image's patches or pixels in reading order."""
    if len(schema.raw_shape) == 1:
        return schema.feature_names
    kind, grid = ("pixel", schema.raw_shape[1:]) if method == "gradient" else ("patch", (GRID, GRID))
    return [f"{kind} {down + 1},{across + 1}" for down, across in np.ndindex(*grid)]


def output_names(schema: Schema) -> list[str]:
    return schema.classes or [schema.target.name if isinstance(schema, TableSchema) else "value"]


def scale_of(schema: Schema) -> str:
    """What an output is measured in."""
    if schema.task == "regression":
        return "value"
    return "probability" if explained_output(schema) == "probability" else "logit"


def _heading(result: Explanation | Importance) -> dict[str, Any]:
    attendance = {"sites": result.sites, "absent": result.absent} if result.sites else {}
    return {"features": result.features, "scale": scale_of(result.schema), **attendance}
