import subprocess
import sys

import numpy as np
import pytest
import tenseal.sealapi as seal

from fedseal.secagg import seal_bridge
from fedseal.secagg.encoding import clip, coefficients, pad
from fedseal.secagg.errors import SecaggError
from fedseal.secagg.layout import Layout
from fedseal.secagg.parameters import DEGREE, norm_ceiling


@pytest.mark.parametrize(
    ("bound", "ceiling"), [(1, 1), (1 + 2**-52, 2), (0.3, 0.5), (2**-20, 2**-20), (9, 16)]
)
def test_the_ceiling_is_the_next_power_of_two(bound, ceiling):
    assert norm_ceiling(bound) == ceiling


@pytest.mark.parametrize(("length", "chunks"), [(1, 2), (8192, 2), (8193, 3), (142_394, 35)])
def test_an_update_takes_at_least_two_chunks(length, chunks):
    assert Layout(length).chunks == chunks


@pytest.mark.parametrize("length", [1, 400, 3199, 3200, 5000])
def test_padding_grows_the_norm_by_the_inflation(length, update_of):
    update, layout = update_of(length, 2.0), Layout(length)
    padded = pad(update, layout)
    assert np.array_equal(padded[:length], update)
    assert np.linalg.norm(padded) == pytest.approx(2.0 * max(1, 3200 / length) ** 0.5)
    assert np.linalg.norm(padded) == pytest.approx(2.0 * layout.inflation)


def test_padding_is_fresh_each_time(update_of):
    update = update_of(400, 1.0)
    first, second = (pad(update, Layout(400))[400:] for _ in range(2))
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.15


@pytest.mark.parametrize("norm", [1.0, 1e37])
def test_clipping_bounds_the_padded_norm_and_keeps_the_direction(norm, update_of):
    update, layout = update_of(800, norm), Layout(800)
    clipped, was_clipped = clip(update, 1.5, layout)
    assert was_clipped and clipped.dtype == np.float32
    np.testing.assert_allclose(clipped, update.astype(np.float64) * 0.75 / norm, rtol=1e-6)


def test_an_update_within_the_bound_is_untouched(update_of):
    update = update_of(800, 0.74)
    clipped, was_clipped = clip(update, 1.5, Layout(800))
    assert clipped is update and not was_clipped


def test_clipping_refuses_a_diverged_update():
    with pytest.raises(SecaggError, match="NaN"):
        clip(np.array([1.0, np.inf]), 1.0, Layout(2))


def test_coefficients_match_seals_encoder(rng):
    chunk, plaintext = rng.standard_normal(DEGREE), seal.Plaintext()
    seal.CKKSEncoder(seal_bridge.context()).encode(chunk.view(np.complex128).tolist(), 1024.0, plaintext)
    (ours,) = seal_bridge.ntt(np.rint([coefficients(chunk) * 1024]).astype(np.int64))
    assert ours.tolist() == [plaintext[index] for index in range(DEGREE)]


def test_the_light_modules_load_neither_numpy_nor_seal():
    code = "import sys, fedseal.secagg.layout; print(sorted({'numpy', 'tenseal'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
