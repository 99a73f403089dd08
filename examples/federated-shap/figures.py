"""The study's figures."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from outcome import Outcome

from fedseal.explainer.canvas import GREY, INK, legible
from fedseal.explainer.plots import LOWERS, RAISES, SIGNED

SHOWN_FEATURES = 12


def heatmaps(grid: dict[str, list[Outcome]], path: Path) -> None:
    figure = Figure((12, 6.4), layout="constrained")
    figure.suptitle("Server's SHAP values minus the clients' mean")
    for panels, (name, outcomes) in zip(figure.subplots(2, 3, sharey="row"), grid.items(), strict=True):
        gaps = [each.server - each.clients for each in outcomes]
        shown = _leading(np.concatenate(gaps))
        limit = np.abs(gaps).max()
        for axes, outcome, gap in zip(panels, outcomes, gaps, strict=True):
            image = axes.imshow(
                gap[:, shown].T, SIGNED, aspect="auto", vmin=-limit, vmax=limit, interpolation="none"
            )
            axes.set(title=f"{name}, {len(outcome.sizes)} clients", xlabel="Test row")
            axes.set_yticks(range(len(shown)), _names(outcome, shown))
        figure.colorbar(image, ax=panels, label="Probability", pad=0.01)
    _save(figure, path)


def means(name: str, outcomes: list[Outcome], path: Path) -> None:
    figure = Figure((12, 6.4), layout="constrained")
    figure.suptitle(f"{name}: mean SHAP value of the predicted class")
    shown = _leading(np.concatenate([each.server for each in outcomes]))
    places = np.arange(len(shown))
    columns = figure.subplots(2, 3, sharex="row", sharey=True).T
    for (above, below), outcome in zip(columns, outcomes, strict=True):
        server, clients = (values[:, shown].mean(axis=0) for values in (outcome.server, outcome.clients))
        above.barh(places - 0.2, server, 0.4, color=GREY, label="server")
        above.barh(places + 0.2, clients, 0.4, color=LOWERS, label="clients")
        above.set(title=f"{len(outcome.sizes)} clients", ylim=(len(shown) - 0.4, -0.6))
        above.set_yticks(places, _names(outcome, shown))
        below.barh(places, server - clients, 0.7, color=RAISES)
        below.set_title("Server minus clients")
        for axes in (above, below):
            axes.locator_params(axis="x", nbins=4)
    columns[-1, 0].legend(loc="lower right", frameon=False)
    _save(figure, path)


def divergence(grid: dict[str, list[Outcome]], path: Path) -> None:
    figure = Figure((12, 5.2), layout="constrained")
    figure.suptitle("Each client's distance from the server's values")
    for panels, (name, outcomes) in zip(figure.subplots(2, 3, sharey="row"), grid.items(), strict=True):
        for axes, outcome in zip(panels, outcomes, strict=True):
            errors = [100 * outcome.error(values) for values in outcome.each]
            axes.bar(range(1, len(errors) + 1), errors, color=GREY, label="one client")
            axes.axhline(100 * outcome.error(outcome.clients), color=LOWERS, label="the contract's mean")
            # One estimate has twice the variance of the server's mean of two, and the two add.
            axes.axhline(100 * 3**0.5 * outcome.noise, color=INK, linestyle=":", label="noise alone")
            axes.set(
                title=f"{name}, {len(errors)} clients: {np.mean(errors):.1f}% on average", xlabel="Client"
            )
            axes.locator_params(axis="x", integer=True)
        panels[0].set_ylabel("% of the server's norm")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    _save(figure, path)


def weighting(skewed: dict[str, dict[str, Outcome]], path: Path) -> None:
    figure = Figure((12, 7), layout="constrained")
    figure.suptitle("Adult at 8 sites of unequal size, with skewed labels")
    for (sites, errors), (split, by_mean) in zip(figure.subplots(2, 2), skewed.items(), strict=True):
        plain = by_mean["unweighted"]
        order = np.argsort(-plain.sizes)
        distances = [100 * plain.error(plain.each[site]) for site in order]
        sites.bar(range(len(order)), distances, color=GREY, tick_label=[f"{n:,}" for n in plain.sizes[order]])
        sites.set(
            title=f"{split}: each site alone", xlabel="Rows at the site", ylabel="% of the server's norm"
        )
        shown = _leading(plain.server)
        for (name, outcome), shift, colour in zip(
            by_mean.items(), (-0.2, 0.2), (RAISES, LOWERS), strict=True
        ):
            gaps = np.abs(outcome.server - outcome.clients)[:, shown].mean(axis=0)
            label = f"{name}: {outcome.error(outcome.clients):.1%} off"
            errors.barh(np.arange(len(shown)) + shift, gaps, 0.4, color=colour, label=label)
        errors.set_yticks(range(len(shown)), _names(plain, shown))
        errors.set(
            title="The contract's mean", xlabel="Mean |server - clients|", ylim=(len(shown) - 0.4, -0.6)
        )
        errors.legend(loc="lower right", frameon=False)
    _save(figure, path)


def _leading(values: np.ndarray) -> np.ndarray:
    return np.argsort(-np.abs(values).mean(axis=0))[:SHOWN_FEATURES]


def _names(outcome: Outcome, shown: np.ndarray) -> list[str]:
    return [legible(name, 34) for name in outcome.features[shown]]


def _save(figure: Figure, path: Path) -> None:
    figure.savefig(path, dpi=80)
