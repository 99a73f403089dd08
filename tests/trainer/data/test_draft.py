import csv

import numpy as np
import pytest

from fedseal.trainer.data.draft import draft_schema
from fedseal.trainer.data.draft_values import rounded_range
from fedseal.trainer.data.load import load
from fedseal.trainer.data.portable import schema_to_json
from fedseal.trainer.errors import DataError

ROWS = 300


def write(path, columns, header=True, above=()):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([*above, *[columns] * header, *zip(*columns.values(), strict=True)])
    return path


@pytest.fixture
def clinic():
    rng = np.random.default_rng(0)
    return {
        "PatientID": rng.integers(10**6, size=ROWS),
        "counter": range(ROWS),
        "note": [f"seen on ward {index}" for index in range(ROWS)],
        "hospital": ["general"] * ROWS,
        "unused": [""] * ROWS,
        "height": [f"{value} cm" for value in rng.normal(170, 9, ROWS).round(1)],
        "age": [17, 93, *rng.integers(20, 90, ROWS - 2)],
        "pressure": [0] * 9 + [*rng.integers(60, 110, ROWS - 9)],
        "children": [0] * 9 + [*rng.integers(0, 14, ROWS - 9)],
        "income": [-999, -999, "?", *["refused"] * 5, *rng.integers(900, 9000, ROWS - 8)],
        "debt": [10**7, *rng.integers(100, size=ROWS - 1)],
        "smoker": rng.integers(2, size=ROWS),
        "postcode": rng.choice(["01234", "99501"], ROWS),
        "country": ["Tuvalu", "FRANCE", *rng.choice(["France", "Spain", "?"], ROWS - 2)],
        "admitted": np.datetime64("2021-03-01") + rng.integers(700, size=ROWS),
        "outcome": rng.choice(["yes", "no"], ROWS),
    }


def test_drafts_each_kind_of_column(tmp_path, clinic):
    draft = draft_schema(write(tmp_path / "clinic.csv", clinic), "Outcome")
    columns = {column.name: column for column in draft.schema.columns}
    dropped = [name for name, column in columns.items() if column.kind == "dropped"]
    assert dropped == ["PatientID", "counter", "note", "hospital", "unused", "height"]
    assert all(any(note.startswith(f"Dropped '{name}'") for note in draft.notes) for name in dropped)
    assert columns["age"].range == (10, 100)
    assert (columns["pressure"].missing, columns["children"].missing) == (["0"], [])
    assert (columns["income"].missing, columns["income"].range) == (["?", "refused", "-999"], (0, 9000))
    assert [columns[name].scale for name in ("age", "debt", "smoker")] == ["linear", "log", "range"]
    assert columns["postcode"].categories == ["01234", "99501"]
    assert (columns["country"].categories, columns["country"].missing) == (["France", "Spain"], ["?"])
    assert columns["admitted"].years == (2020, 2024)
    assert (draft.schema.classes, draft.rows) == (["no", "yes"], ROWS)
    assert "Tuvalu" not in schema_to_json(draft.schema) + str(draft.notes)


@pytest.mark.parametrize("target", ["outcome", "16"])
@pytest.mark.parametrize(
    "above", [[["Export"], []], [["Site", "general"], ["Rows", 300]], [["Who"] + [""] * 15]]
)
def test_rows_above_the_header_change_nothing(tmp_path, clinic, target, above):
    clean = draft_schema(write(tmp_path / "clean.csv", clinic), "outcome")
    assert draft_schema(write(tmp_path / "titled.csv", clinic, above=above), target).schema == clean.schema


def test_no_header(tmp_path, clinic):
    path = write(tmp_path / "bare.data", clinic, header=False)
    draft = draft_schema(path, "16")
    assert (draft.schema.target.name, draft.rows, len(load(path, draft.schema))) == ("column_16", ROWS, ROWS)


@pytest.mark.parametrize("header", [True, False])
def test_a_table_of_words(tmp_path, header):
    path = write(tmp_path / "words.csv", {"cap": ["flat", "bell"] * 10, "edible": ["e", "p"] * 10}, header)
    draft = draft_schema(path, "2")
    assert (draft.rows, draft.schema.target.name) == (20, "edible" if header else "column_2")


@pytest.mark.parametrize(
    ("values", "classes"),
    [(["1.0", "2", "10"], ["1", "2", "10"]), ([0.5, 1.5, 2.5], []), (range(100), []), ("aAb", ["a", "b"])],
)
def test_task(tmp_path, values, classes):
    targets = np.resize([*values], ROWS)
    path = write(tmp_path / "task.csv", {"x": np.arange(ROWS) % 7, "y": targets})
    assert draft_schema(path, "y").schema.classes == classes


def test_rows_outside_the_sample_still_count(tmp_path, monkeypatch):
    monkeypatch.setattr("fedseal.trainer.data.draft_table._SAMPLE_CELLS", 1)
    columns = {"x": np.arange(6000) % 7, "flag": np.zeros(6000, int), "y": np.arange(6000) % 2}
    columns["x"][1], columns["flag"][1], columns["y"][1] = 55, 1, 2
    schema = draft_schema(write(tmp_path / "long.csv", columns), "y").schema
    assert (schema.features[0].range, schema.feature_names, len(schema.classes)) == (
        (0, 60),
        ["x", "flag"],
        3,
    )


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (None, "needs a column to predict"),
        ("result", "has no column 'result'"),
        ("17", "a position from 1 to 16"),
        ("hospital", "has one value"),
        ("note", "neither plain numbers nor a few classes"),
    ],
)
def test_unusable_targets(tmp_path, clinic, target, message):
    with pytest.raises(DataError, match=message):
        draft_schema(write(tmp_path / "clinic.csv", clinic), target)


def test_a_range_holds_the_values_and_shows_neither_end():
    rng = np.random.default_rng(1)
    for _ in range(300):
        values = (rng.integers(-50, 500, 4) * 10.0 ** rng.integers(-8, 9)).astype(np.float32)
        low, high = rounded_range(values)
        assert (low < values.min() or low == values.min() == 0) and values.max() < high
        assert high - low <= 3.01 * np.ptp(values)
