"""Whatever an RPC sends as a log or a revert gives a value or one expected error."""

import contextlib

import eth_abi
import pytest
from eth_abi.grammar import TupleType, parse
from hypothesis import given, settings
from hypothesis import strategies as st

from fedseal.contracts import events
from fedseal.contracts.abi import Log, artifact
from fedseal.contracts.decoding import decode_event, signatures
from fedseal.contracts.errors import ContractError
from fedseal.contracts.refusals import SENTENCES, errors, refusal

fuzz = settings(derandomize=True, deadline=None, database=None, max_examples=500)
EVENTS = sorted(signatures().values(), key=lambda signature: signature.name)
ERRORS = sorted(errors().values(), key=lambda signature: signature.name)
WORDS = st.one_of(
    st.sampled_from([0, 1, 6, 32, 64, 96, 160, 255, 2**31, 2**63, 2**64, 2**255, 2**256 - 1]),
    st.integers(0, 2**256 - 1),
).map(lambda value: value.to_bytes(32))


def example(kind):
    if kind.is_array:
        return (example(kind.item_type),) * 2
    if isinstance(kind, TupleType):
        return tuple(map(example, kind.components))
    return {"address": "0x" + "ab" * 20, "bytes": b"\7" * 32, "string": "é", "bool": True}.get(kind.base, 1)


def examples(signature):
    return tuple(example(parse(kind)) for kind in signature.inputs)


def encoded(signature):
    return eth_abi.encode(signature.inputs, examples(signature))


def log(topics, data):
    return Log("0x" + "00" * 20, tuple(topics), data, 7, bytes(32), 0)


@st.composite
def damaged(draw, signatures):
    signature = draw(st.sampled_from(signatures))
    data = bytearray(encoded(signature))
    for _ in range(draw(st.integers(1, 3))):
        start = 32 * draw(st.integers(0, len(data) // 32))
        data[start : start + 32] = draw(WORDS)
    return signature, bytes(data[: draw(st.none() | st.integers(0, len(data)))])


@pytest.mark.parametrize("signature", EVENTS, ids=lambda signature: signature.name)
def test_each_event_decodes(signature):
    event = decode_event(log([signature.hash], encoded(signature)))
    assert type(event).__name__ == signature.name
    assert tuple(vars(event).values()) == examples(signature)


def test_a_name_need_not_be_utf8():
    signature = artifact("Federation").events["MemberAdded"]
    data = eth_abi.encode(["address", "bytes", "bytes32"], [bytes(20), b"a\xff", bytes(32)])
    assert decode_event(log([signature.hash], data)).name == "a\ufffd"


@fuzz
@given(damaged(EVENTS), st.lists(WORDS, max_size=1))
def test_a_damaged_log_is_an_event_or_refused(damage, topics):
    signature, data = damage
    with contextlib.suppress(ContractError):
        assert isinstance(decode_event(log([signature.hash, *topics], data)), events.Event)


@pytest.mark.parametrize("topics", [[], [bytes(32)], [EVENTS[0].hash]])
def test_a_foreign_log_is_refused(topics):
    with pytest.raises(ContractError, match="Block 7 holds a log"):
        decode_event(log(topics, b""))


def test_errors_and_sentences_pair_up():
    assert sorted(SENTENCES) == [signature.name for signature in ERRORS]


@pytest.mark.parametrize("signature", ERRORS, ids=lambda signature: signature.name)
def test_each_error_reads_as_a_sentence(signature):
    refused = refusal(signature.selector + encoded(signature))
    assert refused.name == signature.name
    assert str(refused).endswith(".") and "{" not in str(refused)


def test_phases_are_spelt_out():
    selector = artifact("Rounds").errors["WrongPhase"].selector
    refused = refusal(selector + eth_abi.encode(["uint8", "uint8"], [3, 2]))
    assert "in its check phase, and this needs train" in str(refused)


@fuzz
@given(damaged(ERRORS))
def test_a_damaged_revert_is_its_error_or_unknown(damage):
    signature, data = damage
    assert refusal(signature.selector + data).name in (signature.name, "Unknown")


@pytest.mark.parametrize("data", [b"", b"\1", bytes(36)])
def test_a_foreign_revert_is_unknown(data):
    assert refusal(data).name == "Unknown"
