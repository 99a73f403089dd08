import numpy as np
import pytest

from fedseal.explainer.attributions import Attributions
from fedseal.explainer.errors import ExplainerError
from fedseal.explainer.fixed_point import LIMIT, STEP, from_fixed, quantise, to_fixed


@pytest.mark.parametrize("features", [1, 14, 784])
@pytest.mark.parametrize("scale", [STEP / 10, STEP, 0.1, 10])
def test_entries_are_within_a_step_and_rows_sum_to_the_output_alone(features, scale, rng):
    output = rng.normal(size=200) * scale
    values = rng.normal(size=(200, features)) * scale * (rng.random((200, features)) < 0.7)
    base = output - values.sum(axis=1)
    fixed = to_fixed(Attributions(base, values, output))
    assert fixed.dtype == np.int64
    assert np.abs(from_fixed(fixed) - np.column_stack([base, values])).max() < STEP
    assert fixed.sum(axis=1).tolist() == [round(value / STEP) for value in output]
    assert not fixed[:, 1:][values == 0].any()


def test_the_largest_numbers_survive_a_round_trip():
    ends = np.array([1 - LIMIT, LIMIT - 1])
    np.testing.assert_array_equal(quantise(from_fixed(ends)), ends)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 2048, -2048, 2048 - STEP / 4])
def test_numbers_out_of_range_are_refused(bad):
    with pytest.raises(ExplainerError, match="between -2048 and 2048"):
        quantise(np.array([0, bad]))
    with pytest.raises(ExplainerError, match="between -2048 and 2048"):
        to_fixed(Attributions(np.array([-bad]), np.array([[bad]]), np.zeros(1)))


@pytest.mark.parametrize("bad", [LIMIT, -LIMIT, -(2**63), 2**200])
def test_integers_out_of_range_are_refused(bad):
    with pytest.raises(ExplainerError, match="between"):
        from_fixed(np.array([bad]))


@pytest.mark.parametrize("output", [0.7499, 0.7501])
def test_values_that_miss_the_output_are_refused(output):
    with pytest.raises(ExplainerError, match="don't add up"):
        to_fixed(Attributions(np.array([0.5]), np.array([[0.25]]), np.array([output])))
