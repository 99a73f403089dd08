import numpy as np
import pytest

from fedseal.secagg import rounding, seal_bridge
from fedseal.secagg.encoding import coefficients
from fedseal.secagg.encryption import CiphertextSum, Scheme
from fedseal.secagg.layout import Layout
from fedseal.secagg.parameters import DEGREE, MODULUS
from fedseal.secagg.ring import product, reduce

SCHEME = Scheme(b"run", Layout(2 * DEGREE))
STEP = 2**17


def encrypted(polynomial, key):
    """What a trainer who writes its own coefficients, and adds no noise, would send."""
    [plain] = seal_bridge.ntt(polynomial[None])
    total = CiphertextSum(SCHEME.layout)
    total.add(np.stack([reduce(plain - product(SCHEME.public(index), key)) for index in range(2)]))
    return total


def test_values_halfway_between_grid_points_open_alike_whatever_the_decoders_last_bits(rng, monkeypatch):
    # Every real part is exactly 1000.5.
    polynomial = np.zeros(DEGREE, np.int64)
    polynomial[0] = 1000 * STEP + STEP // 2
    key = rng.integers(MODULUS, size=DEGREE)
    total, decrypt = encrypted(polynomial, key), seal_bridge.ThrowawayCipher.decrypt

    def open_with_error(error):
        monkeypatch.setattr(seal_bridge.ThrowawayCipher, "decrypt", lambda *given: decrypt(*given) + error)
        return SCHEME.open(total, key, 1.0, 1.0)

    above, below = open_with_error(1e-11), open_with_error(-1e-11)
    assert above.tobytes() == below.tobytes()
    assert set(np.abs(above) * 2**24) == {0, 1001}


def test_integers_decode_what_seal_does(rng, monkeypatch):
    key = rng.integers(MODULUS, size=DEGREE)
    total = encrypted(rng.integers(-(2**28), 2**28, DEGREE), key)
    by_seal = SCHEME.open(total, key, 1.0, 1.0)
    monkeypatch.setattr(rounding, "DECODER_ERROR", 2.0**-28)
    calls, nearest = [], rounding._nearest_step
    monkeypatch.setattr(rounding, "_nearest_step", lambda *given: calls.append(1) or nearest(*given))
    assert SCHEME.open(total, key, 1.0, 1.0).tobytes() == by_seal.tobytes()
    assert len(calls) > 100


@pytest.mark.parametrize("spread", [1, DEGREE])
def test_seals_decoder_stays_far_within_the_error_allowed_for(spread, rng):
    chunk = np.zeros(DEGREE)
    chunk[:spread] = rng.standard_normal(spread) * 2**30 / np.sqrt(spread)
    polynomial = np.rint(coefficients(chunk) * STEP).astype(np.int64)
    with seal_bridge.scratch_file() as scratch:
        cipher, ones = seal_bridge.ThrowawayCipher(scratch), np.ones(DEGREE, np.int64)
        decoded = cipher.decrypt(reduce(seal_bridge.ntt(polynomial[None])[0] - cipher.key), ones)
    magnified = polynomial.astype(object) * 2**40
    exact = [rounding._nearest_step(magnified, index) / 2**40 for index in range(64)]
    assert np.abs(decoded[:64] - exact).max() < rounding.DECODER_ERROR * np.linalg.norm(decoded) / 50
