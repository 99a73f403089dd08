import math
import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import tenseal.sealapi as seal
from support.ciphertexts import encrypted

from fedseal.secagg import seal_bridge
from fedseal.secagg.encoding import chunk_of, slot_signs
from fedseal.secagg.encryption import CiphertextSum, Scheme
from fedseal.secagg.errors import SecaggError
from fedseal.secagg.layout import Layout
from fedseal.secagg.parameters import DEGREE, MAX_TRAINERS, MODULUS
from fedseal.secagg.ring import product, reduce

SMALL = Scheme(b"run", Layout(5000))


def encrypted_sum(scheme, updates, weights, bound):
    total, key_sum = CiphertextSum(scheme.layout), 0
    for update, weight in zip(updates, weights, strict=True):
        ciphertext, key = encrypted(scheme, update, weight, bound)
        total.add(ciphertext)
        key_sum = (key_sum + key) % MODULUS
    return total, key_sum


def encrypted_mean(scheme, updates, weights, bound):
    return scheme.open(*encrypted_sum(scheme, updates, weights, bound), sum(weights), bound)


def plain_mean(updates, weights, bound):
    step = 2.0 ** math.ceil(math.log2(bound)) / 2**24
    rounded = (
        np.rint(update.astype(np.float64) * weight / step).astype(np.int64)
        for update, weight in zip(updates, weights, strict=True)
    )
    return (sum(rounded) * step / sum(weights)).astype(np.float32)


@pytest.mark.parametrize("length", [1, 4095, 4096, 4097, 8193, 1_000_000])
def test_the_mean_of_unequal_sites_is_exact(length, update_of):
    scheme, weights, bound = Scheme(b"run", Layout(length)), [1.0, 0.05, 1 / 3], 0.7
    updates = [update_of(length, bound / scheme.layout.inflation) for _ in weights]
    mean = encrypted_mean(scheme, updates, weights, bound)
    assert mean.tobytes() == plain_mean(updates, weights, bound).tobytes()


@pytest.mark.parametrize("shape", ["one weight", "one coefficient"])
def test_the_most_sites_at_the_largest_values_are_exact(shape):
    scheme, bound = Scheme(b"run", Layout(2 * DEGREE)), 8.0
    update = np.zeros(2 * DEGREE, np.float32)
    if shape == "one weight":
        update[17] = -1
    else:  # Equal slots make a constant polynomial: all of the energy in one coefficient.
        update[::4] = slot_signs(scheme.public(0))[::2] / math.sqrt(DEGREE / 2)
    updates, weights = [update * 3.99 * bound] * MAX_TRAINERS, [1.0] * MAX_TRAINERS
    mean = encrypted_mean(scheme, updates, weights, bound)
    assert mean.tobytes() == plain_mean(updates, weights, bound).tobytes()


def test_a_zero_update_opens_to_positive_zeros():
    assert encrypted_mean(SMALL, [np.zeros(5000, np.float32)], [1.0], 1.0).tobytes() == bytes(4 * 5000)


def test_seals_own_decryptor_opens_a_ciphertext_under_its_one_time_key(update_of):
    update = update_of(5000, 1.0)
    ciphertext, key = encrypted(SMALL, update, 1.0, 1.0)
    context, frame = seal_bridge.context(), seal_bridge._frame
    description = np.array([*context.first_parms_id(), DEGREE], "<u8").tobytes() + np.float64(1).tobytes()
    secret_key, plaintext = seal.SecretKey(), seal.Plaintext()
    with seal_bridge.scratch_file() as scratch:
        scratch.write_bytes(frame(description + frame(np.append(DEGREE, key).tobytes())))
        secret_key.load(context, str(scratch))
        loaded = seal_bridge.load_ciphertext(np.stack([ciphertext[1], SMALL.public(1)]), scratch)
    seal.Decryptor(context, secret_key).decrypt(loaded, plaintext)
    steps = np.array(seal.CKKSEncoder(context).decode_complex(plaintext)).view(np.float64)
    expected = np.rint(chunk_of(update, 1, SMALL.layout) * 2**24) * slot_signs(SMALL.public(1))
    assert np.array_equal(np.rint(steps), expected)


def test_seal_rates_the_parameters_at_256_bits():
    context = seal_bridge.context()
    assert context.parameters_set()
    assert context.first_context_data().qualifiers().sec_level == seal.SEC_LEVEL_TYPE.TC256


@pytest.mark.parametrize("sites", [1, 16])
def test_the_noise_is_a_centred_binomial_from_each_site(sites):
    scheme = Scheme(b"run", Layout(8 * DEGREE))
    total, key_sum = encrypted_sum(scheme, [np.zeros(8 * DEGREE)] * sites, [1.0] * sites, 1.0)
    noise = np.array([reduce(total.chunk(j) + product(scheme.public(j), key_sum)) for j in range(8)])
    with seal_bridge.scratch_file() as scratch:
        carrier = seal_bridge.load_ciphertext(noise, scratch)
        seal.Evaluator(seal_bridge.context()).transform_from_ntt_inplace(carrier)
        noise = (seal_bridge._read_out(carrier, scratch) + MODULUS // 2) % MODULUS - MODULUS // 2
    assert np.abs(noise).max() <= 21 * sites
    assert noise.std() == pytest.approx(math.sqrt(sites * 21 / 2), rel=0.03)
    slot_noise = noise.std() * math.sqrt(MAX_TRAINERS / sites * DEGREE / 2)
    assert 2**16 / slot_noise > 26, "half a grid step, in standard deviations of the fullest sum"


def test_a_sum_over_four_ceilings_per_unit_of_weight_stays_shut(update_of):
    assert encrypted_mean(SMALL, [update_of(5000, 3.9)], [0.25], 0.6) is not None
    assert encrypted_mean(SMALL, [update_of(5000, 4.1)], [0.25], 0.6) is None


def test_the_norm_check_covers_slots_that_hold_no_weight(update_of):
    wide, narrow = Scheme(b"run", Layout(2 * DEGREE)), SMALL
    update = np.append(update_of(5000, 0.5), update_of(2 * DEGREE - 5000, 5.0))
    assert narrow.open(*encrypted_sum(wide, [update], [1.0], 1.0), 1.0, 1.0) is None


@pytest.mark.parametrize("factor", [1e3, 1e30])
def test_an_oversized_update_encrypts_and_stays_shut(factor, update_of):
    assert encrypted_mean(SMALL, [update_of(5000, factor)], [1.0], 1.0) is None


def test_an_all_zero_ciphertext_is_no_error(update_of):
    total, (_, key) = CiphertextSum(SMALL.layout), encrypted(SMALL, update_of(5000, 1), 1.0, 1.0)
    assert SMALL.open(total, key, 1.0, 1.0) is None
    assert not SMALL.open(total, np.zeros(DEGREE, np.int64), 1.0, 1.0).any()


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_diverged_update_is_refused(value, update_of):
    update = update_of(5000, 1)
    update[-1] = value
    with pytest.raises(SecaggError, match="learning rate"):
        encrypted(SMALL, update, 1.0, 1.0)


@pytest.mark.parametrize(
    ("length", "weight", "bound"),
    [(4999, 1, 1), (5000, 0, 1), (5000, 1.01, 1), (5000, np.nan, 1), (5000, 1, 0), (5000, 1, np.nan)],
)
def test_a_wrong_length_weight_or_bound_is_refused(length, weight, bound):
    with pytest.raises(SecaggError):
        encrypted(SMALL, np.zeros(length), weight, bound)


def test_a_sum_refuses_another_size_and_too_many_updates():
    total = CiphertextSum(SMALL.layout)
    with pytest.raises(SecaggError, match="another size"):
        total.add(np.zeros((1, DEGREE), np.int64))
    for _ in range(MAX_TRAINERS):
        total.add(np.zeros((2, DEGREE), np.int64))
    with pytest.raises(SecaggError, match="at most 256"):
        total.add(np.zeros((2, DEGREE), np.int64))


def test_threads_do_not_disturb_each_other(update_of):
    updates = [update_of(5000, 1) for _ in range(16)]
    with ThreadPoolExecutor(4) as pool:
        means = pool.map(lambda update: encrypted_mean(SMALL, [update], [1.0], 1.0), updates)
    for update, mean in zip(updates, means, strict=True):
        assert mean.tobytes() == plain_mean([update], [1.0], 1.0).tobytes()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
def test_forks_draw_their_own_keys_and_noise():
    fork = multiprocessing.get_context("fork")
    results = fork.SimpleQueue()

    def draw():
        ciphertext, key = encrypted(SMALL, np.zeros(5000), 1.0, 1.0)
        results.put((key[0], reduce(ciphertext[0] + product(SMALL.public(0), key))[0]))

    draw()
    for _ in range(2):
        child = fork.Process(target=draw)
        child.start()
        child.join()
        assert child.exitcode == 0
    keys, noises = zip(*(results.get() for _ in range(3)), strict=True)
    assert len(set(keys)) == len(set(noises)) == 3


def test_without_memory_files_words_pass_through_a_folder_that_is_removed(update_of, monkeypatch, tmp_path):
    monkeypatch.setattr(seal_bridge, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with seal_bridge.scratch_file() as scratch:
        assert scratch.is_relative_to(tmp_path)
    updates = [update_of(5000, 1)]
    assert encrypted_mean(SMALL, updates, [1.0], 1.0).tobytes() == plain_mean(updates, [1.0], 1.0).tobytes()
    assert not list(tmp_path.iterdir())
