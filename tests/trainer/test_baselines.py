import numpy as np
from PIL import Image
from support.models import LINEAR, blobs, start

from fedseal.trainer.baselines import Comparison, compare, federate, plot_comparison
from fedseal.trainer.data.records import concatenate
from fedseal.trainer.scores import Scores


def test_full_batch_federation_of_unequal_sites_equals_pooled_descent():
    learner, state = start(LINEAR, rounds=3, batch_size=1000, learning_rate=0.5)
    sites = [blobs(10, (0,)), blobs(200, (1, 2), seed=1)]
    apart, pooled = (
        federate(learner, state, each, learner.blueprint.training) for each in (sites, [concatenate(sites)])
    )
    np.testing.assert_allclose(apart.statistics, pooled.statistics, atol=1e-12)
    np.testing.assert_allclose(apart.weights, pooled.weights, atol=1e-6)
    assert np.abs(apart.weights - state.weights).max() > 0.1


def test_rounds_sample_sites_and_decay_the_rate(monkeypatch):
    learner, state = start(LINEAR, rounds=3, fraction=0.5, learning_rate=0.4, learning_rate_decay=0.5)
    rates, train = [], learner.train
    monkeypatch.setattr(learner, "train", lambda *arguments: rates.append(arguments[2]) or train(*arguments))
    federate(learner, state, [blobs(5)] * 4, learner.blueprint.training)
    assert rates == [0.4, 0.4, 0.2, 0.2, 0.1, 0.1]


def test_comparison_shows_what_a_site_lacks_alone(tmp_path):
    learner, state = start(LINEAR, rounds=10, learning_rate=0.1)
    sites, test = {"north": blobs(60, (0, 1)), r"$\south$": blobs(90, (1, 2), seed=1)}, blobs(300, seed=2)
    federated = Scores(300, 0.1, 0.97)
    north, south, together, pooled = rows = compare(learner.blueprint, state, sites, test, federated, seed=0)
    assert (north.name, north.training_rows, pooled.training_rows) == ("north alone", 60, 150)
    assert max(north.scores.accuracy, south.scores.accuracy) < 0.9 < pooled.scores.accuracy
    assert together.scores == federated

    plot_comparison([*rows, Comparison("diverged alone", "alone", 5, Scores(300))], tmp_path / "plot.png")
    with Image.open(tmp_path / "plot.png") as picture:
        assert picture.width > picture.height > 200
