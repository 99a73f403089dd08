"""Whatever is wrong with a settings file, the user gets one message that says where and what."""

import copy
import datetime
from contextlib import suppress

import pytest
import tomlkit
from hypothesis import given, settings
from hypothesis import strategies as st

from fedseal.node.config.federation import Card, FederationConfig, Invite
from fedseal.node.config.run import RunConfig, read_run
from fedseal.node.config.site import SiteConfig, read_site
from fedseal.node.config.toml import MAX_BYTES, read_toml, validate, write_new
from fedseal.node.errors import ConfigError

ADDRESS, HASH = "0x" + "ab" * 20, "cd" * 32
RPC, S3 = {"url": "http://127.0.0.1:8545"}, {"bucket": "payloads"}
COLUMNS = [
    {"name": "id", "kind": "dropped"},
    {"name": "age", "kind": "number", "range": [0, 100]},
    {"name": "seen", "kind": "date", "years": [2020, 2024]},
    {"name": "ward", "kind": "category", "categories": ["east"]},
]
LABEL = {"name": "sick", "kind": "label", "classes": ["no", "yes"]}
TABLE = {"kind": "table", "columns": [*COLUMNS, LABEL]}
SCHEMAS = {
    "table": TABLE,
    "regression": TABLE | {"columns": [*COLUMNS, {"name": "cost", "kind": "target", "range": [0, 9]}]},
    "image": {"kind": "image", "channels": 1, "height": 8, "width": 8, "classes": ["a", "b"]},
    "array": {"kind": "array", "shape": [3], "target_range": [0, 1]},
}
INVITE = {"version": 1, "rpc": RPC["url"], "chain_id": 1, "federation": ADDRESS, "first_block": 0}
CARD = {"version": 1, "federation": ADDRESS, "name": "north", "account": ADDRESS, "box_key": HASH}
FILES = {
    **{
        f"run of {name}": (RunConfig, {"schema": schema, "privacy": {"differential": {"epsilon": 3}}})
        for name, schema in SCHEMAS.items()
    },
    "site": (SiteConfig, {"name": "north", "rpc": RPC}),
    "federation": (FederationConfig, {"rpc": RPC, "s3": S3}),
    "invite": (Invite, INVITE | {"first_block_hash": HASH, "confirmations": 0, "s3": S3}),
    "card": (Card, CARD | {"signature": "ef" * 65}),
}


def in_full(name):
    """A valid document with every key of every table."""
    model, document = FILES[name]
    return model, model.model_validate(document).model_dump(mode="json", by_alias=True)


def places(value, path=()):
    pairs = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, inner in pairs:
        yield (*path, key)
        yield from places(inner, (*path, key))


def parent(document, path):
    for key in path[:-1]:
        document = document[key]
    return document


def complaint(document, model=RunConfig):
    with pytest.raises(ConfigError) as caught:
        validate(document, model, "the file")
    return str(caught.value)


@pytest.mark.parametrize("name", FILES)
def test_every_misspelt_key_suggests_the_right_one(name):
    model, valid = in_full(name)
    keys = [path for path in places(valid) if isinstance(path[-1], str)]
    assert len(keys) >= 6
    for path in keys:
        key = path[-1]
        for typed in (
            key + key[-1],
            key.upper(),
            key[0] + key[2] + key[1] + key[3:] if key[3:] else key + "x",
        ):
            if typed == key:
                continue
            document = copy.deepcopy(valid)
            parent(document, path)[typed] = parent(document, path).pop(key)
            remedy = (
                "needs the key kind" if key == "kind" else f"{typed} is not a setting. Did you mean {key}?"
            )
            assert remedy in complaint(document, model), path


def with_column(column):
    return {"schema": TABLE | {"columns": [column, LABEL]}}


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ({"rounds": 3}, "rounds is not a setting. Did you mean training.rounds?"),
        ({"privacy": {"epsilon": 3}}, "Did you mean privacy.differential.epsilon?"),
        ({"training": {"rounds": 0}}, "training.rounds: Input should be greater than or equal to 1"),
        ({"training": {"class_weights": {"yes": -1}}}, "training.class_weights.yes: Input should be greater"),
        ({"training": 5}, "training must be a table"),
        ({"model": {"code": "~nobody-here/model.py"}}, "model.code: ~nobody-here is nobody's home folder"),
        (with_column({"name": "age", "kind": "number"}), "schema.columns['age'].range is missing"),
        (with_column({"name": "age", "kind": "numeric"}), 'needs the key kind, with one of "number", "date"'),
        (with_column(COLUMNS[3] | {"years": [1, 2]}), "use one of: name, kind, categories, missing."),
        ({"schema": TABLE | {"height": 8}}, "schema.height is not a setting. Remove it"),
    ],
)
def test_messages(document, expected):
    assert expected in complaint({"schema": TABLE} | document)


def test_all_mistakes_come_at_once_up_to_a_screenful():
    message = complaint({"schema": TABLE, "training": {f"key{number}": 1 for number in range(5000)}})
    assert message.count("is not a setting") == 50 and message.endswith("and 4,950 more.")


def test_a_secret_in_a_wrong_value_is_not_shown():
    assert "hunter2" not in complaint({"name": "north", "rpc": {"url": "ftp://me:hunter2@host"}}, SiteConfig)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"rounds = ", "not valid TOML"),
        (b"a = " + b"[" * 100_000, "not valid TOML"),
        (b"a = " + b"9" * 5000, "not valid TOML"),
        (b'data = "C:\\Users\\me"', "write / for each backslash"),
        (b'data = "C:\\data"', "write / for each backslash"),
        ("a = 1".encode("utf-16"), "not UTF-8"),
        (b"#" * (MAX_BYTES + 1), "larger than"),
        (b"", "schema is missing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_files(tmp_path, content, expected):
    (tmp_path / "run.toml").write_bytes(content)
    with pytest.raises(ConfigError, match=expected):
        read_run(tmp_path / "run.toml")


def test_a_file_from_notepad_with_paths_beside_it(tmp_path):
    text = tomlkit.dumps({"name": "north", "data": "rows.csv", "rpc": RPC | {"token_file": "token"}})
    (tmp_path / "site.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    site = read_site(tmp_path / "site.toml")
    assert [site.data, site.keystore, site.rpc.token_file] == [
        tmp_path / name for name in ("rows.csv", "keystore.json", "token")
    ]


def test_writing_never_overwrites_and_can_be_private(tmp_path):
    write_new(tmp_path / "key", "first", private=True)
    with pytest.raises(ConfigError, match="exists"):
        write_new(tmp_path / "key", "second")
    assert ((tmp_path / "key").read_text(), (tmp_path / "key").stat().st_mode & 0o777) == ("first", 0o600)


WORDS = (
    st.sampled_from(["kind", "name", "number", "table", "~x", "\0", "http://[", "1e999", "[key]"]) | st.text()
)
VALUES = st.recursive(
    WORDS | st.integers() | st.floats() | st.booleans() | st.just(datetime.date(2024, 1, 1)),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=5,
)


@pytest.mark.parametrize("name", FILES)
@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(data=st.data())
def test_any_value_anywhere_is_taken_or_refused(name, data):
    model, document = in_full(name)
    path = data.draw(st.sampled_from(list(places(document))))
    parent(document, path)[path[-1]] = data.draw(VALUES)
    try:
        assert isinstance(validate(document, model, "the file"), model)
    except ConfigError as error:
        assert str(error).startswith("Correct these in the file:\n  ")


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(start=st.integers(0, 600), length=st.integers(0, 5), noise=st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, start, length, noise):
    text, path = (
        tomlkit.dumps(FILES["run of table"][1]).encode(),
        tmp_path_factory.getbasetemp() / "damaged.toml",
    )
    path.write_bytes(text[:start] + noise + text[start + length :])
    with suppress(ConfigError):
        assert read_toml(path, RunConfig, "").data_schema.kind == "table"
