"""A trainer's one message of a round: a header, the ciphertext, and a sealed key share for each validator."""

import hashlib
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from . import shamir
from .encryption import Ciphertext, Key
from .errors import SecaggError
from .layout import KEY_BYTES, SUBMISSION_HEADER, Layout, ciphertext_size, submission_size
from .parameters import DEGREE, MODULUS, WORD_BYTES
from .ring import Words, words_from_bytes, words_to_bytes
from .sealing import seal, sealed_size, unseal


@dataclass(frozen=True)
class Binding:
    """Where a message belongs. Its shares open nowhere else, so nobody can replay it."""

    chain_id: int
    contract: bytes
    run: int
    round: int
    sender: bytes

    def context(self, subject: bytes, validator: int) -> bytes:
        numbers = [number.to_bytes(32) for number in (self.chain_id, self.run, self.round, validator)]
        fields = [subject, self.contract, self.sender, *numbers]
        return b"".join(len(field).to_bytes(4) + field for field in fields)


def pack(
    ciphertext: Iterable[Words],
    key: Key,
    binding: Binding,
    validator_box_keys: Sequence[bytes],
    threshold: int,
) -> bytes:
    message = io.BytesIO()  # unlike a join, it never holds a large update twice
    message.write(SUBMISSION_HEADER)
    message.writelines(map(words_to_bytes, ciphertext))
    subject = _subject(message.getbuffer()[len(SUBMISSION_HEADER) :])
    shares = shamir.split(key, len(validator_box_keys), threshold, MODULUS)
    for index, (share, box_key) in enumerate(zip(shares, validator_box_keys, strict=True)):
        message.write(seal(words_to_bytes(share), box_key, binding.context(subject, index)))
    return message.getvalue()


def unpack(
    data: bytes, layout: Layout, binding: Binding, validators: int, index: int, box_secret: bytes
) -> tuple[Ciphertext, Key]:
    """The ciphertext, and validator `index`'s share of its key."""
    body, sealed_shares = _split(data, layout, validators)
    sealed = sealed_share(sealed_shares, KEY_BYTES, index)
    share = unseal(sealed, box_secret, binding.context(_subject(body), index))
    ciphertext = words_from_bytes(body, layout.chunks * DEGREE).reshape(layout.chunks, DEGREE)
    return ciphertext, words_from_bytes(share, DEGREE)


def chunks_of(data: bytes, layout: Layout, validators: int) -> Iterator[Words]:
    """The ciphertext, a chunk at a time."""
    body, _ = _split(data, layout, validators)
    size = DEGREE * WORD_BYTES
    return (words_from_bytes(body[start : start + size], DEGREE) for start in range(0, len(body), size))


def after_header(data: bytes, header: bytes, size: int) -> memoryview:
    """What follows the header, once the message's length and version are known to be right."""
    if len(data) != size:
        raise SecaggError(f"The message has {len(data)} bytes, and this run's have {size}.")
    if data[: len(header)] != header:
        raise SecaggError("The message has an unknown kind or version. Run the same fedseal at every site.")
    return memoryview(data)[len(header) :]


def sealed_share(sealed_shares: memoryview, share_size: int, index: int) -> bytes:
    size = sealed_size(share_size)
    if not 0 <= index < len(sealed_shares) // size:
        raise SecaggError(f"The message holds no share for validator {index}.")
    return bytes(sealed_shares[index * size : (index + 1) * size])


def _split(data: bytes, layout: Layout, validators: int) -> tuple[memoryview, memoryview]:
    rest = after_header(data, SUBMISSION_HEADER, submission_size(layout, validators))
    return rest[: ciphertext_size(layout)], rest[ciphertext_size(layout) :]


def _subject(body: bytes | memoryview) -> bytes:
    return SUBMISSION_HEADER + hashlib.sha256(body).digest()
