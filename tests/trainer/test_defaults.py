"""From a file to a federated model with no editing, held against pooled scikit-learn models."""

from importlib import resources

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets, metrics
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.models import IMAGES, stripes

from fedseal.trainer.baselines import federate
from fedseal.trainer.data.draft import draft_schema
from fedseal.trainer.data.load import load
from fedseal.trainer.data.schema import ArraySchema, ImageSchema
from fedseal.trainer.data.split import holdout, partition
from fedseal.trainer.defaults import MNIST_CNN, MNIST_TRAINING, suggest
from fedseal.trainer.learner import Learner, create


def federated_scores(code, schema, training, records, test):
    blueprint, state = create(code, schema, training, seed=0)
    learner = Learner(blueprint)
    sites = [
        holdout(site, training.holdout)[0] for site in partition(records, 4, "iid", np.random.default_rng(0))
    ]
    return learner.evaluate(federate(learner, state, sites, training, seed=0), test)


def both_ways(tmp_path, x, y, reference, rows=300):
    """Our scores, then the pooled model and its test rows."""
    order = np.random.default_rng(0).permutation(len(y))
    train, test = order[:rows], order[rows:]
    table = pd.DataFrame(x).add_prefix("x").assign(outcome=y)
    table.iloc[train].to_csv(tmp_path / "train.csv", index=False)
    table.iloc[test].to_csv(tmp_path / "test.csv", index=False)
    schema = draft_schema(tmp_path / "train.csv", "outcome").schema
    code, training = suggest(schema, rows)
    records = [load(tmp_path / name, schema) for name in ("train.csv", "test.csv")]
    pooled = make_pipeline(SimpleImputer(), StandardScaler(), reference).fit(x[train], y[train])
    return federated_scores(code, schema, training, *records), pooled, x[test], y[test]


def with_gaps(x):
    return np.where(np.random.default_rng(0).random(x.shape) < 0.1, np.nan, x)


def test_missing_cells(tmp_path):
    x, y = datasets.load_breast_cancer(return_X_y=True)
    scores, pooled, x, y = both_ways(tmp_path, with_gaps(x), y, LogisticRegression())
    assert scores.auc > metrics.roc_auc_score(y, pooled.decision_function(x)) - 0.02


def test_a_ten_percent_minority(tmp_path):
    x, y = datasets.load_diabetes(return_X_y=True, scaled=False)
    scores, pooled, x, y = both_ways(tmp_path, x, (y > np.quantile(y, 0.9)).astype(int), LogisticRegression())
    assert scores.auc > metrics.roc_auc_score(y, pooled.decision_function(x)) - 0.02


def test_rare_classes(tmp_path):
    x, y = datasets.load_digits(return_X_y=True)
    kept = (y < 8) | (np.arange(len(y)) % 8 == 0)
    scores, pooled, x, y = both_ways(tmp_path, x[kept], y[kept], LogisticRegression(), rows=500)
    assert scores.accuracy > pooled.score(x, y) - 0.02


def test_regression(tmp_path):
    scores, pooled, x, y = both_ways(
        tmp_path, *datasets.load_diabetes(return_X_y=True, scaled=False), Ridge()
    )
    assert scores.rmse < 1.03 * metrics.root_mean_squared_error(y, pooled.predict(x))


def test_the_image_default_learns():
    code, training = suggest(IMAGES, 120)
    training = training.model_copy(update={"rounds": 2})
    assert federated_scores(code, IMAGES, training, stripes(120), stripes(60, seed=1)).accuracy > 0.95


@pytest.mark.parametrize(
    "schema",
    [
        ImageSchema(kind="image", channels=3, height=97, width=33, target_range=(0, 1)),
        ImageSchema(kind="image", channels=1, height=1, width=1, classes=["a", "b"]),
        ArraySchema(kind="array", shape=[12, 50], classes=["a", "b"]),
    ],
)
@pytest.mark.parametrize("rows", [1, 10**7])
def test_defaults_fit_any_shape_and_allow_privacy(schema, rows):
    code, training = suggest(schema, rows)
    blueprint, state = create(code, schema, training)
    Learner(blueprint).check_private(state)
    assert len(state.weights) < 500_000


def test_the_demo_settings_pass_95_percent():
    schema = ImageSchema(kind="image", channels=1, height=28, width=28, classes=list("0123456789"))
    assert len(create(MNIST_CNN, schema, MNIST_TRAINING)[1].weights) == 142_394
    sample = resources.files("fedseal.node.sample")
    records = [load(sample / f"mnist-{part}.npz", schema) for part in ("train", "test")]
    assert MNIST_TRAINING.rounds == 5
    assert federated_scores(MNIST_CNN, schema, MNIST_TRAINING, *records).accuracy > 0.95
