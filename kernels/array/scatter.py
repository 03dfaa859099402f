"""Scatters at tuples of indices."""

from __future__ import annotations

import math

import numpy as np

from opreg.kernels.array.gather import tuple_key
from opreg.kernels.common import reference
from opreg.schema.arrays import Array


def _combine(ufunc: np.ufunc, output: Array, indices: Array, updates: Array) -> Array:
    ufunc.at(output[None], tuple_key(output.shape, indices), updates)
    return output


@reference("ScatterNd")
def scatter_nd(indices: Array, updates: Array, shape: Array) -> Array:
    return _combine(np.add, np.zeros(shape.tolist(), updates.dtype), indices, updates)


@reference("TensorScatterSub")
def tensor_scatter_sub(tensor: Array, indices: Array, updates: Array) -> Array:
    return _combine(np.subtract, tensor.copy(), indices, updates)


@reference("TensorScatterUpdate")
def tensor_scatter_update(tensor: Array, indices: Array, updates: Array) -> Array:
    key, output = tuple_key(tensor.shape, indices), tensor.copy()
    if updates.size:
        outer, inner = tensor.shape[: len(key) - 1], tensor.shape[len(key) - 1 :]
        # NumPy does not promise which of two writes to one place wins.
        places, last = np.unique(np.ravel(np.ravel_multi_index(key, (1, *outer)))[::-1], return_index=True)
        output.reshape(math.prod(outer), *inner)[places] = updates.reshape(key[0].size, *inner)[::-1][last]
    return output
