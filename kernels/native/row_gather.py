"""RaggedGather."""

from __future__ import annotations

from typing import Any

import numpy as np

from opreg.kernels.native import _native
from opreg.kernels.native.common import defer, native
from opreg.schema.arrays import Array


@native("RaggedGather")
def ragged_gather(params_nested_splits: list[Array], params_dense_values: Array, indices: Array) -> Any:
    out = _native.ragged_gather(params_nested_splits, params_dense_values, indices)
    if out is not None and indices.ndim == 1:
        return out
    dtype = params_nested_splits[0].dtype
    if out is None or not 0 < indices.size <= np.iinfo(dtype).max:
        return defer("RaggedGather", params_nested_splits, params_dense_values, indices)
    # The inner dims of `indices` become levels of even rows, and a scalar index drops the outer level.
    even_splits, rows = [], len(indices) if indices.ndim else 0
    for length in indices.shape[1:]:
        even_splits.append(np.arange(rows + 1, dtype=dtype) * length)
        rows *= length
    return even_splits + out[0][indices.ndim == 0 :], out[1]
