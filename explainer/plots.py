"""Pictures of SHAP values, each written as PNG and SVG beside a path stem.

They use no pyplot and change no matplotlib setting, so any thread may draw them, with or without a display.
"""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure

from .canvas import GREY, INK, MAX_ROWS, chart, label_rows, legible, save, set_title
from .errors import ExplainerError
from .features import GRID, patch_of_pixel

RAISES, LOWERS = "#d6334c", "#2274c9"
LOW_TO_HIGH = LinearSegmentedColormap.from_list("low_to_high", [LOWERS, "#9a6fb8", RAISES])
SIGNED = LinearSegmentedColormap.from_list("signed", [LOWERS, "white", RAISES])
CLASS_COLOURS = [
    *(LOWERS, "#ee8a2b", "#2e9e6b", RAISES, "#8a63bd"),
    *("#e3c230", "#45b8cf", "#8c5a44", "#e58bc0", "#27406b"),
]
MAX_DOTS = 2000
MAX_IMAGES = 40


def waterfall(
    base: float,
    values: np.ndarray,
    feature_names: Sequence[str],
    cells: Sequence[str],
    stem: Path,
    *,
    title: str = "",
    output_name: str = "Model output",
) -> list[Path]:
    """One row's path from the base value up to its output. `cells` are the row's cells in original units."""
    values = _checked(values, 1, len(feature_names), len(cells))
    shown, rest = _largest(np.abs(values))
    labels = [f"{legible(feature_names[i], 32)} = {legible(cells[i], 26)}" for i in shown]
    changes = values[shown]
    if rest:
        labels.append(f"{len(rest)} other features")
        changes = np.append(changes, values[rest].sum())
    ends = base + changes[::-1].cumsum()[::-1]
    starts, rows = ends - changes, np.arange(len(changes))
    span = np.ptp([base, *ends]) or 1.0
    digits = max(2 - math.floor(math.log10(span)), 0)

    figure, axes = chart(len(labels) + 2, title, output_name)
    axes.barh(rows, changes, 0.66, starts, color=[RAISES if change > 0 else LOWERS for change in changes])
    axes.vlines(starts[:-1], rows[:-1] - 0.33, rows[1:] + 0.33, color=GREY, linewidth=0.8)
    for row, (change, right) in enumerate(zip(changes, np.maximum(starts, ends), strict=True)):
        _note(axes, f"{change:+z,.{digits}f}", right, row, RAISES if change > 0 else LOWERS)
    for name, value, row, bar in (("output", ends[0], -1, 0.33), ("base", base, len(rows), len(rows) - 1.33)):
        axes.plot([value, value], [row, bar], color=INK, linewidth=0.8, marker="o", markevery=[0], ms=4)
        _note(axes, f"{name} {value:z,.{digits}f}", value, row, INK)
    axes.set_xlim(min(base, *ends) - 0.04 * span, max(base, *ends) + 0.24 * span)
    label_rows(axes, labels, margin=1.7)
    return save(figure, stem)


def importance_bars(
    importance: np.ndarray,
    feature_names: Sequence[str],
    class_names: Sequence[str],
    stem: Path,
    *,
    title: str = "",
) -> list[Path]:
    """Mean |SHAP| as (classes, features): a bar for each leading feature, in parts by class."""
    importance = _checked(importance, 2, len(feature_names))
    _checked(importance.T, 2, len(class_names))
    shown, rest = _largest(importance.sum(axis=0))
    classes, other_classes = _largest(importance.sum(axis=1), len(CLASS_COLOURS))
    parts = [
        (legible(class_names[i], 24), importance[i, shown], colour)
        for i, colour in zip(sorted(classes), CLASS_COLOURS, strict=False)
    ]
    if other_classes:
        parts.append((f"{len(other_classes)} other classes", importance[other_classes].sum(0)[shown], GREY))

    figure, axes = chart(len(shown), title, "Mean |SHAP value|" + _left_out(shown, rest))
    rows, totals, bars = np.arange(len(shown)), np.zeros(len(shown)), []
    for _, widths, colour in parts:
        bars.append(axes.barh(rows, widths, 0.66, totals, color=colour))
        totals = totals + widths
    longest = totals.max() or 1.0
    digits = max(2 - math.floor(math.log10(longest)), 0)
    for row, total in enumerate(totals):
        _note(axes, f"{total:,.{digits}f}", total, row, INK)
    axes.set_xlim(0, 1.14 * longest)
    if len(parts) > 1:
        legend = axes.legend(bars, [part[0] for part in parts], loc="upper left", bbox_to_anchor=(1, 1))
        legend.set_frame_on(False)
        for text in legend.get_texts():
            text.set(parse_math=False, color=INK)
    label_rows(axes, [legible(feature_names[i], 44) for i in shown])
    return save(figure, stem)


def beeswarm(
    values: np.ndarray, data: np.ndarray, feature_names: Sequence[str], stem: Path, *, title: str = ""
) -> list[Path]:
    """A dot for each row and leading feature, coloured by `data`. NaN, as for a category, is grey."""
    values, data = _checked(values, 2, len(feature_names)), np.asarray(data, dtype=np.float64)
    if data.shape != values.shape:
        raise ExplainerError(f"The values have shape {values.shape} and the data {data.shape}. Match them.")
    shown, rest = _largest(np.abs(values).mean(axis=0))
    dots = np.random.default_rng(0).permutation(len(values))[:MAX_DOTS]
    values, data = values[dots], data[dots]

    figure, axes = chart(len(shown), title, "SHAP value" + _left_out(shown, rest))
    axes.axvline(0, color=GREY, linewidth=0.8, zorder=0.9)
    colours = LOW_TO_HIGH.with_extremes(bad=GREY)
    bin_width = (np.ptp(values[:, shown]) or 1.0) / 90
    for row, feature in enumerate(shown):
        x, shades = values[:, feature], colours(_low_to_high(data[:, feature]))
        axes.scatter(x, row + _swarm(x / bin_width), 11, shades, linewidths=0, rasterized=len(dots) > 200)
    bar = figure.colorbar(ScalarMappable(cmap=colours), ax=axes, aspect=40, pad=0.02)
    bar.set_ticks([0, 1], labels=["low", "high"], color=INK)
    bar.set_label("Cell value (grey: category or missing)" if len(shown) > 6 else "Cell value", color=INK)
    bar.ax.set_frame_on(False)
    bar.ax.tick_params(length=0)
    label_rows(axes, [legible(feature_names[i], 44) for i in shown])
    return save(figure, stem)


def image_overlay(
    images: np.ndarray, values: np.ndarray, labels: Sequence[str], stem: Path, *, title: str = ""
) -> list[Path]:
    """The first 40 images (CHW, in 0..1), each above its patches' or pixels' values on one shared scale."""
    count, _, height, width = images.shape
    values = _checked(values, 2)
    _checked(values.T, 2, count, len(labels))
    if values.shape[1] == GRID * GRID:
        heat, limit = values[:MAX_IMAGES, patch_of_pixel(height, width)], np.abs(values).max()
    else:
        heat = _checked(values, 2, height * width)[:MAX_IMAGES].reshape(-1, height, width)
        limit = np.quantile(np.abs(heat), 0.998)  # a few extreme pixels would wash out the rest
    scale = Normalize(-(limit or 1.0), limit or 1.0)

    bands = math.ceil(len(heat) / 10)
    columns = math.ceil(len(heat) / bands)
    figure = Figure((1.5 * columns + 1.2, 3.2 * bands + 0.4), layout="compressed")
    grid = figure.subplots(2 * bands, columns, squeeze=False)
    for axes in grid.flat:
        axes.set(xticks=[], yticks=[], visible=False)
        axes.spines[:].set_color(GREY)
    for index, shading in enumerate(heat):
        band, column = divmod(index, columns)
        above, below = grid[2 * band : 2 * band + 2, column]
        image = images[index].clip(0, 1)
        grey = image.mean(axis=0)
        above.imshow(np.moveaxis(image, 0, -1) if len(image) == 3 else grey, "gray", vmin=0, vmax=1)
        above.set_title(legible(labels[index], 18), fontsize=9, color=INK, parse_math=False)
        # Whatever differs from the typical shade is inked, so that the colours lie on white.
        ink = 1 - 0.3 * np.abs(grey - np.median(grey))
        below.imshow(SIGNED(scale(shading))[..., :3] * ink[..., None], interpolation="nearest")
        above.set_visible(True)
        below.set_visible(True)
    bar = figure.colorbar(ScalarMappable(scale, SIGNED), ax=grid, aspect=25 * bands, pad=0.2 / columns)
    bar.set_label("SHAP value", color=INK)
    bar.ax.set_frame_on(False)
    set_title(figure, title)
    return save(figure, stem)


def _checked(values: np.ndarray, dimensions: int, *label_counts: int) -> np.ndarray:
    values = np.asarray(values, dtype=np.float64)
    if values.ndim != dimensions or values.size == 0 or not np.isfinite(values).all():
        raise ExplainerError(f"This plot takes finite values in a {dimensions}-dimensional, non-empty array.")
    for count in label_counts:
        if count != values.shape[-1]:
            raise ExplainerError(f"This plot has {values.shape[-1]} values for {count} items. Pass one each.")
    return values


def _largest(sizes: np.ndarray, limit: int = MAX_ROWS) -> tuple[list[int], list[int]]:
    """The indices to show, largest first, and the rest. A single one is never left over."""
    order = np.argsort(-sizes, kind="stable").tolist()
    count = limit if len(sizes) <= limit else limit - 1
    return order[:count], order[count:]


def _left_out(shown: list[int], rest: list[int]) -> str:
    return f" (top {len(shown)} of {len(shown) + len(rest)} features)" if rest else ""


def _note(axes: Axes, text: str, x: float, y: float, colour: str) -> None:
    axes.annotate(text, (x, y), (5, 0), textcoords="offset points", va="center", color=colour, fontsize=9)


def _low_to_high(cells: np.ndarray) -> np.ndarray:
    """Each cell's rank among the others, from 0 to 1, so that outliers don't take up the whole scale."""
    known = np.sort(cells[~np.isnan(cells)])
    if len(known) == 0:
        return cells
    ranks = np.searchsorted(known, cells, "left") + np.searchsorted(known, cells, "right")
    ends = ranks[~np.isnan(cells)]
    scaled = (ranks - ends.min()) / np.ptp(ends) if np.ptp(ends) else np.full(len(cells), 0.5)
    return np.where(np.isnan(cells), np.nan, scaled)


def _swarm(x: np.ndarray) -> np.ndarray:
    """Heights that stack the dots of each unit-wide bin outwards from the centre line."""
    bins = np.round(x)
    order = np.argsort(bins, kind="stable")
    place = (np.arange(len(x)) - np.searchsorted(bins[order], bins[order]))[order.argsort()]
    layer = (place + 1) // 2 * (-1.0) ** place
    return layer * 0.4 / max(np.abs(layer).max(), 4)
