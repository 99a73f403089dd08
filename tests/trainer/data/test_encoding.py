import numpy as np
import pytest
import torch

from fedseal.trainer.data.encoding import Encoder
from fedseal.trainer.data.records import Records
from fedseal.trainer.data.schema import (
    ArraySchema,
    CategoryColumn,
    ImageSchema,
    NumberColumn,
    TableSchema,
    TargetColumn,
)
from fedseal.trainer.data.statistics import (
    class_frequencies,
    neutral_statistics,
    site_statistics,
    statistics_length,
)
from fedseal.trainer.errors import DataError

SCHEMA = TableSchema(
    kind="table",
    columns=[
        CategoryColumn(name="ward", kind="category", categories=["a", "b"], missing=["?"]),
        NumberColumn(name="age", kind="number", range=(0, 100), missing=[""]),
        NumberColumn(name="gain", kind="number", range=(0, 110_000)),
        NumberColumn(name="debt", kind="number", range=(0, 1e9), scale="log"),
        TargetColumn(name="cost", kind="target", range=(0, 1000)),
    ],
)
ARRAY = ArraySchema(kind="array", shape=[2, 50], ranges=[(-9, 9), (0, 900)], classes=["a", "b", "c"])


@pytest.fixture
def records():
    rng = np.random.default_rng(0)
    columns = [
        rng.choice([0, 1, 2, np.nan], 2000),
        np.where(rng.random(2000) < 0.2, np.nan, rng.uniform(20, 90, 2000)),
        rng.choice([0, 3000, 99_999], 2000, p=[0.92, 0.075, 0.005]),
        rng.lognormal(6, 3, 2000),
    ]
    return Records(np.stack(columns, 1).astype(np.float32), rng.uniform(200, 400, 2000).astype(np.float32))


def test_sites_pool_to_the_statistics_of_all_rows(records):
    sites = [records.take(slice(0, 7)), records.take(slice(7, None))]
    vectors = [site_statistics(site, SCHEMA) for site in sites]
    assert np.abs(vectors).max() <= 1 and len(vectors[0]) == statistics_length(SCHEMA)
    np.testing.assert_allclose(np.average(vectors, 0, [*map(len, sites)]), site_statistics(records, SCHEMA))


@pytest.mark.parametrize("sign", [-1, 1])
def test_encoder_matches_the_obvious_way_despite_the_sealed_rounds_error(records, sign):
    statistics = site_statistics(records, SCHEMA) + sign * 2**-24 * statistics_length(SCHEMA) ** 0.5
    encoder = Encoder(SCHEMA, statistics)
    ward, age, gain, debt = records.raw().astype(float).T
    numbers = [
        np.nan_to_num((each - np.nanmean(each)) / np.nanstd(each)) for each in (age, gain, np.arcsinh(debt))
    ]
    expected = np.stack([*numbers, ward == 0, ward == 1, ward == 2, np.isnan(ward), np.isnan(age)], 1)
    assert expected.shape[1:] == SCHEMA.input_shape
    np.testing.assert_allclose(encoder(torch.from_numpy(records.raw())), expected, atol=1e-3)
    targets = torch.from_numpy(records.labels)
    scaled = encoder.scale_target(targets)
    np.testing.assert_allclose([scaled.mean(), scaled.std()], [0, 1], atol=1e-3)
    torch.testing.assert_close(encoder.unscale_target(scaled), targets)


@pytest.mark.parametrize("value", [np.nan, np.inf, -1, 0, 1e-9, 1, 1e30])
def test_tampered_statistics_leave_the_input_bounded(records, value):
    encoder = Encoder(SCHEMA, np.full(statistics_length(SCHEMA), value))
    assert encoder(torch.from_numpy(records.raw())).abs().max() <= 20
    assert encoder.scale_target(torch.from_numpy(records.labels)).isfinite().all()
    shares = class_frequencies(ARRAY, np.full(statistics_length(ARRAY), value))
    assert shares.min() > 0 and shares.sum() == pytest.approx(1)


def test_statistics_of_another_schema_are_refused():
    with pytest.raises(DataError, match="needs 12 statistics"):
        Encoder(SCHEMA, np.zeros(3))


def test_neutral_statistics_scale_by_the_range():
    encoded = Encoder(SCHEMA, neutral_statistics(SCHEMA))(torch.tensor([[0, 100, 0, 1e9]]))
    np.testing.assert_allclose(encoded[0, :3], [2, -2, 2], rtol=1e-5)


def test_follows_its_input_and_has_no_state(records):
    encoder = Encoder(SCHEMA, neutral_statistics(SCHEMA))
    raw = torch.from_numpy(records.raw()).double()
    with torch.inference_mode():
        assert encoder(raw).dtype == torch.float64
    assert encoder(raw.requires_grad_()).sum().grad_fn is not None
    assert encoder(raw.to("meta")).device.type == "meta"
    assert not encoder.state_dict()


def test_arrays_are_standardised_along_their_first_axis():
    x = np.random.default_rng(0).normal([[0], [400]], [[1], [50]], (40, 2, 50)).astype(np.float32)
    statistics = site_statistics(Records(x, np.repeat([0, 1], [30, 10])), ARRAY)
    encoded = Encoder(ARRAY, statistics)(torch.from_numpy(x))
    np.testing.assert_allclose([encoded.mean((0, 2)), encoded.std((0, 2))], [[0, 0], [1, 1]], atol=1e-3)
    np.testing.assert_allclose(class_frequencies(ARRAY, statistics), [0.75, 0.25, 0], atol=1e-6)


def test_images_need_no_statistics():
    schema = ImageSchema(kind="image", channels=3, height=1, width=1, classes=["a", "b"], mean=[0, 0.5, 1])
    assert statistics_length(schema) == 0
    assert Encoder(schema, neutral_statistics(schema))(torch.ones(1, 3, 1, 1)).ravel().tolist() == [2, 1, 0]
