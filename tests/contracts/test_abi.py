"""The Python names, fields and constants are the compiled contracts'."""

import re
from dataclasses import fields
from importlib.resources import files
from typing import get_type_hints

import pytest

from fedseal.contracts import events, judgment, types
from fedseal.contracts.abi import artifact
from fedseal.contracts.decoding import EMITTERS, signatures
from fedseal.explainer import fixed_point
from fedseal.node.payloads.digest import CHUNK
from fedseal.secagg import parameters

SOURCES = files("fedseal.contracts") / "src"
SOLIDITY = re.sub(r"//.*", "", "\n".join(path.read_text() for path in sorted(SOURCES.rglob("*.sol"))))
ENUMS = dict(re.findall(r"enum (\w+) \{(.*?)\}", SOLIDITY, re.DOTALL))
ENTRIES = [entry for name in EMITTERS for entry in artifact(name).abi]
EVENTS = {entry["name"]: entry["inputs"] for entry in ENTRIES if entry["type"] == "event"}
STRUCTS = {
    re.split(r"[ .]", parameter["internalType"])[-1]: parameter["components"]
    for entry in ENTRIES
    for parameter in entry.get("inputs", [])
    if parameter["type"] == "tuple"
}
PYTHON_TYPES = {"address": str, "string": str, "bytes": bytes, "bool": bool, "uint": int, "int": int}


def snake(name):
    return re.sub(r"(?<=.)([A-Z])", r"_\1", name).lower()


def constant(name):
    [expression] = re.findall(rf"constant {name} = (.*?);", SOLIDITY)
    return eval(expression, {"__builtins__": {}})


def assert_mirrors(kind, parameters):
    hints = get_type_hints(kind)
    assert list(hints) == [snake(parameter["name"]) for parameter in parameters]
    for hint, parameter in zip(hints.values(), parameters, strict=True):
        if parameter["type"].endswith("[]"):
            [hint] = hint.__args__
        if parameter["internalType"].startswith(("struct ", "enum ")):
            assert hint is getattr(types, re.split(r"[ .]", parameter["internalType"])[-1])
        else:
            assert hint is PYTHON_TYPES[parameter["type"].rstrip("0123456789[]")]


def test_each_event_has_one_class():
    classes = {kind.__name__ for kind in events.Event.__subclasses__() if fields(kind)}
    assert classes == EVENTS.keys()
    assert len(signatures()) == sum(entry["type"] == "event" for entry in ENTRIES)


@pytest.mark.parametrize("name", EVENTS)
def test_event_fields(name):
    assert_mirrors(getattr(events, name), EVENTS[name])
    assert len({parameter["indexed"] for parameter in EVENTS[name]}) == 1  # as decoding assumes


@pytest.mark.parametrize("name", [name for name, kind in vars(types).items() if hasattr(kind, "_fields")])
def test_struct_fields(name):
    assert_mirrors(getattr(types, name), STRUCTS[name])


@pytest.mark.parametrize("name", ENUMS)
def test_enum_members(name):
    members = [snake(member.strip()).upper() for member in ENUMS[name].split(",")]
    assert [(member.value, member.name) for member in getattr(types, name)] == list(enumerate(members))


@pytest.mark.parametrize(
    "name", [name for name, value in vars(types).items() if name.isupper() and isinstance(value, int)]
)
def test_constants(name):
    assert getattr(types, name) == constant(name)


def test_the_other_packages_share_the_contracts_numbers():
    sketch_field, mask_field = sorted(eval(each) for each in re.findall(r"MODULUS = (.*?);", SOLIDITY))
    assert sketch_field == parameters.MODULUS == judgment.SKETCH_MODULUS
    assert mask_field == parameters.MASK_MODULUS == judgment.MASK_MODULUS
    assert constant("ROWS") == parameters.SKETCH_ROWS == judgment.SKETCH_ROWS
    assert constant("SCALE") == 2**parameters.SCALE_BITS
    assert constant("PROBE_NORM") == parameters.PROBE_NORM
    assert constant("MAX_VALUES") == parameters.MAX_MASKS
    assert constant("MAX_VALIDATORS") == parameters.MAX_VALIDATORS
    assert constant("VALUE_LIMIT") == fixed_point.LIMIT == judgment.VALUE_LIMIT
    assert constant("VALUE_ONE") * fixed_point.STEP == 1
    assert constant("CHUNK") == CHUNK
