import copy
import itertools
import math
import random
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from fedseal.explainer.background import ArrayBackground
from fedseal.explainer.errors import ExplainerError
from fedseal.explainer.estimate import explain, importance, outputs
from fedseal.explainer.features import feature_count, patch_of_pixel
from fedseal.explainer.fixed_point import STEP, from_fixed, to_fixed

COLUMNS = 8
STATED_ERROR = 0.05


def table(count, seed=1, columns=COLUMNS):
    """Numbers, a column of category codes, and a column with missing cells."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(count, columns)).astype(np.float32)
    rows[:, 0] = rng.integers(3, size=count)
    rows[rng.random(count) < 0.3, 1] = np.nan
    return rows


def images(count, shape=(3, 9, 16)):
    return np.random.default_rng(count).random((count, *shape), dtype=np.float32)


def seeded(model):
    generator = torch.Generator().manual_seed(0)
    for parameter in model.parameters():
        nn.init.normal_(parameter, std=1.5 / math.sqrt(parameter.shape[-1]), generator=generator)
    return model


class Net(nn.Module):
    """The same three layers, joined up as `style` says."""

    def __init__(self, style="modules", columns=COLUMNS):
        super().__init__()
        self.style = style
        self.first, self.second, self.last = nn.Linear(columns, 16), nn.Linear(16, 16), nn.Linear(16, 3)
        seeded(self)
        self.relu, self.other_relu = nn.ReLU(inplace=style == "in_place"), nn.ReLU()
        self.dropout, self.norm = nn.Dropout(0.5), nn.BatchNorm1d(16)
        self.norm.running_mean.fill_(0.3)

    def forward(self, rows):
        hidden = self.first(rows.nan_to_num_(2.0))
        match self.style:
            case "modules":
                hidden = self.other_relu(self.second(self.relu(hidden)))
            case "in_place" | "reused":
                hidden = self.relu(self.second(self.relu(hidden)))
            case "functional":
                hidden = functional.relu(self.second(functional.relu(hidden)))
            case "residual":
                hidden = hidden + self.second(self.relu(hidden))
            case "dropout":
                hidden = self.second(self.dropout(self.relu(hidden)))
            case "batch_norm":
                hidden = self.second(self.relu(self.norm(hidden)))
            case "always_dropout":
                hidden = functional.dropout(hidden)
        return self.last(hidden)


def conv_net():
    layers = [nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2), nn.Dropout()]
    return seeded(nn.Sequential(*layers, nn.Flatten(), nn.Linear(72, 3)))


def run(model, rows, background, classes=None, link="probability", seed=0, **options):
    classes = np.arange(len(rows)) % 3 if classes is None else classes
    rng = np.random.default_rng(seed)
    return explain(model, rows, classes, ArrayBackground(background), link=link, rng=rng, **options)


def error(estimate, truth):
    return np.linalg.norm(estimate - truth) / np.linalg.norm(truth)


def by_definition(model, row, background):
    """Shapley's formula, coalition by coalition, as (features, outputs)."""
    model, count = copy.deepcopy(model).eval(), len(row)
    worth = {}
    for members in itertools.product([False, True], repeat=count):
        with torch.no_grad():
            scores = model(torch.tensor(np.where(members, row, background))).softmax(dim=1)
        worth[members] = scores.double().mean(dim=0).numpy()
    values = np.zeros((count, 3))
    for members, feature in itertools.product(worth, range(count)):
        if not members[feature]:
            gain = worth[(*members[:feature], True, *members[feature + 1 :])] - worth[members]
            values[feature] += gain / (count * math.comb(count - 1, sum(members)))
    return values


@pytest.mark.parametrize("method", ["exact", "kernel"])
def test_enumerating_methods_follow_the_definition(method):
    rows = table(3, seed=2)
    background = np.concatenate([table(40), rows])
    expected = [by_definition(Net(), row, background)[:, index] for index, row in enumerate(rows)]
    np.testing.assert_allclose(run(Net(), rows, background, method=method).values, expected, atol=1e-6)


@pytest.mark.parametrize("style", ["in_place", "functional", "reused", "residual", "dropout", "batch_norm"])
def test_default_is_within_its_stated_error(style):
    rows, background = table(6, seed=2), table(1500)
    estimate, truth = (run(Net(style), rows, background, method=m) for m in ("permutation", "exact"))
    assert 0 < error(estimate.values, truth.values) < STATED_ERROR
    np.testing.assert_allclose(estimate.base, truth.base, atol=1e-6)


def test_default_is_within_its_stated_error_on_a_small_background():
    rows, background = table(6, seed=2), table(300)
    estimate, truth = (run(Net(), rows, background, method=m).values for m in ("permutation", "exact"))
    assert 0 < error(estimate, truth) < STATED_ERROR


def test_default_enumerates_when_that_is_cheap():
    rows, background = table(3, seed=2), table(20)
    exact = run(Net(), rows, background, method="exact")
    np.testing.assert_array_equal(run(Net(), rows, background).values, exact.values)


def test_the_same_net_written_in_other_ways_gets_the_same_values():
    styles = ["modules", "in_place", "functional", "reused"]
    first, *others = (run(Net(style), table(3, seed=2), table(2000)).values for style in styles)
    for values in others:
        np.testing.assert_array_equal(values, first)


@pytest.mark.parametrize("skewed", [False, True])
def test_weighted_mean_of_exact_sites_is_the_pooled_result_to_a_step(skewed):
    rows, pooled = table(4, seed=2), table(240)
    sites = np.split(pooled[pooled[:, 2].argsort()], [15, 60]) if skewed else np.split(pooled, 3)
    posted = [to_fixed(run(Net(), rows, site, method="exact")) for site in sites]
    truth = run(Net(), rows, pooled, method="exact")
    expected = np.column_stack([truth.base, truth.values])
    weighted = from_fixed(np.average(posted, axis=0, weights=[len(site) for site in sites]))
    assert np.abs(weighted - expected).max() < STEP
    assert (error(from_fixed(np.mean(posted, axis=0)), expected) > 0.03) == skewed


def test_noise_of_many_sites_at_low_effort_averages_out():
    rows, pooled = table(6, seed=2), table(1500)
    truth = run(Net(), rows, pooled, method="exact").values
    sites = [run(Net(), rows, pooled, effort=1 / 128, seed=seed).values for seed in range(256)]
    noise = np.sqrt(np.mean([error(values, truth) ** 2 for values in sites]))
    assert error(np.mean(sites, axis=0), truth) < 1.3 * noise / math.sqrt(len(sites))


CASES = [("table", method) for method in ("permutation", "kernel", "exact")] + [
    ("image", method) for method in ("permutation", "kernel", "gradient")
]


def case(kind):
    if kind == "image":
        return conv_net(), images(1), images(30)
    if kind == "wide":  # too many coalitions for KernelExplainer to enumerate
        return Net(columns=14), table(1, seed=2, columns=14), table(30, columns=14)
    return Net("batch_norm"), table(2, seed=2), table(200)


@pytest.mark.parametrize(("kind", "method"), [*CASES, ("wide", "kernel")])
def test_values_add_up_and_nothing_else_changes(kind, method):
    model, rows, background = case(kind)
    model(torch.tensor(background)).sum().backward()
    list(model.children())[-1].eval()

    def state():
        tensors = [*model.state_dict().values(), *(p.grad for p in model.parameters() if p.grad is not None)]
        return (
            [tensor.numpy().tobytes() for tensor in [*tensors, torch.get_rng_state()]],
            [module.training for module in model.modules()],
            [parameter.requires_grad for parameter in model.parameters()],
            (rows.tobytes(), background.tobytes()),
            (np.random.get_state()[1].tobytes(), np.random.get_state()[2], random.getstate()),
        )

    before = state()
    result = run(model, rows, background, method=method, effort=0.05)
    assert state() == before
    assert result.values.shape == (len(rows), feature_count(rows.shape[1:], method))
    np.testing.assert_allclose(result.base + result.values.sum(axis=1), result.output, atol=1e-12)
    np.testing.assert_array_equal(result.output, outputs(model, rows, "probability").diagonal())
    again = run(model, rows, background, method=method, effort=0.05)
    np.testing.assert_array_equal(again.values, result.values)


@pytest.mark.parametrize("shape", [(3, 9, 16), (1, 4, 5)])
@pytest.mark.parametrize(
    ("method", "tolerance"), [("permutation", 1e-4), ("kernel", 1e-4), ("gradient", 0.1)]
)
def test_a_linear_model_gives_each_patch_or_pixel_its_own_term(shape, method, tolerance):
    model = seeded(nn.Sequential(nn.Flatten(), nn.Linear(math.prod(shape), 3)))
    image, background = images(1, shape), images(10, shape)
    weights = model[1].weight[2].detach().numpy().reshape(shape)
    expected = (weights * (image[0] - background.mean(axis=0))).sum(axis=0).ravel()
    if method != "gradient":
        expected = np.bincount(patch_of_pixel(*shape[1:]).ravel(), expected, minlength=49)
    result = run(model, image, background, np.array([2]), "identity", method=method)
    assert error(result.values[0], expected) < tolerance


def test_features_that_cannot_matter_get_nothing():
    model, rows, background = Net(), table(3, seed=2), table(2000)
    model.first.weight.data[:, 4] = 0
    rows[:, 1] = background[:, 1] = np.nan
    assert np.abs(run(model, rows, background).values[:, [1, 4]]).max() < 1e-7


def test_missing_cells_count_as_equal_so_that_sparse_rows_enumerate():
    rows = np.full((21, 60), np.nan, dtype=np.float32)
    rows[:, 2:5] = table(21)[:, 2:5]
    result = run(Net(columns=60), rows[:1], rows[1:], method="exact")
    assert np.flatnonzero(result.values).tolist() == [2, 3, 4]


def test_a_single_output_is_a_regression_or_a_sigmoid():
    model = seeded(nn.Sequential(nn.Linear(4, 1), nn.Flatten(0)))
    rows, background = table(2, seed=2)[:, 4:], table(2000)[:, 4:]
    result = run(model, rows, background, np.zeros(2, dtype=int), "identity")
    expected = model[0].weight.detach().numpy() * (rows - background.mean(axis=0))
    assert error(result.values, expected) < STATED_ERROR
    np.testing.assert_allclose(
        outputs(model, rows, "probability")[:, 0], 1 / (1 + np.exp(-result.output)), 1e-6
    )


def test_a_model_that_holds_on_to_its_graph_can_be_explained():
    model = Net()
    model.cached = model(torch.tensor(table(2)))
    np.testing.assert_array_equal(
        run(model, table(1), table(9)).values, run(Net(), table(1), table(9)).values
    )


class Endless:
    """A billion rows that exist only when they are read."""

    def __init__(self):
        self.rows, self.reads = table(997), []

    def __len__(self):
        return 10**9

    def raw(self, indices):
        self.reads.append(len(indices))
        return self.rows[indices % 997]


def test_a_huge_background_is_read_in_batches_and_in_proportion_to_effort(rng):
    full, tenth = Endless(), Endless()
    tracemalloc.start()
    for background, effort in ((full, 1.0), (tenth, 0.1)):
        explain(Net(), table(1), np.array([0]), background, link="probability", effort=effort, rng=rng)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    assert max(full.reads) <= 2048
    assert sum(tenth.reads) < 0.2 * sum(full.reads) < 10_000


def test_exact_refuses_a_huge_background_without_reading_it(rng):
    background = Endless()
    with pytest.raises(ExplainerError, match="more than 67,108,864 times"):
        explain(Net(), table(1), np.array([0]), background, link="identity", method="exact", rng=rng)
    assert sum(background.reads) == 1


@pytest.mark.parametrize(("method", "tolerance"), [("exact", 1e-5), ("permutation", 0.02)])
def test_importance_is_the_mean_magnitude_for_every_class(method, tolerance, rng):
    rows = table(100)
    expected = np.mean([np.abs(by_definition(Net(), row, rows)) for row in rows], axis=0).T
    result = importance(Net(), ArrayBackground(rows), 100, link="probability", method=method, rng=rng)
    assert error(result, expected) < tolerance


def test_noise_hardly_inflates_importance(rng):
    class Products(nn.Module):
        """Six features whose values are noisy and close to zero: the worst case for an absolute value."""

        def forward(self, rows):
            return rows[:, :3].prod(dim=1) + rows[:, 3:].prod(dim=1)

    rows = np.random.default_rng(1).normal(size=(300, 6)).astype(np.float32)
    classes = np.zeros(300, dtype=int)
    truth = np.abs(run(Products(), rows, rows, classes, "identity", method="exact").values).mean()
    naive = np.abs(run(Products(), rows, rows, classes, "identity", effort=1 / 8).values).mean()
    result = importance(Products(), ArrayBackground(rows), 300, link="identity", rng=rng).mean()
    assert abs(result - truth) < (naive - truth) / 2


@pytest.mark.parametrize(("kind", "method"), CASES)
def test_importance_has_a_row_per_class(kind, method, rng):
    model, _, rows = case(kind)
    result = importance(
        model, ArrayBackground(rows[:4]), 2, link="identity", method=method, effort=0.1, rng=rng
    )
    assert result.shape == (3, feature_count(rows.shape[1:], method))
    assert result.min() >= 0 < result.sum(axis=1).min()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rows": table(0)}, "nothing to explain"),
        ({"rows": table(2)[:, :5]}, r"shape \(5,\) and the background's have \(8,\)"),
        ({"rows": np.zeros((2, 4, 4))}, "can't be explained"),
        ({"background": table(0)}, "background is empty"),
        ({"classes": np.array([0])}, "each of the 2 rows"),
        ({"classes": np.array([0.0, 1.0])}, "whole number"),
        ({"classes": np.array([0, 3])}, "from 0 to 2"),
        ({"classes": np.array([0, -1])}, "from 0 to 2"),
        ({"effort": 0}, "share of the rows"),
        ({"effort": math.nan}, "share of the rows"),
        ({"method": "gradient"}, "images only"),
        ({"model": Net("always_dropout")}, "training=self.training"),
        ({"model": nn.Linear(COLUMNS, 3)}, "NaN or infinite"),
        ({"rows": images(1), "background": images(2), "method": "exact"}, '"exact" method would'),
        ({"rows": np.ones((1, 501)), "background": np.ones((1, 501)), "method": "kernel"}, "at most 500"),
    ],
)
def test_bad_input_is_refused_with_its_cause(change, message):
    with pytest.raises(ExplainerError, match=message):
        run(**{"model": Net(), "rows": table(2), "background": table(20), **change})


def test_heavy_libraries_load_only_when_needed():
    script = (
        "import sys\n"
        "from fedseal.explainer import background, config, features, fixed_point\n"
        "assert 'torch' not in sys.modules\n"
        "from fedseal.explainer import estimate, plots\n"
        "assert not {'shap', 'matplotlib.pyplot'} & set(sys.modules)\n"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
