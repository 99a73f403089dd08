"""Sealing bytes to one member, and wrapping them for everyone who holds a run's key."""

import hashlib
import hmac
import secrets

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from nacl.bindings import crypto_box_SEALBYTES
from nacl.exceptions import CryptoError
from nacl.public import PrivateKey, PublicKey, SealedBox

from .errors import SecaggError

_VERSION = b"\x01"
_KEY_BYTES = 32
_DIGEST_BYTES = 32
_TAG_BYTES = 16


def box_secret(private_key: bytes) -> bytes:
    """The X25519 secret of an account, so that a member has one key to look after."""
    return _expand(private_key, b"fedseal/box", _KEY_BYTES)


def box_public(secret: bytes) -> bytes:
    return bytes(PrivateKey(secret).public_key)


def sealed_size(size: int) -> int:
    return len(_VERSION) + crypto_box_SEALBYTES + _DIGEST_BYTES + size


def seal(plaintext: bytes, box_key: bytes, context: bytes) -> bytes:
    """Encrypt to one member. A sealed box has no associated data, so the context's hash goes inside."""
    try:
        box = SealedBox(PublicKey(bytes(box_key)))
        return _VERSION + box.encrypt(hashlib.sha256(context).digest() + plaintext)
    except CryptoError as error:
        raise SecaggError(
            "A member's box key is not a usable X25519 key. Register that member again from a new card."
        ) from error


def unseal(sealed: bytes, box_secret: bytes, context: bytes) -> bytes:
    if sealed[:1] != _VERSION:
        raise SecaggError("The sealed data has an unknown version. Run the same fedseal at every site.")
    try:
        opened = SealedBox(PrivateKey(box_secret)).decrypt(bytes(sealed[1:]))
    except CryptoError as error:
        raise SecaggError("The sealed data was altered, or sealed to another member.") from error
    if not hmac.compare_digest(opened[:_DIGEST_BYTES], hashlib.sha256(context).digest()):
        raise SecaggError("The sealed data was made for another sender, round or payload.")
    return opened[_DIGEST_BYTES:]


def new_run_key() -> bytes:
    return secrets.token_bytes(_KEY_BYTES)


def derive(run_key: bytes, context: bytes) -> bytes:
    """32 bytes that only the run's members can compute, independent for each context."""
    return _expand(run_key, b"fedseal/derive/" + context, _KEY_BYTES)


def wrapped_size(size: int) -> int:
    return len(_VERSION) + _TAG_BYTES + size


def wrap(run_key: bytes, plaintext: bytes, context: bytes) -> bytes:
    """Encrypt deterministically, so that validators who agree on a model vote on the same bytes."""
    return _VERSION + _wrapping_cipher(run_key).encrypt(plaintext, [_VERSION + context])


def unwrap(run_key: bytes, wrapped: bytes, context: bytes) -> bytes:
    if wrapped[:1] != _VERSION:
        raise SecaggError("The wrapped data has an unknown version. Run the same fedseal at every site.")
    try:
        return _wrapping_cipher(run_key).decrypt(memoryview(wrapped)[1:], [_VERSION + context])
    except InvalidTag as error:
        raise SecaggError("The wrapped data was altered, or belongs to another run or round.") from error


def _wrapping_cipher(run_key: bytes) -> AESSIV:
    return AESSIV(_expand(run_key, b"fedseal/wrap", 2 * _KEY_BYTES))


def _expand(key: bytes, purpose: bytes, size: int) -> bytes:
    if len(key) != _KEY_BYTES:
        raise SecaggError(f"A key has {_KEY_BYTES} bytes, and this one has {len(key)}.")
    return HKDF(SHA256(), size, salt=None, info=purpose).derive(key)
