"""Ranges, padding and reductions on flat values and row splits."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np

from opreg.kernels.native import _native, settings
from opreg.kernels.native.common import SUMMABLE, defer, native, reduce_rows
from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType


@native("RaggedRange", types={"T": ["int32", "int64"]})
def ragged_range(starts: Array, limits: Array, deltas: Array, *, Tsplits: DType) -> Any:
    out = _native.ragged_range(starts, limits, deltas, Tsplits.itemsize == 8)
    return defer("RaggedRange", starts, limits, deltas, Tsplits=Tsplits) if out is None else out


def _pad(shape: Array, values: Array, default: Array, nested: list[Array]) -> Array | None:
    """Pads one level at a time, innermost first. None if `shape` changes the number of rows."""
    sizes = shape.tolist() if shape.ndim else [-1] * (len(nested) + values.ndim)
    widths = sizes[1 : len(nested) + 1]
    if sizes[0] not in (-1, len(nested[0]) - 1):
        return None
    # Rows that an outer level cuts off would be padded first, which may take far more memory than the result.
    levels = zip(pairwise(nested), widths, strict=False)
    if any(0 <= 2 * width * len(outer) < len(inner) for (outer, inner), width in levels):
        return None
    fill = np.broadcast_to(default, values.shape[1:]) if default.ndim else default
    for splits, width in zip(nested[::-1], widths[::-1], strict=True):
        if (padded := _native.ragged_to_dense(values, splits, width, fill)) is None:
            return None
        values = padded
    return values


@native("RaggedTensorToTensor")
def ragged_tensor_to_tensor(
    shape: Array, values: Array, default_value: Array, row_partition_tensors: list[Array], *, row_partition_types: Any
) -> Any:
    inputs = shape, values, default_value, row_partition_tensors
    out = _pad(*inputs) if set(row_partition_types) == {"ROW_SPLITS"} else None
    return defer("RaggedTensorToTensor", *inputs, row_partition_types=row_partition_types) if out is None else out


@native("TensorToRagged")
def tensor_to_ragged(padded: Array, row_splits: Array) -> Any:
    out = _native.dense_to_ragged(padded, row_splits)
    return defer("TensorToRagged", padded, row_splits) if out is None else out


@native("RaggedReduce", types={"T": SUMMABLE})
def ragged_reduce(values: Array, row_splits: Array, *, reduction: str) -> Any:
    out = reduce_rows(values, None, row_splits, reduction, empty_is_zero=False)
    return defer("RaggedReduce", values, row_splits, reduction=reduction) if out is None else out


@native("GatherReduce", types={"T": SUMMABLE})
def gather_reduce(params: Array, indices: Array, row_splits: Array, *, reduction: str) -> Any:
    out = reduce_rows(params, indices, row_splits, reduction, empty_is_zero=False)
    return defer("GatherReduce", params, indices, row_splits, reduction=reduction) if out is None else out


@native("RaggedMatMul", types={"T": "float32"})
def ragged_matmul(
    a: Array, b: Array, rows: Array, depths: Array, columns: Array, *, transpose_a: bool, transpose_b: bool
) -> Any:
    inputs = a, b, rows, depths, columns
    out = _native.block_matmul(settings.get_instruction_set(), *inputs, transpose_a, transpose_b)
    return defer("RaggedMatMul", *inputs, transpose_a=transpose_a, transpose_b=transpose_b) if out is None else out
