"""The picture of docs/performance.md: every framework's round, side by side."""

from pathlib import Path

from matplotlib.figure import Figure

from .tables import Results, contenders, figure

PANELS = {
    "seconds": "Seconds a round",
    "cpu_seconds": "CPU seconds a round",
    "start_seconds": "Start to the end of round 1, s",
}
OURS, THEIRS = "#1f6feb", "#9aa5b1"


def draw(results: Results, path: Path) -> None:
    runs = contenders(results)
    sizes = sorted({run["sites"] for _, run in runs})
    places = [index + 0.6 * sizes.index(run["sites"]) for index, (_, run) in enumerate(runs)]
    picture = Figure(figsize=(11, 0.9 + 0.4 * len(runs)), layout="constrained")
    panels = picture.subplots(1, len(PANELS), sharey=True)
    for panel, (key, title) in zip(panels, PANELS.items(), strict=True):
        values = [run[key] for _, run in runs]
        # One far slower framework would flatten the rest, so its bar is cut short, and says so.
        second, longest = sorted([*values, min(values)])[-2:]
        limit = 1.3 * second if longest > 3 * second else longest
        colours = [OURS if name == "fedseal" else THEIRS for name, _ in runs]
        bars = panel.barh(places, [min(value, limit) for value in values], 0.7, color=colours)
        labels = [figure(value) + (" (bar cut)" if value > limit else "") for value in values]
        panel.bar_label(bars, labels, padding=3, fontsize=9)
        panel.set_title(title, fontsize=11, loc="left")
        panel.set(xlim=(0, 1.45 * limit), xticks=[])
        panel.tick_params(length=0)
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    panels[0].set_yticks(places, [f"{name}: {run['sites']} sites" for name, run in runs])
    panels[0].invert_yaxis()
    picture.savefig(path, dpi=130)
