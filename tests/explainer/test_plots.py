from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
import shap
from matplotlib import pyplot
from matplotlib.colors import to_rgb
from matplotlib.image import imread

from fedseal.explainer import plots
from fedseal.explainer.attributions import Attributions
from fedseal.explainer.errors import ExplainerError
from fedseal.explainer.explanation import to_shap

AWKWARD = [r"$\nosuchcommand$", "<b>a & b</b> --> --", "two\nlines\x00", "_hidden", "W" * 300]


def texts(paths):
    """The SVG's labels, once it is clear that both files are sound and that nothing touches the edge."""
    png, svg = paths
    picture = imread(png)[..., :3]
    assert picture.min() < 0.5
    assert min(edge.min() for edge in (picture[0], picture[-1], picture[:, 0], picture[:, -1])) == 1
    parser = ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
    return [comment.text.strip() for comment in ElementTree.parse(svg, parser).iter(ElementTree.Comment)]


def pixels_of(colour, png):
    return (np.abs(imread(png)[..., :3] - to_rgb(colour)).max(axis=-1) < 0.01).sum()


def test_waterfall_shows_cells_and_sizes(tmp_path):
    paths = plots.waterfall(
        0.25, np.array([-0.1, 0.4]), ["age", "pay"], ["39", "$5 to $9"], tmp_path / "row.1"
    )
    assert [path.name for path in paths] == ["row.1.png", "row.1.svg"]
    expected = {"age = 39", "pay = $5 to $9", "+0.400", "-0.100", "base 0.250", "output 0.550"}
    assert expected <= set(texts(paths))
    assert pixels_of(plots.RAISES, paths[0]) / pixels_of(plots.LOWERS, paths[0]) == pytest.approx(4, rel=0.1)


def test_features_that_do_not_fit_are_counted(tmp_path):
    names, values = [f"f{index}" for index in range(54)], np.arange(54.0)
    shown = texts(plots.waterfall(0, values, names, names, tmp_path / "a"))
    assert {"f53 = f53", "40 other features", "+780", "output 1,431"} <= set(shown)
    shown = texts(plots.importance_bars(np.tile(values, (12, 1)), names, names[:12], tmp_path / "b"))
    assert {"f53", "636", "3 other classes", "Mean |SHAP value| (top 14 of 54 features)"} <= set(shown)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [0, 1])
def test_awkward_text_and_flat_values_draw_cleanly(scale, tmp_path, rng):
    values, title = scale * rng.normal(size=(5, 5)), " ".join(AWKWARD)
    data = np.column_stack([np.full(5, np.nan), np.ones(5), [1, np.nan, 2, 2, np.inf], values[:, :2]])
    patches = scale * rng.normal(size=(5, 49))
    settings, figures = dict(matplotlib.rcParams.copy()), pyplot.get_fignums()
    for paths in (
        plots.waterfall(0, values[0], AWKWARD, AWKWARD, tmp_path / "a", title=title, output_name=title),
        plots.importance_bars(np.abs(values), AWKWARD, AWKWARD, tmp_path / "b", title=title),
        plots.beeswarm(values, data, AWKWARD, tmp_path / "c", title=title),
        plots.image_overlay(rng.random((5, 1, 8, 8)), patches, AWKWARD, tmp_path / "d", title=title),
    ):
        assert any(text.startswith(AWKWARD[0]) for text in texts(paths))
        assert imread(paths[0]).shape[1] < 3000
    assert (dict(matplotlib.rcParams.copy()), pyplot.get_fignums()) == (settings, figures)


@pytest.mark.parametrize(("count", "channels", "features"), [(1, 1, 49), (11, 3, 10 * 20)])
def test_overlay_takes_patches_or_pixels(count, channels, features, tmp_path, rng):
    images, labels = np.zeros((count, channels, 10, 20)), [f"image {index}" for index in range(count)]
    paths = plots.image_overlay(images, np.ones((count, features)), labels, tmp_path / "new" / "digits")
    assert set(labels) <= set(texts(paths))
    assert pixels_of(plots.RAISES, paths[0]) > 10 * pixels_of(plots.LOWERS, paths[0])


def test_mismatched_input_is_refused_before_anything_is_written(tmp_path):
    stem = tmp_path / "plot"
    for draw in (
        lambda: plots.waterfall(0, np.ones(2), ["a"], ["1", "2"], stem),
        lambda: plots.waterfall(0, np.array([np.nan]), ["a"], ["1"], stem),
        lambda: plots.importance_bars(np.ones((2, 1)), ["a"], ["yes"], stem),
        lambda: plots.beeswarm(np.ones((2, 1)), np.ones((3, 1)), ["a"], stem),
        lambda: plots.image_overlay(np.ones((1, 1, 8, 8)), np.ones((1, 50)), ["a"], stem),
    ):
        with pytest.raises(ExplainerError):
            draw()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("draw", "label"),
    [
        (lambda e: shap.plots.waterfall(e[0], show=False), "Sales = job"),
        (lambda e: shap.plots.force(e[0], matplotlib=True, show=False), "job = "),
        (lambda e: shap.plots.bar(e, show=False), "job"),
        (lambda e: shap.plots.beeswarm(e, show=False), "job"),
        (lambda e: shap.plots.heatmap(e, show=False), "job"),
        (lambda e: shap.plots.scatter(e[:, "age"], show=False), "age"),
    ],
    ids=["waterfall", "force", "bar", "beeswarm", "heatmap", "scatter"],
)
def test_shaps_own_plots_take_the_explanation(draw, label, rng):
    values, data = rng.normal(size=(30, 2)), np.column_stack([rng.integers(18, 70, 30), np.zeros(30)])
    data[3, 0] = np.nan
    attributions = Attributions(np.full(30, 0.2), values, 0.2 + values.sum(axis=1))
    explanation = to_shap(attributions, ["age", "job"], data, [[f"{age:g}", "Sales"] for age in data[:, 0]])
    pyplot.switch_backend("agg")
    try:
        draw(explanation)
        pyplot.gcf().canvas.draw()
        assert any(label in text.get_text() for text in pyplot.gcf().findobj(matplotlib.text.Text))
    finally:
        pyplot.close("all")
