"""The Python twin against the vectors that forge also reads, against floats, and against real ciphertexts."""

import random

import numpy as np
import pytest
from support import contract_vectors
from support.ciphertexts import encrypted
from support.dealing import TERMS, deal, sketch_rows

from fedseal.contracts import judgment
from fedseal.contracts.judgment import MASK_MODULUS, SKETCH_MODULUS
from fedseal.contracts.types import NORM_ONE, SCORE_ONE, Verdict
from fedseal.secagg import shamir
from fedseal.secagg.encryption import Scheme
from fedseal.secagg.layout import Layout
from fedseal.secagg.sketch import Sketcher


def test_the_stored_vectors_are_the_twins():
    assert contract_vectors.PATH.read_text(encoding="utf-8") == contract_vectors.render()


@pytest.mark.parametrize("seed", range(20))
def test_any_holders_read_the_planted_norm_and_cosine(seed):
    rng = random.Random(seed)
    holders = rng.sample(range(15), rng.randint(1, 15))
    threshold, bound, samples = rng.randint(1, len(holders)), rng.randint(2**24, 2**52), rng.randint(1, 1000)
    norm, cosine = rng.uniform(0.1, 1.4) * bound, rng.uniform(-1, 1)
    dealt = deal(sketch_rows(norm, bound, samples / 1000, cosine, rng), 15, threshold, SKETCH_MODULUS, rng)

    finding = judgment.examine({each: dealt[each] for each in holders}, threshold, bound, samples, 1000)
    assert finding.verdict == Verdict.ACCEPTED
    assert finding.norm == pytest.approx(norm, rel=1e-5)
    assert finding.score / SCORE_ONE == pytest.approx(cosine, abs=1e-5)


def test_reads_a_real_ciphertext_and_refuses_one_altered_word():
    scheme, bound = Scheme(b"run", Layout(20_000)), 3.0
    update = np.random.default_rng(1).standard_normal(20_000).astype(np.float32)
    update *= 2 / np.linalg.norm(update)
    ciphertext, key = encrypted(scheme, update, 0.25, bound)
    sketcher, key_shares = Sketcher(scheme, b"challenge", -update), shamir.split(key, 3, 2, SKETCH_MODULUS)

    def finding():
        shares = {index: sketcher.share(ciphertext, share) for index, share in enumerate(key_shares)}
        return judgment.examine(shares, 2, int(bound * NORM_ONE), 100, 400)

    honest = finding()
    assert honest.verdict == Verdict.ACCEPTED
    assert honest.norm / NORM_ONE == pytest.approx(2, rel=0.35)
    assert honest.score < -0.7 * SCORE_ONE
    ciphertext[0, 0] = (int(ciphertext[0, 0]) + 12345) % SKETCH_MODULUS
    assert finding()[:2] == (Verdict.OVERSIZED, True)


def test_suspensions_never_leave_too_few_or_drop_a_required_site():
    terms = TERMS._replace(required_trainers=0b1)
    assert judgment.sample(range(4), [0, 1], b"seed", terms) == {0, 2, 3}
    assert judgment.sample(range(4), [1, 2], b"seed", terms) == {0, 1, 2, 3}


def test_a_jobs_mean_is_numpys():
    rng = np.random.default_rng(1)
    values, weights = rng.integers(-5, 6, (7, 500)), rng.integers(1, 2**24, 7).tolist()
    posted = [[value % MASK_MODULUS for value in vector] for vector in values.tolist()]
    mean = judgment.job_mean(posted, weights, [0] * 500, signed=True)
    assert mean == np.rint(np.average(values, axis=0, weights=weights)).tolist()


@pytest.mark.parametrize(("value", "signed"), [(2**31, True), (-(2**31), True), (-1, False)])
def test_a_mean_out_of_range_is_none(value, signed):
    assert judgment.job_mean([[0, value % MASK_MODULUS]], [3], [0, 0], signed) is None
