"""How an update lies in chunks, and how many bytes it takes on the wire."""

import math
from dataclasses import dataclass

from .errors import SecaggError
from .parameters import DEGREE, SKETCH_ROWS, WORD_BYTES
from .sealing import sealed_size

MIN_PADDED_LENGTH = 50 * SKETCH_ROWS
"""With this many coordinates, a sketch shows 2% of their energy."""

SUBMISSION_HEADER = b"FSU\x01"
KEY_BYTES = DEGREE * WORD_BYTES


@dataclass(frozen=True)
class Layout:
    """Weight i lies in chunk i mod `chunks`, so that every chunk holds a like share of each layer."""

    length: int

    def __post_init__(self) -> None:
        if self.length < 1:
            raise SecaggError("The update has no weights. Leave at least one parameter trainable.")

    @property
    def padded_length(self) -> int:
        """The weights, and after them the private noise that hides a small update from its sketch."""
        return max(self.length, MIN_PADDED_LENGTH)

    @property
    def inflation(self) -> float:
        """The padded update's norm over the update's own."""
        return math.sqrt(self.padded_length / self.length)

    @property
    def chunks(self) -> int:
        # With one chunk, a validator could shift the key sum by (chosen change) / a and stay unseen.
        return max(2, -(-self.length // DEGREE))


def ciphertext_size(layout: Layout) -> int:
    return layout.chunks * DEGREE * WORD_BYTES


def submission_size(layout: Layout, validators: int) -> int:
    return len(SUBMISSION_HEADER) + ciphertext_size(layout) + validators * sealed_size(KEY_BYTES)
