"""Which pictures show a result, and what they are called."""

from pathlib import Path

import numpy as np

from ...explainer import plots
from ...trainer.data.records import describe_row
from ...trainer.data.schema import CategoryColumn, ImageSchema, TableSchema
from .results import Explanation, Importance, output_names, scale_of

MAX_WATERFALLS = 3


def draw_explanation(result: Explanation, directory: Path) -> list[Path]:
    if result.rows.ndim > 2:
        return _overlay(result, directory)
    paths = [
        path
        for row in range(len(result.rows))[:MAX_WATERFALLS]
        for path in _waterfall(result, row, directory)
    ]
    values, subject = _comparable(result)
    sizes = np.abs(values).mean(axis=0, keepdims=True)
    title = f"What moves {subject}, in {len(values):,} {'row' if len(values) == 1 else 'rows'}"
    paths += plots.importance_bars(sizes, result.features, [subject], directory / "importance", title=title)
    return paths + plots.beeswarm(
        values, _ordered_cells(result), result.features, directory / "beeswarm", title=title
    )


def draw_importance(result: Importance, directory: Path) -> list[Path]:
    # Two probabilities mirror each other, so showing both would only double every bar.
    shown = (
        slice(1, None)
        if len(result.labels) == 2 and scale_of(result.schema) == "probability"
        else slice(None)
    )
    title = f"Importance over the rows of {len(result.sites)} sites"
    return plots.importance_bars(
        result.values[shown], result.features, result.labels[shown], directory / "importance", title=title
    )


def _overlay(result: Explanation, directory: Path) -> list[Path]:
    images = result.rows
    if not isinstance(result.schema, ImageSchema):
        images = np.nan_to_num(images)
        images = (images - images.min()) / (np.ptp(images) or 1)
    title = "Red raises the prediction, blue lowers it"
    return plots.image_overlay(images, result.values, result.labels, directory / "overlay", title=title)


def _waterfall(result: Explanation, row: int, directory: Path) -> list[Path]:
    label = result.labels[row]
    return plots.waterfall(
        float(result.base[row]),
        result.values[row],
        result.features,
        describe_row(result.schema, result.rows[row]),
        directory / f"waterfall-{row + 1}",
        title=f"Row {row + 1}: {label}",
        output_name=f"Probability of {label}" if result.schema.classes else f"Predicted {label}",
    )


def _comparable(result: Explanation) -> tuple[np.ndarray, str]:
    """The values on one axis, and its name. Of two classes, what raises one lowers the other as much."""
    names = output_names(result.schema)
    if len(names) == 1:
        return result.values, names[0]
    if len(names) > 2:
        return result.values, "the predicted class"
    signs = np.array([1 if label == names[1] else -1 for label in result.labels])
    return result.values * signs[:, None], f"the probability of {names[1]}"


def _ordered_cells(result: Explanation) -> np.ndarray:
    """The rows, with NaN for categories, whose codes are neither high nor low."""
    if not isinstance(result.schema, TableSchema):
        return result.rows
    return np.where(
        [isinstance(each, CategoryColumn) for each in result.schema.features], np.nan, result.rows
    )
