import numpy as np
import pytest
from sklearn import metrics
from support.models import NETWORK, REGRESSION, TWO_CLASSES, blobs, prices, start
from torch import tensor

from fedseal.trainer.scores import Scores, area_under_curve, weighted_mean
from fedseal.trainer.state import GlobalState


@pytest.mark.parametrize("seed", range(5))
def test_auc_matches_scikit_learn_with_ties(seed):
    rng = np.random.default_rng(seed)
    margins, labels = rng.integers(0, 6, 50), rng.random(50) < 0.3
    assert area_under_curve(margins, labels) == pytest.approx(metrics.roc_auc_score(labels, margins))


def test_scores_match_scikit_learn_over_several_batches_and_ignore_class_weights():
    learner, state = start(NETWORK, TWO_CLASSES, class_weights={"b": 5})
    records = blobs(5001, labels=(0, 0, 1))
    positive = learner.predictor(state)(tensor(records.raw())).detach().double().softmax(1)[:, 1].numpy()
    scores = learner.evaluate(state, records)
    assert scores.loss == pytest.approx(metrics.log_loss(records.labels, positive), rel=1e-5)
    assert scores.accuracy == pytest.approx(metrics.accuracy_score(records.labels, positive > 0.5))
    assert scores.auc == pytest.approx(metrics.roc_auc_score(records.labels, positive), abs=1e-5)


def test_rmse_and_the_predictor_are_in_the_targets_units():
    learner, state = start(NETWORK, REGRESSION)
    records = prices(50)
    predicted = learner.predictor(state)(tensor(records.raw())).detach()
    assert 500 < predicted.mean() < 1500
    expected = metrics.root_mean_squared_error(records.labels, predicted)
    assert learner.evaluate(state, records).rmse == pytest.approx(expected, rel=1e-5)


def test_undefined_scores_are_none():
    learner, state = start(NETWORK, TWO_CLASSES)
    one_class = learner.evaluate(state, blobs(10, labels=(1,)))
    assert one_class.auc is None and one_class.accuracy is not None
    assert learner.evaluate(state, blobs(0)) == Scores(0)
    diverged = GlobalState(np.full_like(state.weights, 1e38), state.statistics)
    assert learner.evaluate(diverged, blobs(10, labels=(0, 1))) == Scores(10)


def test_weighted_mean_skips_undefined_scores():
    sites = [Scores(10, 1.0, 0.5, None), Scores(30, 2.0, 1.0, 0.75), Scores(0)]
    assert weighted_mean(sites) == Scores(40, 1.75, 0.875, 0.75, None)
    assert weighted_mean([]) == Scores(0)
