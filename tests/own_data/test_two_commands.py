"""From a file to a model and its predictions, with the real commands and no editing."""

import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from support.own_data import fedseal, patients, report, save

WITHOUT_FEDSEAL = """
import json, sys
sys.modules["fedseal"] = sys.modules["pydantic"] = None
sys.path.insert(0, "out/model")
from fedseal_bundle.loader import Bundle
bundle = Bundle.load("out/model")
print(json.dumps(bundle.predict(bundle.read("new.csv")).probabilities.tolist()))
"""


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    folder, new = tmp_path_factory.mktemp("clinic"), patients(200, seed=1)
    save(folder / "patients.csv", patients(300))
    save(folder / "new.csv", new, target=None)
    said = fedseal(folder, "init", "--from", "patients.csv", "--target", "outcome").stdout
    run = report(folder, "simulate", "run.toml", "patients.csv", "--compare", "--rounds", 3, "--seed", 0)
    rows = report(folder, "predict", "out/model", "new.csv")["rows"]
    return SimpleNamespace(folder=folder, said=said, run=run, new=new, rows=rows)


def test_init_says_what_it_dropped_and_why(clinic):
    assert "Dropped 'patient_id': it is an id." in clinic.said
    assert "Dropped 'remark': its values seldom repeat" in clinic.said
    assert "seen by" not in (clinic.folder / "run.toml").read_text()


def test_the_model_predicts_new_patients(clinic):
    assert clinic.run["metrics"]["auc"] > 0.9
    assert np.mean([row["label"] for row in clinic.rows] == clinic.new.outcome) > 0.85


def test_the_comparison_has_each_site_the_federation_and_the_pool(clinic):
    *alone, federated, pooled = clinic.run["comparison"]
    assert [row["kind"] for row in alone] == ["alone"] * 4
    assert federated["training_rows"] == pooled["training_rows"] == sum(row["training_rows"] for row in alone)
    assert federated["scores"]["auc"] == pytest.approx(clinic.run["metrics"]["auc"])
    assert (clinic.folder / "out/comparison.png").read_bytes().startswith(b"\x89PNG")


def test_a_german_spreadsheet_gives_the_same_predictions(clinic):
    table = clinic.new.iloc[:, ::-1].rename(columns=str.upper).astype({"AGE": float})
    text = "Patienten 2024\n\n" + table.to_csv(sep=";", decimal=",", index=False) + "\n\n"
    (clinic.folder / "neu.csv").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert report(clinic.folder, "predict", "out/model", "neu.csv")["rows"] == clinic.rows


def test_the_bundle_predicts_alike_without_fedseal(clinic):
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_FEDSEAL], cwd=clinic.folder)
    assert json.loads(printed) == [row["probabilities"] for row in clinic.rows]


def test_unlike_sites_train_together(tmp_path):
    everyone = patients(900)
    save(tmp_path / "all.csv", everyone, "stage")
    save(tmp_path / "test.csv", patients(200, seed=1), "stage")
    north, south, east = (everyone[index::3].query(f"stage != {(index + 2) % 3}") for index in range(3))
    sites = {
        "north.csv": north.replace({"ward": {"east": "annex"}}),
        "south.csv": south.assign(weight=np.nan),
        "east.csv": east,
        "west.csv": patients(90, seed=2).query("stage == 1"),
    }
    for name, rows in sites.items():
        save(tmp_path / name, rows, "stage")
    fedseal(tmp_path, "init", "--from", "all.csv", "--target", "stage")
    done = fedseal(
        tmp_path,
        *["simulate", "run.toml", "--test", "test.csv", "--rounds", "8", "--seed", "0", "--json"],
        *sites,
    )

    run = json.loads(done.stdout)
    assert all(len(each["accepted"]) == 4 for each in run["rounds"])
    assert run["metrics"]["accuracy"] > 0.75  # no site alone knows more than two thirds of the test rows
    for note in (
        "north.csv has no records of '2'",
        "south.csv has no records of '0'",
        "east.csv has no records of '1'",
        "north.csv, column 'ward'",
        "south.csv, column 'weight': it is empty",
        "west.csv has only the class '1'",
    ):
        assert note in done.stderr

    save(tmp_path / "west.csv", everyone[:0], "stage")
    assert "west.csv has no rows" in fedseal(tmp_path, "simulate", "run.toml", *sites, code=3).stderr


def test_regression(tmp_path):
    save(tmp_path / "costs.csv", patients(300), "cost")
    fedseal(tmp_path, "init", "--from", "costs.csv", "--target", "cost")
    run = report(tmp_path, "simulate", "run.toml", "costs.csv", "--rounds", 4, "--seed", 0)
    values = [row["value"] for row in report(tmp_path, "predict", "out/model", "costs.csv")["rows"]]
    # Costs spread by 1,000, of which 100 is noise.
    assert run["metrics"]["rmse"] < 200 and np.sqrt(np.mean((values - patients(300).cost) ** 2)) < 200
