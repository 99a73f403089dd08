import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedseal.secagg import sealing
from fedseal.secagg.errors import SecaggError

RUN_KEY = bytes(range(32))
ORDER_EIGHT = bytes.fromhex("e0eb7a7c3b41b8ae1656e3faf19fc46ada098deb9c32b1fd866205165f49b800")


@pytest.mark.parametrize("plaintext", [b"", b"a share" * 1000])
def test_a_sealed_box_opens_for_its_member_in_its_context(plaintext, box_keys, box_secrets):
    sealed = sealing.seal(plaintext, box_keys[0], b"here")
    assert len(sealed) == sealing.sealed_size(len(plaintext))
    assert sealing.unseal(sealed, box_secrets[0], b"here") == plaintext
    for secret, context in [(box_secrets[1], b"here"), (box_secrets[0], b"there")]:
        with pytest.raises(SecaggError):
            sealing.unseal(sealed, secret, context)


@pytest.mark.parametrize("box_key", [bytes(32), b"\x01" + bytes(31), ORDER_EIGHT, b"short"])
def test_a_bad_box_key_is_refused(box_key):
    with pytest.raises(SecaggError, match="box key"):
        sealing.seal(b"secret", box_key, b"")


@pytest.mark.parametrize("plaintext", [b"", b"a model" * 1000])
def test_wrapping_is_deterministic_and_bound_to_key_and_context(plaintext):
    wrapped = sealing.wrap(RUN_KEY, plaintext, b"here")
    assert wrapped == sealing.wrap(RUN_KEY, plaintext, b"here")
    assert len(wrapped) == sealing.wrapped_size(len(plaintext))
    assert sealing.unwrap(RUN_KEY, wrapped, b"here") == plaintext
    for key, context in [(sealing.new_run_key(), b"here"), (RUN_KEY, b"there")]:
        with pytest.raises(SecaggError):
            sealing.unwrap(key, wrapped, context)


def test_derived_keys_are_repeatable_and_distinct():
    keys = [sealing.derive(RUN_KEY, b"a"), sealing.derive(RUN_KEY, b""), sealing.box_secret(RUN_KEY), RUN_KEY]
    assert keys[0] == sealing.derive(RUN_KEY, b"a")
    assert len(set(keys)) == 4 and {len(key) for key in keys} == {32}
    with pytest.raises(SecaggError, match="32 bytes"):
        sealing.derive(b"", b"a")


@settings(derandomize=True, deadline=None, database=None)
@given(version=st.sampled_from([b"", b"\x01"]), junk=st.binary(max_size=120))
def test_junk_is_refused(box_secrets, version, junk):
    with pytest.raises(SecaggError):
        sealing.unseal(version + junk, box_secrets[0], b"")
    with pytest.raises(SecaggError):
        sealing.unwrap(RUN_KEY, version + junk, b"")
