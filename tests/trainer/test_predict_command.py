import csv
import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from support.models import BATCH_NORM_CNN, IMAGES, LINEAR, start

from fedseal.node.cli.predict import predict
from fedseal.trainer.bundle import write_bundle
from fedseal.trainer.data.schema import LabelColumn, NumberColumn, TableSchema, TargetColumn
from fedseal.trainer.state import GlobalState

DOSE = NumberColumn(name="dose", kind="number", range=(-2, 2))


@pytest.fixture(autouse=True)
def doses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "doses.csv").write_text("dose\n-1\n1\n")
    return tmp_path / "doses.csv"


def export(folder, target, weights):
    learner, state = start(LINEAR, TableSchema(kind="table", columns=[DOSE, target]))
    write_bundle(folder / "model", learner.blueprint, GlobalState(np.float32(weights), state.statistics), {})


def export_classifier(folder, classes=("low", "high")):
    export(folder, LabelColumn(name="y", kind="label", classes=list(classes)), [0, 1, 0, 0])


def run(*arguments):
    return CliRunner().invoke(predict, ["model", *arguments])


def read_csv(path):
    return list(csv.reader(path.read_text("utf-8-sig").splitlines()))


def test_json_table_and_csv_agree(tmp_path):
    export_classifier(tmp_path)
    document = json.loads(run("doses.csv", "--json", "--out", "new/out.csv").stdout)
    assert document["classes"] == ["low", "high"]
    assert [row["label"] for row in document["rows"]] == ["low", "high"]
    high = document["rows"][1]["probabilities"]
    assert high == pytest.approx([1 / (1 + np.e), 1 / (1 + 1 / np.e)])
    header, _, second = read_csv(tmp_path / "new/out.csv")
    assert (header, second) == (["row", "label", "P(low)", "P(high)"], ["2", "high", *map(str, high)])
    assert run("doses.csv").stdout == "row  label  probability\n1    low    0.7311\n2    high   0.7311\n"


def test_regression_with_a_renamed_column(tmp_path, doses):
    export(tmp_path, TargetColumn(name="y", kind="target", range=(0, 400)), [1, 0])
    doses.write_text("Dosis\n-1\n1\n")
    rows = json.loads(run("doses.csv", "--json", "--rename", "Dosis=dose").stdout)["rows"]
    assert [row["value"] for row in rows] == pytest.approx([100, 300])
    assert "YOURS=SCHEMA" in run("doses.csv", "--rename", "Dosis").stderr


def test_images_are_named(tmp_path):
    learner, state = start(BATCH_NORM_CNN, IMAGES)
    write_bundle(tmp_path / "model", learner.blueprint, state, {})
    (tmp_path / "scans").mkdir()
    for name in ("b.png", "a.png"):
        Image.new("L", (9, 9)).save(tmp_path / "scans" / name)
    assert [row["file"] for row in json.loads(run("scans", "--json").stdout)["rows"]] == [
        "scans/a.png",
        "scans/b.png",
    ]


def test_class_names_stay_text(tmp_path):
    export_classifier(tmp_path, ("-1", "=A1[red]\x1b[2J"))
    shown = CliRunner().invoke(predict, ["model", "doses.csv"], color=True).stdout
    assert "=A1[red]" in shown and "\x1b" not in shown
    run("doses.csv", "--out", "out.csv")
    assert [row[1] for row in read_csv(tmp_path / "out.csv")[1:]] == ["-1", "'=A1[red]\x1b[2J"]


def test_out_replaces_only_earlier_predictions(tmp_path, doses):
    export_classifier(tmp_path)
    assert [run("doses.csv", "--out", "out.csv").exit_code for _ in range(2)] == [0, 0]
    assert "other than predictions" in str(run("doses.csv", "--out", "doses.csv").exception)
    assert doses.read_text() == "dose\n-1\n1\n"
