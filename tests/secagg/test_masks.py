from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedseal.contracts import judgment
from fedseal.secagg import masks
from fedseal.secagg.errors import SecaggError
from fedseal.secagg.parameters import MASK_MODULUS


@pytest.mark.parametrize("zero_sum", [False, True])
def test_removing_the_masks_sum_leaves_the_weighted_sum(zero_sum, rng, binding, box_keys, box_secrets):
    weights, values = [1, 30_000, 777], rng.integers(-(2**40), 2**40, (3, 128, 16))
    drawn = [masks.draw_masks(128, 16, zero_sum) for _ in weights]
    posted = np.array([masks.apply(*pair) for pair in zip(values, drawn, strict=True)], dtype=object)
    payloads = [masks.pack_masks(mask, binding, box_keys, 3) for mask in drawn]
    assert {len(payload) for payload in payloads} == {masks.mask_payload_size(2048, 5)}

    share_sums = {
        index: masks.weighted_share_sum(
            [masks.unpack_mask_share(payload, 2048, binding, 5, index, secret) for payload in payloads],
            weights,
        )
        for index, secret in enumerate(box_secrets)
    }
    mask_sum = np.array(judgment.open_shares(share_sums, 3, MASK_MODULUS), dtype=object)
    unmasked = (np.array(weights, dtype=object) @ posted - mask_sum) % MASK_MODULUS
    assert unmasked.tolist() == masks.to_field(np.tensordot(weights, values, 1))
    assert not set(posted[0]) & set(masks.to_field(values[0]))


@pytest.mark.parametrize("carries_remainders", [False, True])
def test_only_with_remainders_does_the_weighted_sum_hide_a_site_of_odd_size(carries_remainders, rng):
    weights, unrounded = [10_000, 20_000, 777], rng.uniform(-5_000, 5_000, (3, 1, 500))
    values = np.rint(unrounded).astype(np.int64)
    total = 0
    for weight, whole, remainders in zip(weights, values, unrounded - values, strict=True):
        drawn = masks.draw_masks(1, 500, zero_sum=True)
        shared = masks.less_remainders(drawn, remainders * carries_remainders, weight)
        total += weight * (np.array(masks.apply(whole, drawn), object) - shared.astype(object))
    total = (total + MASK_MODULUS // 2) % MASK_MODULUS - MASK_MODULUS // 2

    guesses = (total * pow(777, -1, 10_000) + 5_000) % 10_000 - 5_000
    found = np.mean((guesses - values[2, 0]) % 10_000 == 0)
    if carries_remainders:
        assert found < 0.02
        assert np.abs(total - np.tensordot(weights, unrounded, 1)[0]).max() <= 1.5
    else:
        assert found == 1


def test_only_zero_sum_masks_leave_a_vectors_total_readable():
    assert {sum(row) % MASK_MODULUS for row in masks.draw_masks(9, 7, True).tolist()} == {0}
    assert 0 not in {sum(row) % MASK_MODULUS for row in masks.draw_masks(9, 7, False).tolist()}


def test_negative_values_wrap_around_the_field():
    assert masks.to_field(np.array([[-1, 0], [2**63 - 1, -(2**63)]])) == [
        2**64 - 60,
        0,
        2**63 - 1,
        2**63 - 59,
    ]


def test_wrong_counts_are_refused():
    with pytest.raises(SecaggError, match="fewer rows"):
        masks.draw_masks(3, 683, False)
    with pytest.raises(SecaggError, match="5 values and 4 masks"):
        masks.apply(np.arange(5), masks.draw_masks(2, 2, False))
    with pytest.raises(SecaggError, match="a weight for each"):
        masks.weighted_share_sum([np.arange(3)], [1, 2])


def test_masks_cannot_be_replayed_in_another_job(binding, box_keys, box_secrets):
    payload = masks.pack_masks(masks.draw_masks(2, 2, False), binding, box_keys, 3)
    with pytest.raises(SecaggError, match="another sender, round"):
        masks.unpack_mask_share(payload, 4, replace(binding, round=8), 5, 0, box_secrets[0])


@settings(derandomize=True, deadline=None, database=None)
@given(
    position=st.integers(0, masks.mask_payload_size(4, 1) - 1), flip=st.integers(1, 255), cut=st.booleans()
)
def test_an_altered_or_cut_payload_is_refused(binding, box_keys, box_secrets, position, flip, cut):
    payload = bytearray(masks.pack_masks(masks.draw_masks(2, 2, False), binding, box_keys, 3))
    payload[position] ^= flip
    with pytest.raises(SecaggError):
        masks.unpack_mask_share(
            bytes(payload[:position] if cut else payload), 4, binding, 5, 0, box_secrets[0]
        )
