import json
import sys

import numpy as np
import pytest
import torch
from opacus.accountants import RDPAccountant
from support.models import (
    BATCH_NORM_CNN,
    BATCH_NORM_LAYERS,
    HEAD,
    IMAGES,
    LINEAR,
    NETWORK,
    REGRESSION,
    blobs,
    model_code,
    start,
    stripes,
)

from fedseal.trainer import private_gradient
from fedseal.trainer.config import DifferentialPrivacy, TrainingConfig
from fedseal.trainer.errors import TrainerError
from fedseal.trainer.privacy import BudgetExhausted, PrivateTraining, Spending, epsilon_spent, plan_round
from fedseal.trainer.state import advance

PLAIN_STEP = {"momentum": 0.0}


def one_step(noise, sample_rate=1.0, max_grad_norm=1.0):
    return PrivateTraining(Spending(noise, sample_rate, 1), 0.0, max_grad_norm)


def test_accounting_matches_opacus_step_by_step_across_restarts():
    config = DifferentialPrivacy(epsilon=8, noise_multiplier=1.3)
    accountant, stored = RDPAccountant(), "[]"
    for rows, epochs in [(1000, 1), (1000, 2), (700, 1), (1000, 1)]:
        history = json.loads(stored)
        plan = plan_round(config, rows, TrainingConfig(batch_size=100), epochs, history)
        stored = json.dumps([*history, plan.entry])
        for _ in range(epochs * rows // 100):
            accountant.step(noise_multiplier=1.3, sample_rate=100 / rows)
        assert plan.epsilon_after == pytest.approx(accountant.get_epsilon(config.delta))


@pytest.mark.parametrize("epsilon", [0.05, 3.0])
def test_derived_noise_lasts_exactly_the_planned_rounds(epsilon):
    config, training, history = DifferentialPrivacy(epsilon=epsilon), TrainingConfig(rounds=4), []
    assert epsilon_spent(history, config.delta) == 0
    for _ in range(4):
        history.append(plan_round(config, 500, training, 1, history).entry)
    assert 0.98 * epsilon < epsilon_spent(history, config.delta) <= epsilon
    with pytest.raises(BudgetExhausted, match="larger budget"):
        plan_round(config, 500, training, 1, history)


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "opacus", None)
    with pytest.raises(TrainerError, match=r"pip install 'fedseal\[dp\]'"):
        plan_round(DifferentialPrivacy(epsilon=1), 10, TrainingConfig(), 1, [])


def test_without_noise_a_step_is_the_mean_of_each_rows_clipped_gradient(monkeypatch):
    """The hook mixes the rows of a batch, and must not get the chance."""
    hooks = "def augment(inputs): return inputs + inputs.mean(0)"
    code = model_code(
        "nn.Conv2d(1, 4, 3)", "nn.ReLU(True)", "nn.Conv2d(4, 2, 2)", "nn.Flatten()", HEAD, hooks=hooks
    )
    learner, state = start(code, IMAGES, class_weights={"a": 0.1}, **PLAIN_STEP)
    monkeypatch.setattr(private_gradient, "_MOST_GRADIENT_VALUES", 4 * learner.layout.length)
    records = stripes(10)
    steps = np.stack([learner.train(state, records.take([row]), 1.0, 1) for row in range(10)])
    norms = np.linalg.norm(steps, axis=1, keepdims=True)
    assert norms.min() < 0.5 < norms.max()
    update = learner.train(state, records, 1.0, 1, privacy=one_step(0.0, max_grad_norm=0.5))
    np.testing.assert_allclose(update, (steps * np.minimum(1, 0.5 / norms)).mean(0), atol=1e-5)


def test_noise_has_the_accounted_size_even_for_an_empty_sample_and_ignores_the_seed():
    learner, state = start(model_code("nn.Linear(4, 5000)", HEAD), **PLAIN_STEP)
    privacy = one_step(noise=2.0, sample_rate=1e-12, max_grad_norm=3.0)
    first, second = (learner.train(state, blobs(10), 1e-11, 1, 0, privacy) for _ in range(2))
    # Each bound is over 8 standard errors wide.
    assert first.std() == pytest.approx(6.0, rel=0.03)
    assert np.mean(np.abs(first) > 12) == pytest.approx(0.0455, abs=0.009)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.05


def test_rows_are_sampled_independently():
    sizes = [len(private_gradient.poisson_sample(100, 0.2)) for _ in range(4000)]
    assert np.mean(sizes) == pytest.approx(20, abs=0.6)
    assert np.var(sizes) == pytest.approx(16, abs=3)


def test_private_training_learns():
    learner, state = start(LINEAR, rounds=5, batch_size=200, learning_rate=0.5)
    training, history = learner.blueprint.training, []
    for _ in range(5):
        plan = plan_round(DifferentialPrivacy(epsilon=3), 2000, training, 1, history)
        history.append(plan.entry)
        state = advance(
            state, learner.train(state, blobs(2000), 0.5, 1, privacy=plan), training, learner.layout
        )
    assert learner.evaluate(state, blobs(300, seed=1)).accuracy > 0.9


@pytest.mark.parametrize(
    "code",
    [BATCH_NORM_CNN, BATCH_NORM_CNN.replace("2d(4)", "2d(4, affine=False, track_running_stats=False)")],
)
def test_batch_norm_gets_a_clear_message(code):
    learner, state = start(code, IMAGES)
    with pytest.raises(TrainerError, match=r"Layer '1'.*BatchNorm2d.*GroupNorm"):
        learner.check_private(state)


@pytest.mark.parametrize(
    ("code", "schema"),
    [
        (model_code(*BATCH_NORM_LAYERS, then="model[:2].requires_grad_(False)"), IMAGES),
        (
            model_code("nn.Conv2d(1, 4, 3)", "nn.GroupNorm(2, 4)", "nn.Dropout()", "nn.Flatten()", HEAD),
            IMAGES,
        ),
        (NETWORK, REGRESSION),
    ],
)
def test_other_models_train_privately(code, schema):
    learner, state = start(code, schema)
    learner.check_private(state)
    assert all(type(each) is torch.nn.Parameter for each in learner.predictor(state).parameters())
