import io
import itertools

import numpy as np
import pytest

from fedseal.contracts import judgment
from fedseal.secagg import ring, sampling, shamir
from fedseal.secagg.errors import SecaggError
from fedseal.secagg.parameters import MASK_MODULUS, MODULUS

both_fields = pytest.mark.parametrize("modulus", [MODULUS, MASK_MODULUS])


def test_products_match_python_integers(rng):
    edges = [0, 1, 2, 2**24, MODULUS // 2, MODULUS // 2 + 1, MODULUS - 2, MODULUS - 1]
    pairs = [*itertools.product(edges, edges), *rng.integers(MODULUS, size=(4000, 2)).tolist()]
    # A product next to a multiple of the modulus is where a float quotient goes wrong.
    pairs += [(a, sign * pow(a, -1, MODULUS) % MODULUS) for a, _ in pairs[-2000:] for sign in (1, -1)]
    left, right = np.array(pairs).T
    assert np.abs(ring.product(left, right)).max() < 2**49
    assert ring.reduce(ring.product(left, right)).tolist() == [a * b % MODULUS for a, b in pairs]
    assert ring.dot(left, right) == sum(a * b for a, b in pairs) % MODULUS


def test_words_are_six_little_endian_bytes():
    words = [0, 1, 0x010203040506, MODULUS - 1]
    data = b"".join(word.to_bytes(6, "little") for word in words)
    assert ring.words_to_bytes(np.array(words)) == data
    assert ring.words_from_bytes(data, 4).tolist() == words
    with pytest.raises(SecaggError, match="modulus"):
        ring.words_from_bytes(MODULUS.to_bytes(6, "little"), 1)


@both_fields
def test_a_draw_past_the_modulus_is_redrawn(modulus):
    assert sampling.uniform(io.BytesIO(b"\xff" * 16 + bytes(16)).read, 2, modulus).tolist() == [0, 0]


def test_ternary_values_are_zero_half_of_the_time():
    values, counts = np.unique(sampling.ternary(sampling.expand(b"", b"test"), 64, 4096), return_counts=True)
    assert values.tolist() == [-1, 0, 1]
    assert counts / counts.sum() == pytest.approx([0.25, 0.5, 0.25], abs=0.005)


def test_streams_differ_by_seed_purpose_and_index():
    names = list(itertools.product([b"a", b"b"], [b"a", b"b"], [0, 1]))
    blocks = {block for name in names for block in np.frombuffer(sampling.expand(*name)(64), "S16")}
    assert len(blocks) == 4 * len(names)


@both_fields
@pytest.mark.parametrize(("validators", "threshold"), [(1, 1), (3, 2), (5, 3), (15, 8), (15, 15)])
def test_enough_shares_give_the_secret_and_fewer_do_not(modulus, validators, threshold, rng):
    secret = np.array([0, 1, modulus // 2, modulus - 1], np.uint64)
    shares = shamir.split(secret, validators, threshold, modulus)
    for _ in range(10):
        chosen = {index: shares[index] for index in rng.permutation(validators)[:threshold].tolist()}
        assert shamir.interpolate(chosen, modulus).tolist() == secret.tolist()
        chosen.popitem()
        if chosen:
            assert not set(shamir.interpolate(chosen, modulus).tolist()) & set(secret.tolist())


@both_fields
def test_validator_i_holds_the_value_at_i_plus_one(modulus):
    shares = {index: np.array([(7 - 5 * (index + 1)) % modulus], np.uint64) for index in (4, 0)}
    assert shamir.interpolate(shares, modulus).tolist() == [7]


@both_fields
@pytest.mark.parametrize("liar", range(3))
def test_one_altered_share_lies_on_no_common_polynomial(modulus, liar):
    shares = shamir.split(np.arange(5), 3, 2, modulus)
    shares[liar][3] //= 2
    assert judgment.open_shares(dict(enumerate(map(shamir.to_contract_words, shares))), 2, modulus) is None


@pytest.mark.parametrize("share", [bytes(7), b"", MODULUS.to_bytes(8)])
def test_a_malformed_share_is_refused(share):
    with pytest.raises(SecaggError):
        shamir.from_contract_words(share, MODULUS)


@pytest.mark.parametrize(("validators", "threshold"), [(3, 0), (3, 4), (16, 9)])
def test_an_impossible_threshold_is_refused(validators, threshold):
    with pytest.raises(SecaggError, match="threshold"):
        shamir.split(np.arange(3), validators, threshold, MODULUS)
