import numpy as np
import pytest
from PIL import Image
from support.own_data import fedseal, patients, report, save

from fedseal.node.config.run import read_run
from fedseal.trainer.defaults import MNIST_CNN


def test_with_no_data_it_writes_the_mnist_cnn(tmp_path):
    fedseal(tmp_path, "init", "--out", "new/run")
    config = read_run(tmp_path / "new/run/run.toml")
    assert (config.data_schema.raw_shape, config.model.code.read_text()) == ((1, 28, 28), MNIST_CNN)


@pytest.mark.parametrize("existing", ["run.toml", "model.py"])
def test_it_never_overwrites(tmp_path, existing):
    (tmp_path / existing).write_text("mine")
    assert f"{existing} exists" in fedseal(tmp_path, "init", code=3).stderr
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {existing: "mine"}


def test_a_wrong_target_lists_the_columns_and_writes_nothing(tmp_path):
    save(tmp_path / "rows.csv", patients(50))
    message = fedseal(tmp_path, "init", "--from", "rows.csv", "--target", "result", code=3).stderr
    assert "has no column 'result'" in message and "'outcome'" in message
    assert [file.name for file in tmp_path.iterdir()] == ["rows.csv"]


def test_image_folders(tmp_path):
    for index in range(6):
        folder = tmp_path / "scans" / ("clear", "cloudy")[index % 2]
        folder.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (20, 10), (index, 0, 0)).save(folder / f"{index}.png")
    assert report(tmp_path, "init", "--from", "scans")["rows"] == 6
    schema = read_run(tmp_path / "run.toml").data_schema
    assert (schema.raw_shape, schema.classes) == ((3, 10, 20), ["clear", "cloudy"])


def test_arrays(tmp_path):
    np.savez(
        tmp_path / "signals.npz", x=np.random.default_rng(0).normal(size=(40, 2, 5)), y=np.arange(40) % 2
    )
    fedseal(tmp_path, "init", "--from", "signals.npz")
    assert read_run(tmp_path / "run.toml").data_schema.raw_shape == (2, 5)
