import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support.models import (
    BATCH_NORM_CNN,
    BATCH_NORM_LAYERS,
    HEAD,
    IMAGES,
    LINEAR,
    NETWORK,
    REGRESSION,
    THREE_CLASSES,
    blobs,
    model_code,
    prices,
    start,
    stripes,
)

from fedseal.trainer.baselines import federate
from fedseal.trainer.data.statistics import site_statistics
from fedseal.trainer.errors import TrainerError
from fedseal.trainer.learner import Learner
from fedseal.trainer.state import GlobalState
from fedseal.trainer.tensors import flatten

DROPOUT = model_code("nn.Linear(4, 8)", "nn.Dropout(0.5)", HEAD)


@pytest.mark.parametrize("algorithm", ["fedavg", "fedprox"])
@pytest.mark.parametrize(("optimizer", "momentum"), [("sgd", 0.0), ("sgd", 0.9), ("adam", 0.8)])
def test_training_matches_an_ordinary_torch_loop(optimizer, momentum, algorithm):
    code = model_code("nn.Conv2d(1, 4, 3)", "nn.Tanh()", "nn.Conv2d(4, 3, 2)", "nn.Flatten()", HEAD)
    settings = {"optimizer": optimizer, "momentum": momentum, "algorithm": algorithm}
    learner, state = start(code, IMAGES, weight_decay=0.1, proximal_mu=2.0, **settings)
    records = stripes(30)

    predictor = learner.predictor(state).to(memory_format=torch.contiguous_format)
    parameters = list(predictor.parameters())
    anchors = [parameter.detach().clone() for parameter in parameters]
    if optimizer == "sgd":
        stepper = torch.optim.SGD(parameters, 0.05, momentum, weight_decay=0.1)
    else:
        stepper = torch.optim.Adam(parameters, 0.05, (momentum, 0.999), weight_decay=0.1)
    for _ in range(4):
        stepper.zero_grad()
        loss = torch.nn.functional.cross_entropy(
            predictor(torch.tensor(records.raw())), torch.tensor(records.labels)
        )
        if algorithm == "fedprox":
            loss = loss + sum(
                (now - then).square().sum() for now, then in zip(parameters, anchors, strict=True)
            )
        loss.backward()
        stepper.step()

    update = learner.train(state, records, 0.05, epochs=4, seed=0)
    assert update.dtype == np.float32
    np.testing.assert_allclose(update, flatten(predictor.model, learner.layout) - state.weights, atol=2e-5)


def test_an_epoch_shows_each_row_once_in_even_batches():
    hooks = """
        def train_step(model, inputs, targets, criterion):
            model.seen.append((inputs.argmax(1), targets))
            return criterion(model(inputs), targets)
    """
    learner, state = start(model_code(HEAD, then="model.seen = []", hooks=hooks), batch_size=1000)
    records = blobs(9001)
    learner.train(state, records, 0.01, epochs=1, seed=0)
    seen = learner.predictor(state).model.seen
    assert {len(targets) for _, targets in seen} == {900, 901}
    pairs = [pair for batch in seen for pair in torch.stack(batch, 1).tolist()]
    assert sorted(pairs) == sorted(np.stack([records.values.argmax(1), records.labels], 1).tolist())


def test_seeded_training_repeats_across_threads_and_unseeded_does_not():
    learner, state = start(DROPOUT)

    def train(seed):
        return Learner(learner.blueprint).train(state, blobs(200), 0.05, 2, seed).tobytes()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(train, [7] * 8)) == {train(7)}
    assert len({train(7), train(8), train(None), train(None)}) == 4


def test_a_batch_norm_cnn_trains_under_fedadam():
    learner, state = start(BATCH_NORM_CNN, IMAGES, algorithm="fedadam", rounds=12, batch_size=8)
    assert "1.num_batches_tracked" not in [slot.name for slot in learner.layout.slots]
    variances = []

    def on_round(_, state):
        variances.extend(state.weights[learner.layout.mask("variance")])

    state = federate(
        learner, state, [stripes(33, seed) for seed in range(3)], learner.blueprint.training, 0, on_round
    )
    counter = learner.predictor(state).model[1].num_batches_tracked
    assert counter.dtype == torch.int64 and counter == 0
    assert len(variances) == 12 * 4 and min(variances) >= 0 and max(variances[-4:]) < 0.9
    assert learner.evaluate(state, stripes(60, seed=9)).accuracy > 0.95


@pytest.mark.parametrize("algorithm", ["fedavg", "fedprox", "fedavgm", "fedadam"])
def test_sites_that_each_lack_a_class_train_together(algorithm):
    learner, state = start(NETWORK, algorithm=algorithm, rounds=30, class_weights="balanced")
    sites = [blobs(100, labels, seed) for seed, labels in enumerate([(0, 1), (1, 2), (0, 2)])]
    state = federate(learner, state, sites, learner.blueprint.training, seed=0)
    assert learner.evaluate(state, blobs(300, seed=9)).accuracy > 0.95


def test_frozen_layers_neither_travel_nor_change():
    learner, state = start(model_code(*BATCH_NORM_LAYERS, then="model[:2].requires_grad_(False)"), IMAGES)
    assert [slot.name for slot in learner.layout.slots] == ["4.weight", "4.bias"]
    trained = federate(learner, state, [stripes(30)], learner.blueprint.training, seed=0)
    before = Learner(learner.blueprint).predictor(state).model[:2].state_dict()
    torch.testing.assert_close(learner.predictor(trained).model[:2].state_dict(), before, rtol=0, atol=0)
    assert learner.evaluate(trained, stripes(30, seed=1)).accuracy > 0.95


def test_tied_weights_travel_once():
    code = model_code("nn.Linear(4, 4)", "nn.Linear(4, 4)", HEAD, then="model[1].weight = model[0].weight")
    learner, state = start(code)
    assert learner.layout.length == 16 + 4 + 4 + 15
    model = learner.predictor(state).model
    assert model[0].weight is model[1].weight


@pytest.mark.parametrize(("weights", "factor"), [({"b": 3}, 3), ({"a": 3}, 1), ("balanced", 2)])
def test_class_weights_scale_a_one_class_sites_step(weights, factor):
    statistics = site_statistics(blobs(60, labels=(0, 0, 0, 1, 2, 2)), THREE_CLASSES)

    def update(class_weights):
        learner, state = start(LINEAR, class_weights=class_weights)
        return learner.train(state.with_statistics(statistics), blobs(8, labels=(1,)), 0.1, 1, seed=0)

    np.testing.assert_allclose(update(weights), factor * update("none"), atol=1e-6)


def test_hooks_take_the_place_of_the_default_steps():
    hooks = """
        def augment(inputs):
            return inputs.zero_()

        def evaluate_step(model, inputs, targets, criterion):
            return nn.functional.one_hot(targets, 3), 7.0
    """
    learner, state = start(model_code(HEAD, hooks=hooks), batch_size=4)
    update = learner.train(state, blobs(20), 0.1, 1)
    assert not update[:12].any() and update[12:].all()
    scores = learner.evaluate(state, blobs(20))
    assert (scores.accuracy, scores.loss) == (1.0, 7.0)


def test_a_predictor_is_an_independent_copy():
    learner, state = start(DROPOUT)
    predictor, rows = learner.predictor(state), torch.tensor(blobs(5).raw())
    before = predictor(rows)
    learner.train(state, blobs(50), 0.1, 1)
    assert torch.equal(predictor(rows), before)


@pytest.mark.parametrize(
    ("code", "schema", "records"), [(BATCH_NORM_CNN, IMAGES, stripes(20)), (NETWORK, REGRESSION, prices(20))]
)
def test_direction_is_the_gradient_of_its_function(code, schema, records):
    learner, state = start(code, schema)
    direction = learner.direction(state, records.raw(), records.labels)
    is_parameter = learner.layout.mask("parameter")
    assert direction.dtype == np.float64 and not direction[~is_parameter].any()

    predictor = learner.predictor(state).double()
    targets = np.eye(3)[records.labels] if schema.classes else (records.labels[:, None] - 1000.0) / 500
    inputs = predictor.encoder(torch.tensor(records.raw()).double())

    def function(weights):
        tensors = {
            slot.name: torch.tensor(weights[slot.span]).view(slot.shape) for slot in learner.layout.slots
        }
        outputs = torch.func.functional_call(predictor.model, tensors, inputs).numpy()
        return ((targets - targets.mean(0)) * outputs).sum()

    nudge = 1e-7 * np.random.default_rng(0).normal(size=len(direction)) * is_parameter
    slope = (function(state.weights + nudge) - function(state.weights - nudge)) / 2
    assert direction @ nudge == pytest.approx(slope, rel=1e-4)

    learner.train(state, records, 0.1, 1)
    reordered = learner.direction(state, records.raw()[::-1], records.labels[::-1].copy())
    assert np.linalg.norm(reordered - direction) < 1e-13 * np.linalg.norm(direction)


def test_honest_updates_point_along_the_direction():
    learner, state = start(NETWORK)
    reference = blobs(60, seed=1)
    direction = learner.direction(state, reference.raw(), reference.labels)
    update = learner.train(state, blobs(90), 0.02, 1, seed=0)
    assert direction @ update > 0.5 * np.linalg.norm(direction) * np.linalg.norm(update)


def test_unusable_input_gets_a_message():
    learner, state = start(LINEAR)
    with pytest.raises(TrainerError, match="no rows"):
        learner.train(state, blobs(0), 0.1, 1)
    with pytest.raises(TrainerError, match="has 3 values"):
        learner.evaluate(GlobalState(state.weights[:3], state.statistics), blobs(3))
    for device in ("gpu", "cuda:99", "meta"):
        with pytest.raises(TrainerError, match="Set device"):
            Learner(learner.blueprint, device)


def test_training_does_not_import_torchs_compiler():
    script = (
        "import sys; from fedseal.trainer import defaults, learner; from fedseal.trainer.data import schema;"
        "images = schema.ImageSchema(kind='image', channels=1, height=28, width=28, classes=['a', 'b']);"
        "learner.create(defaults.MNIST_CNN, images, defaults.MNIST_TRAINING);"
        "code, training = defaults.suggest(images, 100); learner.create(code, images, training);"
        "assert 'torch._dynamo' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
