import math
from contextlib import suppress

import numpy as np
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedseal.trainer.config import DifferentialPrivacy, TrainingConfig
from fedseal.trainer.errors import TrainerError
from fedseal.trainer.state import GlobalState, Layout, Slot, advance

ALGORITHMS = ["fedavg", "fedprox", "fedavgm", "fedadam"]
LAYOUT = Layout(
    (Slot("w", (5, 8), "parameter", 0), Slot("m", (2,), "buffer", 40), Slot("v", (2,), "variance", 42))
)


def first_state(algorithm):
    training = TrainingConfig(algorithm=algorithm)
    return GlobalState.start(np.ones(LAYOUT.length), np.array([0.1, 0.2]), training), training


def follow_one_weight(algorithm, updates):
    """The published rules, on Python floats."""
    weight, first, second = 1.0, 0.0, 0.0
    for update in updates:
        step = update
        if algorithm == "fedavgm":
            step = first = 0.9 * first + update
        if algorithm == "fedadam":
            first = 0.9 * first + (1 - 0.9) * update
            second = 0.99 * second + (1 - 0.99) * (update * update)
            step = 0.01 * first / (math.sqrt(second) + 0.001)
        weight, first, second = (float(np.float32(each)) for each in (weight + step, first, second))
    return weight


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_advance_equals_scalar_arithmetic_bit_for_bit_and_keeps_its_size(algorithm, monkeypatch):
    monkeypatch.setattr("fedseal.trainer.state._BLOCK", 7)
    state, training = first_state(algorithm)
    size = len(state.to_bytes())
    updates = np.random.default_rng(0).normal(0, 0.1, (6, LAYOUT.length)).astype(np.float32)
    for update in updates:
        state = GlobalState.from_bytes(advance(state, update, training, LAYOUT).to_bytes())
        assert len(state.to_bytes()) == size
    rules = [algorithm] * 40 + ["fedavg"] * 4
    assert state.weights.tolist() == [*map(follow_one_weight, rules, updates.T.tolist())]
    assert state.statistics.tolist() == [0.1, 0.2]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_only_variances_are_held_at_zero(algorithm):
    state, training = first_state(algorithm)
    weights = advance(state, np.full(LAYOUT.length, -3.0), training, LAYOUT).weights
    assert weights[40:].tolist() == [-2, -2, 0, 0]


def test_misfits_are_refused():
    state, training = first_state("fedavg")
    with pytest.raises(TrainerError, match="does not fit"):
        advance(state, np.zeros(1), training, LAYOUT)
    with pytest.raises(TrainerError, match="not made for fedadam"):
        advance(state, np.zeros(LAYOUT.length), TrainingConfig(algorithm="fedadam"), LAYOUT)
    with pytest.raises(TrainerError, match="schema has 2"):
        state.with_statistics(np.zeros(3))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:10], "not a global model"),
        (lambda data: data[:-4], "contradicts"),
        (lambda data: data[:4] + b"\x09" + data[5:], "format 9"),
        (lambda data: data[:-4] + np.float32("nan").tobytes(), "out of range"),
        (lambda data: data[:-4] + np.float32(-1).tobytes(), "out of range"),
    ],
)
def test_damaged_bytes_are_refused(damage, message):
    with pytest.raises(TrainerError, match=message):
        GlobalState.from_bytes(damage(first_state("fedadam")[0].to_bytes()))


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 48), st.binary(max_size=8), st.integers(0, 8))
def test_any_bytes_are_refused_or_round_trip(position, inserted, removed):
    clean = first_state("fedadam")[0].to_bytes()
    data = clean[:position] + inserted + clean[position + removed :]
    with suppress(TrainerError):
        assert GlobalState.from_bytes(data).to_bytes() == data


@pytest.mark.parametrize(
    "wrong",
    [
        {"epoch": 1},
        {"fraction": 0},
        {"learning_rate": math.nan},
        {"class_weights": {"a": -1}},
        {"holdout": 1},
    ],
)
def test_settings_out_of_range_are_refused(wrong):
    with pytest.raises(pydantic.ValidationError):
        TrainingConfig(**wrong)


def test_every_setting_is_described():
    fields = TrainingConfig.model_fields | DifferentialPrivacy.model_fields
    assert all(field.description for field in fields.values())
