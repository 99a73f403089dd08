import numpy as np
import pytest

from fedseal.secagg import sealing
from fedseal.secagg.submission import Binding


@pytest.fixture
def rng():
    return np.random.default_rng(2024)


@pytest.fixture
def update_of(rng):
    """Makes a random float32 update of a given length and norm."""

    def make(length, norm):
        update = rng.standard_normal(length)
        return (update * norm / np.linalg.norm(update)).astype(np.float32)

    return make


@pytest.fixture(scope="session")
def binding():
    return Binding(chain_id=31337, contract=b"c" * 20, run=3, round=7, sender=b"s" * 20)


@pytest.fixture(scope="session")
def box_secrets():
    return [sealing.box_secret(bytes([index + 1]) * 32) for index in range(5)]


@pytest.fixture(scope="session")
def box_keys(box_secrets):
    return [sealing.box_public(secret) for secret in box_secrets]
