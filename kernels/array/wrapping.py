"""Indices that may count from the end."""

from __future__ import annotations

import numpy as np

from opreg.errors import OutOfRangeError
from opreg.kernels.common import element_name, reference
from opreg.schema.arrays import Array


@reference("WrapIndices")
def wrap_indices(indices: Array, sizes: Array) -> Array:
    indices = indices.astype(np.int64, copy=False)
    # Read as unsigned, a negative index is too large, so the usual case takes one comparison.
    if (indices.view(np.uint64) < np.maximum(sizes, 0).view(np.uint64)).all():
        return indices
    is_bad = (indices < -sizes) | (indices >= sizes)
    if is_bad.any():
        position = tuple(map(int, np.unravel_index(np.argmax(is_bad), indices.shape)))
        size = np.broadcast_to(sizes, indices.shape)[position]
        raise OutOfRangeError(f"{element_name('indices', position)} = {indices[position]} is not in [{-size}, {size})")
    return np.where(indices < 0, indices + sizes, indices)
