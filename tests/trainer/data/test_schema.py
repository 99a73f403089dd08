import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import tomlkit
from pydantic import TypeAdapter, ValidationError

from fedseal import trainer
from fedseal.trainer.data.portable import PORTABLE_MODULES, schema_from_json, schema_to_json
from fedseal.trainer.data.schema import Schema

ADAPTER = TypeAdapter(Schema)
AGE = {"name": "age", "kind": "number", "range": [0, 100], "missing": ["?"]}
LABEL = {"name": "sick", "kind": "label", "classes": ["no", "yes"], "aliases": {"n": "no"}}
TABLE = {
    "kind": "table",
    "columns": [
        {"name": "id", "kind": "dropped"},
        AGE,
        {"name": "seen", "kind": "date", "years": [2020, 2024]},
        {"name": "ward", "kind": "category", "categories": ["a", "b"]},
        LABEL,
    ],
}
IMAGE = {"kind": "image", "channels": 1, "height": 28, "width": 28, "classes": ["0", "1", "2"]}
ARRAY = {"kind": "array", "shape": [2, 5], "ranges": [[0, 1], [0, 9]], "target_range": [0, 50]}


@pytest.mark.parametrize("fields", [TABLE, IMAGE, ARRAY])
def test_round_trips_through_toml_and_json(fields):
    schema = ADAPTER.validate_python(fields)
    written = tomllib.loads(tomlkit.dumps(ADAPTER.dump_python(schema, exclude_defaults=True)))
    assert written == fields
    assert schema_from_json(schema_to_json(schema)) == schema


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (TABLE, ("classification", 2, (3,), (6,))),
        (IMAGE, ("classification", 3, (1, 28, 28), (1, 28, 28))),
        (ARRAY, ("regression", 1, (2, 5), (2, 5))),
    ],
)
def test_shapes(fields, expected):
    schema = ADAPTER.validate_python(fields)
    assert (schema.task, schema.outputs, schema.raw_shape, schema.input_shape) == expected


def test_classes_may_be_typed_as_numbers():
    assert ADAPTER.validate_python(IMAGE | {"classes": [0, 1]}).classes == ["0", "1"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (IMAGE | {"colour": True}, "colour"),
        (IMAGE | {"classes": ["Cat", "cat"]}, "must differ"),
        (IMAGE | {"std": [0]}, "std must be above 0"),
        (IMAGE | {"height": 10**9}, "a record must hold"),
        (ARRAY | {"classes": ["a", "b"]}, "either classes or target_range"),
        (TABLE | {"columns": [AGE]}, "exactly one column"),
        (TABLE | {"columns": [AGE, AGE | {"name": "AGE"}, LABEL]}, "column names must differ"),
        (TABLE | {"columns": [AGE | {"range": [5, 5]}, LABEL]}, "low below high"),
        (TABLE | {"columns": [AGE, LABEL | {"aliases": {"x": "maybe"}}]}, "every alias"),
    ],
)
def test_refuses(fields, message):
    with pytest.raises(ValidationError, match=message):
        ADAPTER.validate_python(fields)


def test_portable_modules_read_a_table_on_their_own(tmp_path):
    (tmp_path / "copied/data").mkdir(parents=True)
    for module in PORTABLE_MODULES:
        shutil.copy(Path(trainer.__file__).parent / module, tmp_path / "copied" / module)
    (tmp_path / "schema.json").write_text(schema_to_json(ADAPTER.validate_python(TABLE)))
    (tmp_path / "rows.csv").write_text("Ward;Age;Seen\nB;41,5;1970-01-03\n")
    script = (
        "import sys\n"
        "sys.modules.update(dict.fromkeys(['fedseal', 'pydantic', 'pyarrow', 'openpyxl', 'PIL']))\n"
        "from copied.data import load, portable, statistics\n"
        "schema = portable.schema_from_json(open('schema.json').read())\n"
        "print(load.load('rows.csv', schema, labelled=False).raw().tolist())"
    )
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout == "[[41.5, 2.0, 1.0]]\n", result.stderr
