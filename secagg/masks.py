"""One-time masks for SHAP vectors. They are shared like keys, and the contract removes only their sum."""

import os
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from . import shamir
from .errors import SecaggError
from .parameters import MASK_MODULUS, MAX_MASKS
from .sampling import uniform
from .sealing import seal, sealed_size, unseal
from .shamir import Elements, from_contract_words, to_contract_words
from .submission import Binding, after_header, sealed_share

_HEADER = b"FSM\x01"


def draw_masks(vectors: int, width: int, zero_sum: bool) -> Elements:
    """Uniform masks, one row to a vector. With `zero_sum`, a masked vector's total stays readable."""
    if vectors < 1 or width < 1 or vectors * width > MAX_MASKS:
        raise SecaggError(
            f"A job masks 1 to {MAX_MASKS} values, and this one has {vectors} vectors of {width}. "
            "Explain fewer rows at once."
        )
    masks = uniform(os.urandom, vectors * width, MASK_MODULUS).reshape(vectors, width)
    if zero_sum:
        masks[:, -1] = [-sum(row) % MASK_MODULUS for row in masks[:, :-1].tolist()]
    return masks


def to_field(values: NDArray[np.int64]) -> list[int]:
    return [value % MASK_MODULUS for value in values.ravel().tolist()]


def apply(values: NDArray[np.int64], masks: Elements) -> list[int]:
    if values.size != masks.size:
        raise SecaggError(f"There are {values.size} values and {masks.size} masks.")
    pairs = zip(to_field(values), masks.ravel().tolist(), strict=True)
    return [(value + mask) % MASK_MODULUS for value, mask in pairs]


def less_remainders(masks: Elements, remainders: NDArray[np.float64], weight: int) -> Elements:
    """What to share in place of the masks, so that removing it leaves round(weight * (value + remainder)).

    Whole values times their weights would leave a sum that gives a site away: among sites of 1,000, 2,000
    and 777 rows, the sum modulo 1,000 is the third's alone.
    """
    carried = np.rint(weight * remainders).astype(np.int64).ravel()
    factors = [1, -pow(weight, -1, MASK_MODULUS)]
    return shamir.combine([masks.ravel(), carried], factors, MASK_MODULUS)


def mask_payload_size(count: int, validators: int) -> int:
    return len(_HEADER) + validators * sealed_size(8 * count)


def pack_masks(
    masks: Elements, binding: Binding, validator_box_keys: Sequence[bytes], threshold: int
) -> bytes:
    """A sealed share of the masks for each validator. `binding.round` is the job's id."""
    shares = shamir.split(masks.ravel(), len(validator_box_keys), threshold, MASK_MODULUS)
    return _HEADER + b"".join(
        seal(to_contract_words(share), box_key, binding.context(_HEADER, index))
        for index, (share, box_key) in enumerate(zip(shares, validator_box_keys, strict=True))
    )


def unpack_mask_share(
    data: bytes, count: int, binding: Binding, validators: int, index: int, box_secret: bytes
) -> Elements:
    sealed_shares = after_header(data, _HEADER, mask_payload_size(count, validators))
    share = unseal(sealed_share(sealed_shares, 8 * count, index), box_secret, binding.context(_HEADER, index))
    return from_contract_words(share, MASK_MODULUS)


def weighted_share_sum(shares: Sequence[Elements], weights: Sequence[int]) -> bytes:
    """One validator's share of the masks' weighted sum, as the contract reads it."""
    return to_contract_words(shamir.combine(shares, weights, MASK_MODULUS))
