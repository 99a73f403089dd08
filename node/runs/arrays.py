"""Named arrays as bytes, in a format that is safe to read from a peer."""

from collections.abc import Sequence

import numpy as np
import safetensors.numpy

from ..errors import NodeError


def pack_arrays(arrays: dict[str, np.ndarray]) -> bytes:
    return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def unpack_arrays(data: bytes, names: Sequence[str]) -> list[np.ndarray]:
    try:
        arrays = safetensors.numpy.load(data)
        return [arrays[name] for name in names]
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise NodeError(
            "A payload does not hold the arrays that it should. Tell the member who sent it."
        ) from None
