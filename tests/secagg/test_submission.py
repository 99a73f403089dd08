from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedseal.secagg.errors import SecaggError
from fedseal.secagg.key_sums import SHARE_SIZE, share_from_bytes, share_to_bytes
from fedseal.secagg.layout import Layout, ciphertext_size, submission_size
from fedseal.secagg.parameters import DEGREE, MODULUS
from fedseal.secagg.sealing import sealed_size
from fedseal.secagg.submission import chunks_of, pack, unpack

LAYOUT = Layout(100)
CIPHERTEXT = np.random.default_rng(0).integers(MODULUS, size=(2, DEGREE))
KEY = np.random.default_rng(1).integers(MODULUS, size=DEGREE)
FIRST_SHARE_END = submission_size(LAYOUT, 1)
fuzz = settings(derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def message(binding, box_keys):
    return pack(CIPHERTEXT, KEY, binding, box_keys, 3)


def test_validators_and_auditors_read_the_ciphertext(message, binding, box_secrets):
    assert len(message) == submission_size(LAYOUT, 5)
    assert np.array_equal(list(chunks_of(message, LAYOUT, 5)), CIPHERTEXT)
    assert np.array_equal(unpack(message, LAYOUT, binding, 5, 4, box_secrets[4])[0], CIPHERTEXT)


def test_the_cnn_costs_at_most_seven_bytes_a_parameter(binding, box_keys):
    data = pack(np.zeros((35, DEGREE), np.int64), KEY, binding, box_keys, 3)
    assert len(data) == submission_size(Layout(142_394), 5) <= 7 * 142_394


@pytest.mark.parametrize(
    "elsewhere", [{"chain_id": 1}, {"contract": b"d" * 20}, {"run": 4}, {"round": 8}, {"sender": b"t" * 20}]
)
def test_a_replay_is_refused(elsewhere, message, binding, box_secrets):
    with pytest.raises(SecaggError, match="another sender, round"):
        unpack(message, LAYOUT, replace(binding, **elsewhere), 5, 0, box_secrets[0])


@pytest.mark.parametrize("index", [-1, 1, 5])
def test_a_validator_opens_only_its_own_share(index, message, binding, box_secrets):
    with pytest.raises(SecaggError):
        unpack(message, LAYOUT, binding, 5, index, box_secrets[0])


def test_words_past_the_modulus_are_refused_even_when_properly_sealed(binding, box_keys, box_secrets):
    data = pack(np.full((2, DEGREE), MODULUS), KEY, binding, box_keys, 3)
    with pytest.raises(SecaggError, match="modulus"):
        unpack(data, LAYOUT, binding, 5, 0, box_secrets[0])
    with pytest.raises(SecaggError, match="modulus"):
        list(chunks_of(data, LAYOUT, 5))


@fuzz
@given(
    position=st.integers(0, FIRST_SHARE_END - 1)
    | st.integers(0, 4)
    | st.integers(ciphertext_size(LAYOUT), ciphertext_size(LAYOUT) + sealed_size(0)),
    flip=st.integers(1, 255),
)
def test_any_altered_byte_is_refused(message, binding, box_secrets, position, flip):
    altered = bytearray(message)
    altered[position] ^= flip
    with pytest.raises(SecaggError):
        unpack(bytes(altered), LAYOUT, binding, 5, 0, box_secrets[0])


@fuzz
@given(
    keep=st.integers(0, FIRST_SHARE_END - 32), junk=st.binary(min_size=1, max_size=64), refill=st.booleans()
)
def test_a_cut_or_overwritten_message_is_refused(message, binding, box_secrets, keep, junk, refill):
    data = message[:keep] + (junk * len(message))[: len(message) - keep if refill else len(junk)]
    with pytest.raises(SecaggError):
        unpack(data, LAYOUT, binding, 5, 0, box_secrets[0])


@fuzz
@given(
    start=st.integers(0, 5) | st.integers(0, SHARE_SIZE), cut=st.integers(0, 12), junk=st.binary(max_size=12)
)
def test_a_key_sum_share_is_refused_or_read_faithfully(start, cut, junk):
    data = share_to_bytes(KEY)
    data = data[:start] + junk + data[start + cut :]
    try:
        share = share_from_bytes(data)
    except SecaggError:
        assert data != share_to_bytes(KEY)
    else:
        assert share.shape == (DEGREE,) and share.max() < MODULUS and share_to_bytes(share) == data
