import itertools

import numpy as np
import pytest

from fedseal.secagg import seal_bridge, shamir
from fedseal.secagg.encoding import coefficients, slot_signs
from fedseal.secagg.encryption import CiphertextSum, Scheme
from fedseal.secagg.key_sums import add_shares, open_sum, share_from_bytes, share_to_bytes
from fedseal.secagg.layout import Layout
from fedseal.secagg.parameters import DEGREE, MODULUS
from fedseal.secagg.ring import product, reduce
from fedseal.secagg.submission import pack, unpack

SCHEME = Scheme(b"run", Layout(400))


def sum_of(ciphertexts):
    total = CiphertextSum(SCHEME.layout)
    for ciphertext in ciphertexts:
        total.add(ciphertext)
    return total


@pytest.fixture
def updates(update_of):
    return [update_of(400, 0.3) for _ in range(3)]


@pytest.fixture
def received(updates, binding, box_keys, box_secrets):
    """received[validator][trainer] is (ciphertext, share), for 5 validators and a threshold of 3."""
    messages = [pack(*SCHEME.encrypt(update, 1.0, 1.0), binding, box_keys, 3) for update in updates]
    return [
        [unpack(message, SCHEME.layout, binding, 5, index, secret) for message in messages]
        for index, secret in enumerate(box_secrets)
    ]


@pytest.fixture
def total(received):
    return sum_of(ciphertext for ciphertext, _ in received[0])


@pytest.fixture
def shares(received):
    posted = [share_to_bytes(add_shares(share for _, share in held)) for held in received]
    return dict(enumerate(map(share_from_bytes, posted)))


def test_any_threshold_of_validators_opens_the_same_bytes(updates, total, shares):
    means = [
        open_sum(SCHEME, total, dict(some), 3, 3.0, 1.0) for some in itertools.combinations(shares.items(), 3)
    ]
    assert len({mean.tobytes() for mean in means}) == 1
    np.testing.assert_allclose(means[0], np.mean(updates, axis=0), atol=2**-24)


def test_one_update_opens_for_a_threshold_of_validators_and_for_no_fewer(updates, received, shares):
    victim = sum_of([received[0][0][0]])
    held = {index: received[index][0][1] for index in range(3)}
    np.testing.assert_allclose(open_sum(SCHEME, victim, held, 3, 1.0, 1.0), updates[0], atol=2**-24)
    del held[2]
    assert open_sum(SCHEME, victim, held, 3, 1.0, 1.0) is None
    assert open_sum(SCHEME, victim, held, 2, 1.0, 1.0) is None
    assert open_sum(SCHEME, victim, shares, 3, 1.0, 1.0) is None, "the posted key sum is another key"


@pytest.mark.parametrize("liars", [(0,), (0, 1), (1, 3), (2, 4)])
def test_altered_shares_are_passed_over(liars, total, shares):
    honest = open_sum(SCHEME, total, shares, 3, 3.0, 1.0)
    for liar in liars:
        shares[liar][liar] //= 2
    assert open_sum(SCHEME, total, shares, 3, 3.0, 1.0).tobytes() == honest.tobytes()


def test_a_lying_validator_cannot_move_a_chosen_weight(total, shares):
    honest = open_sum(SCHEME, total, shares, 3, 3.0, 1.0)
    change = np.zeros(DEGREE)
    change[0] = 2**38 * slot_signs(SCHEME.public(0))[0]
    (encoded,) = seal_bridge.ntt(np.rint([coefficients(change)]).astype(np.int64))
    shift = product(reduce(encoded), np.array([pow(int(a), -1, MODULUS) for a in SCHEME.public(0)]))
    # Among x = 1, 2, 3, the last share counts once in the key.
    forged = {0: shares[0], 1: shares[1], 2: reduce(shares[2] + shift)}
    key_sum = shamir.interpolate(forged, MODULUS)

    with seal_bridge.scratch_file() as scratch:
        cipher, public = seal_bridge.ThrowawayCipher(scratch), SCHEME.public(0)
        first = cipher.decrypt(reduce(total.chunk(0) + product(public, reduce(key_sum - cipher.key))), public)
    moved = first[0] * slot_signs(public)[0] / 2**24 / 3 - honest[0]
    assert moved == pytest.approx(1 / 8 / 3, abs=1e-6), "the forgery works on one chunk alone"
    assert open_sum(SCHEME, total, forged, 3, 3.0, 1.0) is None


def test_subsets_that_give_one_key_are_decrypted_once(total, monkeypatch):
    wrong = dict(enumerate(shamir.split(np.arange(DEGREE), 7, 4, MODULUS)))
    calls, real_open = [], Scheme.open
    monkeypatch.setattr(Scheme, "open", lambda *arguments: calls.append(1) or real_open(*arguments))
    assert open_sum(SCHEME, total, wrong, 4, 3.0, 1.0) is None
    assert len(calls) == 1
