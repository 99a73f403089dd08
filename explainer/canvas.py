"""What the plots share: their look, labels that stay plain text, and the files."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK, GREY, GRID_LINE = "#24292f", "#a3aab2", "#e9ecef"
MAX_ROWS = 15


def legible(text: str, width: int) -> str:
    """One line of printable characters. A long text loses its middle, as names often differ at the end."""
    line = " ".join("".join(letter if letter.isprintable() else " " for letter in str(text)).split())
    if len(line) <= width:
        return line
    tail = width // 3
    return f"{line[: width - tail - 1]}…{line[-tail:]}"


def chart(rows: int, title: str, x_label: str) -> tuple[Figure, Axes]:
    """Axes of a fixed size. Labels lie around them, and the picture grows to hold those when it is saved."""
    figure = Figure((6.4, 0.34 * max(rows, 3)))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_title(_wrapped(title, 54), loc="left", pad=10, color=INK, weight="bold", parse_math=False)
    axes.set_xlabel(legible(x_label, 72), color=INK, parse_math=False)
    axes.spines[["left", "top", "right"]].set_visible(False)
    axes.spines["bottom"].set_color(GREY)
    axes.tick_params(color=GREY, labelcolor=INK, left=False)
    axes.locator_params(axis="x", nbins=7)
    axes.grid(axis="x", color=GRID_LINE)
    axes.set_axisbelow(True)
    return figure, axes


def set_title(figure: Figure, title: str) -> None:
    if title:
        text = _wrapped(title, int(9 * figure.get_figwidth()))
        figure.suptitle(text, color=INK, weight="bold", parse_math=False)


def label_rows(axes: Axes, labels: Sequence[str], margin: float = 0.7) -> None:
    """Names the rows, from the top down."""
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    axes.set_ylim(len(labels) - 1 + margin, -margin)


def save(figure: Figure, stem: Path) -> list[Path]:
    paths = [Path(f"{stem}.png"), Path(f"{stem}.svg")]
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    for path in paths:
        figure.savefig(path, dpi=150, facecolor="white", bbox_inches="tight", pad_inches=0.2)
    return paths


def _wrapped(title: str, width: int) -> str:
    return textwrap.fill(legible(title, 2 * width), width)
