"""`fedseal explain`, offline and federated, and the pictures of its results."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from eth_account import Account
from PIL import Image
from support.explaining import COST, EVEN, MODEL, OUTCOME, patients, study
from support.models import BATCH_NORM_CNN, IMAGES, start

from fedseal.node.cli import explain as command
from fedseal.node.config.run import RunConfig
from fedseal.node.config.toml import validate
from fedseal.node.errors import ConfigError
from fedseal.node.explaining.explain import explain_in_simulation, explain_offline
from fedseal.node.runs.jobs import Asker
from fedseal.node.runs.models import export_bundle
from fedseal.node.site.joining import settle
from fedseal.trainer.bundle import Bundle, write_bundle
from fedseal.trainer.data.records import Records, describe_row

ROWS = patients(5, seed=99)


def save(path, records):
    lines = [
        [*describe_row(OUTCOME, row), OUTCOME.classes[y]]
        for row, y in zip(records.raw(), records.labels, strict=True)
    ]
    path.write_text("\n".join(map(",".join, [[*OUTCOME.feature_names, "y"], *lines])))


@pytest.fixture(scope="module")
def federation(tmp_path_factory):
    with study(tmp_path_factory.mktemp("command"), EVEN) as running:
        running.train()
        running.bundle = tmp_path_factory.mktemp("model")
        export_bundle(running.simulation.opened, running.run, "last", running.bundle)
        yield running


@pytest.fixture(autouse=True)
def folder(federation, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(federation.bundle, "model")
    save(tmp_path / "new.csv", ROWS)
    save(tmp_path / "ash.csv", federation.sites["ash"])
    return tmp_path


@pytest.fixture
def site(federation, folder, monkeypatch):
    admin, link = federation.simulation.admin, federation.link
    settle(folder, "admin", admin, link.invite, link.endpoint, data=folder / "ash.csv")
    (folder / "keystore.json").write_text(json.dumps(Account.encrypt(admin.private_key, "pw", iterations=2)))
    monkeypatch.setenv("FEDSEAL_PASSWORD", "pw")


def run(*arguments, answer=None):
    return CliRunner().invoke(command.explain, ["model", *arguments], input=answer, catch_exceptions=False)


def values(result):
    return np.array([[row["base"], *row["values"]] for row in json.loads(result.stdout)["rows"]])


def test_json_has_the_files_columns_and_adds_up_to_the_prediction(federation):
    result = run("new.csv", "--background", "ash.csv", "--json")
    document, bundle = json.loads(result.stdout), Bundle.load("model")
    predictions = bundle.predict(bundle.read("new.csv"))
    assert document["features"] == ["age", "dose", "ward", "pulse"]
    assert [row["label"] for row in document["rows"]] == predictions.labels
    assert np.allclose([row["output"] for row in document["rows"]], predictions.probabilities.max(axis=1))
    assert np.allclose(values(result), federation.reference(ROWS, ["ash"]), atol=1e-5)


def test_the_background_is_the_flag_else_the_sites_data_else_the_whole_file(federation, request):
    alone = run("new.csv", "--rows", "2", "--json")
    assert "5 records of new.csv itself" in alone.stderr
    request.getfixturevalue("site")
    assert np.array_equal(values(alone), values(run("new.csv", "--background", "new.csv", "--json"))[:2])
    assert np.allclose(values(run("new.csv", "--json")), federation.reference(ROWS, ["ash"]), atol=1e-5)


def test_one_record_is_not_compared_with_itself(folder):
    save(folder / "one.csv", ROWS.take([0]))
    with pytest.raises(ConfigError, match="--background"):
        run("one.csv")


def test_a_table_and_pictures(folder):
    result = run("new.csv", "--rows", "2", "--method", "exact", "--out", "pictures")
    assert len(result.stdout.splitlines()) == 3 and "age" in result.stdout
    stems = {"waterfall-1", "waterfall-2", "importance", "beeswarm"}
    assert {path.name for path in folder.glob("pictures/*")} == {
        f"{s}.{e}" for s in stems for e in ("png", "svg")
    }


def test_a_long_wait_is_announced(monkeypatch):
    monkeypatch.setattr(command, "FIRST_ESTIMATE_SECONDS", 0)
    assert "Explained 1 of 5 records; about" in run("new.csv").stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "--federated",
        "--importance",
        "new.csv --federated --importance",
        "new.csv --federated --method exact",
    ],
)
def test_flags_that_contradict_each_other_are_refused(arguments):
    assert run(*arguments.split()).exit_code == 2


@pytest.mark.parametrize("answer", ["n\n", "\n", ""])
def test_without_a_yes_nothing_is_sent(federation, site, answer):
    nonce = ("eth_getTransactionCount", federation.simulation.admin.account, "pending")
    before = federation.link.rpc.request(*nonce)
    with pytest.raises(ConfigError, match="Nothing was shared"):
        run("new.csv", "--federated", answer=answer)
    assert federation.link.rpc.request(*nonce) == before


@pytest.mark.parametrize(("flags", "answer"), [(["--yes"], None), ([], "y\n")])
def test_federated_says_who_sees_the_rows_and_pools_all_sites(federation, site, flags, answer):
    result = run("new.csv", "--federated", "--json", *flags, answer=answer)
    notice = next(line for line in result.stderr.splitlines() if "can read them" in line)
    assert all(name in notice for name in [*EVEN, "admin"])
    assert np.allclose(values(result), federation.reference(ROWS), atol=1e-5)


def test_federated_importance_needs_no_file_and_no_yes(site, folder):
    document = json.loads(run("--federated", "--importance", "--json").stdout)
    assert document["sites"] == list(EVEN) and [each["label"] for each in document["importance"]] == [
        "well",
        "ill",
    ]
    assert run("--federated", "--importance", "--out", ".").stdout.splitlines()[1].startswith("age")
    assert (folder / "importance.png").exists()


def test_another_federations_bundle_is_refused(site, folder):
    learner, state = start(MODEL, OUTCOME)
    write_bundle(folder / "model", learner.blueprint, state, {"run": 1, "round": 1})
    with pytest.raises(ConfigError, match="did not train"):
        run("new.csv", "--federated", "--yes")


def test_too_few_rows_at_all_sites_together_are_refused_before_any_is_shared(federation):
    run = replace(federation.run, terms=federation.run.terms._replace(min_pooled_rows=321))
    with pytest.raises(ConfigError, match="320 rows together"):
        Asker(federation.link, None, run, federation.simulation.opened, 1)


def test_a_run_on_a_table_cannot_choose_pixel_gradients():
    settings = {"explanations": {"method": "gradient"}}
    validate({"schema": IMAGES, **settings}, RunConfig, "run.toml")
    with pytest.raises(ConfigError, match="images only"):
        validate({"schema": OUTCOME, **settings}, RunConfig, "run.toml")


def test_a_simulation_explains_through_the_contract(federation, folder):
    before = len(federation.link.read().run().jobs)
    paths = explain_in_simulation(federation.simulation, ROWS.take([0]), folder / "out")
    assert len(federation.run.jobs) == before + 1
    assert Image.open(paths[0]).width > 400


def test_a_regression_converts_to_shaps_type_in_original_units(folder):
    learner, state = start(MODEL, COST)
    write_bundle(folder / "model", learner.blueprint, state, {})
    bundle = Bundle.load("model")
    converted = explain_offline(bundle, ROWS, patients(40, seed=1)).to_shap()
    assert np.allclose(converted.base_values + converted.values.sum(axis=1), bundle.predict(ROWS).values)
    assert converted.base_values.min() > 10_000 and converted.display_data[0, 2] in ("east", "west", "north")


def test_images_get_patches_and_an_overlay(folder):
    learner, state = start(BATCH_NORM_CNN, IMAGES)
    write_bundle(folder / "model", learner.blueprint, state, {})
    images = Records(np.random.default_rng(0).random((4, *IMAGES.raw_shape), np.float32))
    result = explain_offline(Bundle.load("model"), images.take([0]), images)
    assert (result.features[-1], result.to_json()["scale"]) == ("patch 7,7", "logit")
    assert [path.name for path in result.draw(folder)] == ["overlay.png", "overlay.svg"]
