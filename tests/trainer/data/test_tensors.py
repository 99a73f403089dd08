import gzip
import struct

import numpy as np
import pytest
from PIL import Image

from fedseal.trainer.data.draft import draft_schema
from fedseal.trainer.data.load import load
from fedseal.trainer.data.records import concatenate
from fedseal.trainer.data.schema import ImageSchema
from fedseal.trainer.errors import DataError

PIXELS = np.random.default_rng(0).integers(256, size=(6, 8, 9), dtype=np.uint8)
LABELS = np.array([0, 1, 0, 1, 0, 1], np.uint8)
GREY = ImageSchema(kind="image", channels=1, height=8, width=9, classes=["0", "1"])
PETS = ImageSchema(kind="image", channels=3, height=8, width=8, classes=["cat", "dog", "fox"])


def save(path, colour, mode="RGB", size=(8, 8)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new(mode, size, colour).save(path)


def write_idx(path, array):
    header = struct.pack(f">3sB{array.ndim}I", b"\0\0\x08", array.ndim, *array.shape)
    path.write_bytes((gzip.compress if path.suffix == ".gz" else bytes)(header + array.tobytes()))


def test_idx_files(tmp_path):
    for prefix, ending, count in (("train", ".gz", 6), ("t10k", "", 2)):
        write_idx(tmp_path / f"{prefix}-images-idx3-ubyte{ending}", PIXELS[:count])
        write_idx(tmp_path / f"{prefix}-labels-idx1-ubyte{ending}", LABELS[:count])
    assert draft_schema(tmp_path, None).schema == GREY
    records = load(tmp_path, GREY, part="test")
    np.testing.assert_allclose(records.raw(), PIXELS[:2, None] / 255)
    assert records.values.dtype == np.uint8 and records.labels.tolist() == [0, 1]
    (tmp_path / "t10k-labels-idx1-ubyte").write_bytes(b"\0\0\x08\x01\0\0\0\x02\0")
    with pytest.raises(DataError, match="is damaged"):
        load(tmp_path, GREY, part="test")


@pytest.mark.parametrize(
    "x", [PIXELS, PIXELS / 255, PIXELS.astype(int), PIXELS[..., None], PIXELS.reshape(6, -1)]
)
def test_pixels_in_any_usual_form(tmp_path, x):
    np.savez(tmp_path / "a.npz", x=x, y=LABELS.astype(float))
    np.testing.assert_allclose(load(tmp_path / "a.npz", GREY).raw(), PIXELS[:, None] / 255, rtol=1e-6)


@pytest.mark.parametrize(
    ("arrays", "messages"),
    [
        ({"x": PIXELS}, ["no array y"]),
        ({"x": np.array([{}]), "y": LABELS}, ["can't be read as .npz"]),
        ({"x": PIXELS[:0], "y": LABELS[:0]}, ["no records"]),
        ({"x": PIXELS - 0.5, "y": LABELS[:3]}, ["pixels run from", "one label for each"]),
        ({"x": PIXELS[:, :4], "y": LABELS + 1}, ["has shape", "not among the schema's classes"]),
    ],
)
def test_npz_problems(tmp_path, arrays, messages):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(DataError) as caught:
        load(tmp_path / "a.npz", GREY)
    assert all(each in problem for each, problem in zip(messages, caught.value.problems, strict=True))


def test_drafts_arrays_for_regression(tmp_path):
    np.savez(tmp_path / "a.npz", x=[[1, 150], [5, 420], [3, np.nan]], y=[1.5, 2.5, 7.25])
    schema = draft_schema(tmp_path / "a.npz", None).schema
    assert (schema.shape, schema.ranges, schema.target_range) == ([2], [(0, 6), (100, 500)], (1, 8))
    assert load(tmp_path / "a.npz", schema).labels.tolist() == [1.5, 2.5, 7.25]


def test_a_site_with_some_classes_keeps_the_schemas_numbering(tmp_path):
    save(tmp_path / "Dog/a.PNG", "red", size=(30, 20))
    save(tmp_path / "fox/deep/b.png", 255, "L")
    save(tmp_path / ".ipynb_checkpoints/c.png", "red")
    (tmp_path / "fox/scan.dcm").touch()
    records = load(tmp_path, PETS)
    assert records.labels.tolist() == [1, 2]
    assert records.raw().mean((2, 3)).tolist() == [[1, 0, 0], [1, 1, 1]]
    assert "'scan.dcm'" in records.notes[0]
    draft = draft_schema(tmp_path, None)
    assert (draft.schema.classes, draft.schema.raw_shape, draft.rows) == (["Dog", "fox"], (3, 30, 30), 2)


def test_images_are_read_when_asked_for(tmp_path):
    save(tmp_path / "a.png", "black")
    records = load(tmp_path, PETS, labelled=False)
    save(tmp_path / "a.png", "white")
    assert records.raw([0]).min() == 1
    assert records.raw([]).shape == (0, 3, 8, 8)


@pytest.mark.parametrize(
    ("mode", "colour", "level"), [("I;16", 4095, 4095 / 65535), ("RGBA", (0, 0, 0, 0), 1)]
)
def test_deep_and_transparent_images(tmp_path, mode, colour, level):
    save(tmp_path / "a.png", colour, mode)
    raw = load(tmp_path / "a.png", PETS, labelled=False).raw()
    np.testing.assert_allclose(raw, np.full((1, 3, 8, 8), level), rtol=1e-6)


def test_image_folder_problems(tmp_path):
    save(tmp_path / "wolf/a.png", "red")
    (tmp_path / "wolf/b.jpg").write_text("not a picture")
    with pytest.raises(DataError) as caught:
        load(tmp_path, PETS)
    unreadable, unknown = caught.value.problems
    assert "b.jpg can't be read" in unreadable and "'wolf' is not one of the classes" in unknown


def test_lazy_and_stored_records_concatenate(tmp_path):
    save(tmp_path / "site/1/a.png", "white")
    np.savez(tmp_path / "a.npz", x=PIXELS, y=LABELS)
    joined = concatenate([load(tmp_path / "site", GREY), load(tmp_path / "a.npz", GREY)])
    np.testing.assert_allclose(joined.raw()[:, 0], [np.ones((8, 9)), *PIXELS / 255])
    assert joined.labels.tolist() == [1, *LABELS]


def test_a_users_dataset(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(
        "import torch\n"
        "def dataset():\n"
        "    return torch.utils.data.TensorDataset(torch.arange(24.0).view(8, 3), torch.arange(8) % 2)\n"
    )
    schema = draft_schema(path, None).schema
    records = load(path, schema)
    assert (schema.shape, schema.classes) == ([3], ["0", "1"])
    assert records.take([1]).raw().tolist() == [[3, 4, 5]] and records.labels.sum() == 4


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("", "defines no function dataset"),
        ("def dataset():\n    return 1 / 0", "line 2: .* ZeroDivisionError"),
        ("def dataset():\n    return [([0.5], 0)] * 3", "item 0: a record has shape .*2 more"),
    ],
)
def test_dataset_problems(tmp_path, code, message):
    (tmp_path / "mine.py").write_text(code)
    with pytest.raises(DataError, match=message):
        load(tmp_path / "mine.py", GREY)
