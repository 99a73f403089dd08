"""A payload's name: a hash chain over its chunks, which a contract can extend one transaction at a time."""

from collections.abc import Iterator
from hashlib import sha256

CHUNK = 122_880
"""With its envelope, a chunk stays under the 128 KB that geth's pool allows a transaction."""

EMPTY_DIGEST = bytes(32)


def chunks(data: bytes) -> Iterator[memoryview]:
    view = memoryview(data)
    return (view[start : start + CHUNK] for start in range(0, len(view), CHUNK))


def extend(prefix: bytes, chunk: bytes | memoryview) -> bytes:
    state = sha256(prefix)
    state.update(chunk)
    return state.digest()


def digest_of(data: bytes) -> bytes:
    digest = EMPTY_DIGEST
    for chunk in chunks(data):
        digest = extend(digest, chunk)
    return digest
