"""Ops that TensorFlow's own gradients and ragged tensors leave in a graph."""

from __future__ import annotations

import math

import numpy as np

from opreg.kernels.common import check_in_range, reference
from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType


@reference("ListDiff")
def list_diff(x: Array, y: Array, *, out_idx: DType) -> tuple[Array, Array]:
    kept = np.flatnonzero(np.isin(x, y, invert=True))
    return x[kept], kept.astype(out_idx)


@reference("ConcatOffset")
def concat_offset(concat_dim: Array, shape: list[Array]) -> list[Array]:
    offsets = np.zeros((len(shape), len(shape[0])), shape[0].dtype)
    offsets[1:, int(concat_dim)] = np.cumsum([sizes[int(concat_dim)] for sizes in shape[:-1]])
    return list(offsets)


@reference("DenseBincount")
def dense_bincount(input: Array, size: Array, weights: Array, *, binary_output: bool) -> Array:
    check_in_range("input", input, 2**63)
    bins = input.reshape(math.prod(input.shape[:-1]), math.prod(input.shape[-1:]))
    counts, (rows, columns) = np.zeros((len(bins), int(size)), weights.dtype), np.nonzero(bins < size)
    if binary_output:
        counts[rows, bins[rows, columns]] = 1
    else:
        np.add.at(
            counts, (rows, bins[rows, columns]), weights.reshape(bins.shape)[rows, columns] if weights.size else 1
        )
    return counts.reshape(*input.shape[:-1], int(size))
