import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from support.models import (
    BATCH_NORM_LAYERS,
    IMAGES,
    LINEAR,
    NETWORK,
    REGRESSION,
    model_code,
    prices,
    start,
    stripes,
)

from fedseal.trainer.baselines import federate
from fedseal.trainer.bundle import Bundle, write_bundle
from fedseal.trainer.data.draft import draft_schema
from fedseal.trainer.data.load import load
from fedseal.trainer.defaults import suggest
from fedseal.trainer.errors import TrainerError

CARD = {"run": 3, "round": 7, "hash": "0xabc", "scores": {"accuracy": 0.875, "auc": None}}
ABSENT = ["fedseal", "pydantic", "torchvision", "PIL", "pyarrow", "openpyxl", "scipy", "sklearn", "rich"]


def export(directory, code, schema, records):
    learner, state = start(code, schema, rounds=3)
    state = federate(learner, state, [records], learner.blueprint.training, seed=0)
    write_bundle(directory, learner.blueprint, state, CARD)
    return learner.predictor(state)(torch.tensor(records.raw())).detach().double()


@pytest.fixture
def folder(tmp_path):
    export(tmp_path / "model", LINEAR, REGRESSION, prices(20))
    return tmp_path / "model"


def test_the_model_cards_example_runs_without_fedseal_and_predicts_the_same(tmp_path):
    rows = [
        f"{20 + n % 47},{['red', 'green', '?'][n % 3]},{'yes' if n % 47 > 20 else 'no'}" for n in range(99)
    ]
    table = tmp_path / "FILE"
    table.write_text("\n".join(["age,colour,ill", *rows]))
    schema = draft_schema(table, "ill").schema
    logits = export(tmp_path / "THIS_FOLDER", suggest(schema, 99)[0], schema, load(table, schema))

    example = (tmp_path / "THIS_FOLDER" / "README.md").read_text().split("```python")[1].split("```")[0]
    script = (
        f"import sys, json; sys.modules.update(dict.fromkeys({ABSENT}))\n{example}\n"
        "print(json.dumps([predictions.labels, predictions.probabilities.tolist()]))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    labels, probabilities = json.loads(output.splitlines()[-1])
    np.testing.assert_allclose(probabilities, logits.softmax(1), atol=1e-7)
    assert labels == [schema.classes[index] for index in logits.argmax(1)]


def test_frozen_layers_and_buffers_come_back(tmp_path):
    code = model_code(*BATCH_NORM_LAYERS, then="model[0].requires_grad_(False)")
    logits = export(tmp_path, code, IMAGES, stripes(30))
    bundle = Bundle.load(tmp_path)
    np.testing.assert_allclose(bundle.predict(stripes(30)).probabilities, logits.softmax(1), atol=1e-7)
    assert (bundle.schema, bundle.card) == (IMAGES, CARD)
    assert (
        "round: 7\n    hash: '0xabc'\n    scores:\n      accuracy: 0.875\n"
        in (tmp_path / "README.md").read_text()
    )


def test_regression_predicts_in_original_units(tmp_path):
    export(tmp_path, NETWORK, REGRESSION, prices(600))
    predictions = Bundle.load(tmp_path).predict(prices(5000, seed=1))
    assert np.abs(predictions.values - prices(5000, seed=1).labels).mean() < 20


def test_a_new_export_replaces_a_bundle_and_keeps_other_files(folder):
    (folder / "notes.txt").write_text("mine")
    export(folder, model_code(*BATCH_NORM_LAYERS), IMAGES, stripes(9))
    assert Bundle.load(folder).schema == IMAGES
    assert (folder / "notes.txt").read_text() == "mine" and not list(folder.glob(".*"))


@pytest.mark.parametrize("name", ["model.py", "bundle.json", ".hidden"])
def test_what_is_not_a_bundle_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("{}")
    for destination in (tmp_path, tmp_path / name):
        with pytest.raises(TrainerError, match="not a bundle"):
            export(destination, LINEAR, REGRESSION, prices(9))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "{}"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("bundle.json", None, "not a bundle"),
        ("bundle.json", '{"format": "fedseal bundle", "version": 2}', "format 2"),
        ("weights.safetensors", None, "Can't read"),
        ("statistics.json", "[]", "don't match"),
        ("model.py", NETWORK, "builds no tensor"),
        ("model.py", model_code("nn.Linear(4, 1)", "nn.Linear(1, 1)"), "more tensors"),
    ],
)
def test_a_damaged_bundle_gets_a_message(folder, name, content, message):
    (folder / name).unlink()
    if content:
        (folder / name).write_text(content)
    with pytest.raises(TrainerError, match=message):
        Bundle.load(folder)
