import math

import numpy as np
import pytest
from support.ciphertexts import encrypted

from fedseal.contracts import judgment
from fedseal.secagg import shamir
from fedseal.secagg.encoding import chunk_of, coefficients, slot_signs
from fedseal.secagg.encryption import Scheme
from fedseal.secagg.errors import SecaggError
from fedseal.secagg.layout import Layout
from fedseal.secagg.parameters import DEGREE, MODULUS, PROBE_NORM, SKETCH_ROWS, norm_ceiling
from fedseal.secagg.probe import probe_of
from fedseal.secagg.ring import product, reduce
from fedseal.secagg.sampling import expand, ternary
from fedseal.secagg.seal_bridge import ntt
from fedseal.secagg.sketch import Sketcher

LENGTH = 142_394
CNN = Scheme(b"run", Layout(LENGTH))


@pytest.fixture(scope="module")
def sketcher():
    return Sketcher(CNN, b"challenge")


def open_shares(sketcher, ciphertext, key_shares):
    posted = {index: sketcher.share(ciphertext, share) for index, share in enumerate(key_shares)}
    return judgment.open_shares(posted, 2, MODULUS)


def rows_of(sketcher, ciphertext, key):
    return np.array(open_shares(sketcher, ciphertext, shamir.split(key, 3, 2, MODULUS)), np.float64)


def norm_of(rows, bound):
    return norm_ceiling(bound) * math.sqrt(128 * sum(rows[:64] ** 2)) / 2**41


def cosine_of(rows):
    return 4 * rows[64] / (1024 * math.sqrt(sum(rows[:64] ** 2)))


def projections(seed, chunks):
    multipliers = ternary(expand(seed, b"multipliers"), SKETCH_ROWS, chunks)
    return multipliers.astype(np.int64), ternary(expand(seed, b"rows"), SKETCH_ROWS, DEGREE).astype(np.int64)


def encoded(vector, scheme):
    chunks = range(scheme.layout.chunks)
    return np.array(
        [coefficients(chunk_of(vector, j, scheme.layout) * slot_signs(scheme.public(j))) for j in chunks]
    )


@pytest.mark.parametrize("span", [32, 64])
def test_rows_are_exactly_the_plaintexts_projections(rng, monkeypatch, span):
    monkeypatch.setattr("fedseal.secagg.sketch._SPAN", span)
    plaintext, key = rng.integers(-(2**30), 2**30, (35, DEGREE)), rng.integers(MODULUS, size=DEGREE)
    ciphertext = reduce(ntt(plaintext) - product(np.array([CNN.public(j) for j in range(35)]), key))
    direction = rng.standard_normal(LENGTH)
    multipliers, polynomials = projections(b"challenge", 35)
    expected = [
        *(multipliers @ plaintext * polynomials).sum(axis=1),
        (probe_of(direction, CNN) * plaintext).sum(),
    ]
    assert rows_of(Sketcher(CNN, b"challenge", direction), ciphertext, key).tolist() == expected


def test_folding_is_exact_at_the_largest_words():
    sketcher = Sketcher(CNN, b"challenge")
    sketcher._multipliers[:] = 1
    # Every word at -1 is the constant polynomial -1 in every chunk.
    share = sketcher.share(np.full((35, DEGREE), MODULUS - 1), np.zeros(DEGREE, np.int64))
    expected = -35 * projections(b"challenge", 35)[1][:, 0] % MODULUS
    assert np.frombuffer(share, ">u8").tolist() == expected.tolist()


@pytest.mark.parametrize("length", [3200, LENGTH])
def test_the_formulas_read_the_norm_and_the_cosine(length, update_of):
    scheme, direction = Scheme(b"run", Layout(length)), update_of(length, 1.0)
    update = update_of(length, 2.0) - 1.5 * direction
    ciphertext, key = encrypted(scheme, update, 0.5, 3.0)
    readings = [rows_of(Sketcher(scheme, bytes([seed]), direction), ciphertext, key) for seed in range(12)]
    cosine = update @ direction / np.linalg.norm(update)
    assert np.mean([norm_of(rows, 3.0) for rows in readings]) == pytest.approx(0.5 * 2.5, rel=0.07)
    assert np.mean([cosine_of(rows) for rows in readings]) == pytest.approx(cosine, rel=0.07)


def test_a_small_update_reads_as_its_padded_norm(update_of):
    scheme = Scheme(b"run", Layout(50))
    sketcher, update = Sketcher(scheme, b"challenge"), update_of(50, 0.1)
    readings = [norm_of(rows_of(sketcher, *encrypted(scheme, update, 1.0, 1.0)), 1.0) for _ in range(20)]
    assert np.mean(readings) == pytest.approx(0.8, rel=0.25)


def test_alike_neighbours_do_not_widen_the_reading():
    plaintext = encoded(np.full(LENGTH, LENGTH**-0.5), CNN) * 2**41
    readings = []
    for seed in range(100):
        multipliers, polynomials = projections(bytes([seed]), 35)
        readings.append(norm_of((multipliers.astype(float) @ plaintext * polynomials).sum(axis=1), 1.0))
    assert np.std(readings) < 0.11, "64 Gaussian rows give 0.088, and identical chunks 0.17"


@pytest.mark.parametrize("factor", [20, 1000, 1e30])
def test_a_scaled_update_reads_large(factor, sketcher, update_of):
    assert norm_of(rows_of(sketcher, *encrypted(CNN, update_of(LENGTH, factor), 1.0, 1.0)), 1.0) > 10


@pytest.mark.parametrize("fault", ["random words", "all zero", "one word", "wrong key", "two halves"])
def test_garbage_reads_huge(fault, sketcher, update_of, rng):
    ciphertext, key = encrypted(CNN, update_of(LENGTH, 1.0), 1.0, 1.0)
    assert norm_of(rows_of(sketcher, ciphertext, key), 1.0) < 1.5
    match fault:
        case "random words":
            ciphertext = rng.integers(MODULUS, size=ciphertext.shape)
        case "all zero":
            ciphertext[:] = 0
        case "one word":
            ciphertext[34, 99] = (ciphertext[34, 99] + 1) % MODULUS
        case "wrong key":
            key = rng.integers(MODULUS, size=DEGREE)
        case "two halves":  # q/2 on two coefficients, which rows of only -1 and +1 would miss
            error = np.zeros(ciphertext.shape, np.int64)
            error[0, :2] = MODULUS // 2
            ciphertext = reduce(ciphertext + ntt(error))
    assert norm_of(rows_of(sketcher, ciphertext, key), 1.0) > 1000


def test_a_badly_dealt_key_share_shows_as_no_common_polynomial(sketcher, update_of):
    ciphertext, key = encrypted(CNN, update_of(LENGTH, 1.0), 1.0, 1.0)
    shares = shamir.split(key, 3, 2, MODULUS)
    shares[1][5] //= 2
    assert open_shares(sketcher, ciphertext, shares) is None


def test_a_chunks_of_another_size_is_refused(sketcher):
    with pytest.raises(SecaggError, match="another size"):
        sketcher.share(np.zeros((2, DEGREE), np.int64), np.zeros(DEGREE, np.int64))


def test_a_sketch_shows_two_percent_of_a_tiny_updates_energy(update_of):
    scheme = Scheme(b"run", Layout(40))
    sketcher, (multipliers, polynomials) = Sketcher(scheme, b"challenge"), projections(b"challenge", 2)
    # What each row reads from each of the 3,200 padded coordinates, which anyone with the run key knows.
    per_slot = polynomials @ np.array([coefficients(unit) for unit in np.eye(1600, DEGREE)]).T
    per_chunk = [multipliers[:, [j]] * per_slot * slot_signs(scheme.public(j))[:1600] for j in range(2)]
    matrix = np.stack(per_chunk, axis=-1).reshape(SKETCH_ROWS, 3200) * 2**41
    best_guess = np.linalg.pinv(matrix)[:40]

    updates = [update_of(40, 0.1) for _ in range(100)]
    shares = (sketcher.share(*encrypted(scheme, update, 1.0, 1.0)) for update in updates)
    rows = [(np.frombuffer(share, ">i8") + MODULUS // 2) % MODULUS - MODULUS // 2 for share in shares]
    guesses = np.array(rows) @ best_guess.T
    assert 0.005 < np.square(guesses).sum() / np.square(updates).sum() < 0.02
    assert np.square(guesses - updates).sum() / np.square(updates).sum() > 0.96


@pytest.mark.parametrize(("length", "alignment"), [(1, 0.99), (LENGTH, 0.99), (11_700_000, 0.6)])
def test_the_probe_has_its_norm_points_the_way_and_ignores_last_bits(length, alignment, rng):
    scheme, direction = Scheme(b"run", Layout(length)), rng.standard_normal(length)
    probe = probe_of(direction, scheme)
    norm = math.sqrt(np.square(probe, dtype=np.int32).sum())
    assert norm == pytest.approx(PROBE_NORM, rel=0.01)
    exact = encoded(direction, scheme)
    assert np.einsum("ij,ij", probe, exact) / norm / np.linalg.norm(exact) > alignment
    direction *= 1e200 * rng.uniform(1 - 1e-13, 1 + 1e-13, length)
    assert np.array_equal(probe_of(direction, scheme), probe)


@pytest.mark.parametrize("value", [0.0, np.nan, np.inf, -np.inf])
def test_a_direction_that_points_nowhere_scores_zero(value, update_of):
    scheme, direction = Scheme(b"run", Layout(5000)), np.zeros(5000)
    direction[7] = value
    assert (
        rows_of(Sketcher(scheme, b"", direction), *encrypted(scheme, update_of(5000, 1), 1.0, 1.0))[64] == 0
    )
