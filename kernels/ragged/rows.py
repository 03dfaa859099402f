"""Ranges, padding and reductions on flat values and row splits."""

from __future__ import annotations

from typing import Any

import numpy as np

from opreg.errors import InvalidArgumentError
from opreg.kernels.common import check_in_range, reference
from opreg.kernels.ragged.row_partitions import (
    check_splits,
    check_total,
    positions_in_rows,
    row_lengths_to_splits,
    row_splits_to_lengths,
    segment_ids_to_row_splits,
)
from opreg.schema import DType
from opreg.schema.arrays import Array

_INT64 = np.dtype(np.int64)
_UFUNCS = {"sum": np.add, "mean": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}


def _range_lengths(starts: Array, limits: Array, deltas: Array) -> Array:
    if starts.dtype.kind == "i":
        # The distance between two int64 may only fit when unsigned.
        low, high, steps = (
            x.astype(np.int64).view(np.uint64)
            for x in (np.minimum(starts, limits), np.maximum(starts, limits), np.abs(deltas.astype(np.int64)))
        )
        lengths = (high - low - 1) // steps + 1
    else:
        lengths = np.ceil(np.abs((limits - starts) / deltas))
        for row in np.flatnonzero(np.isnan(lengths) | np.isinf(deltas))[:1]:
            raise InvalidArgumentError(f"range({starts[row]}, {limits[row]}, {deltas[row]}) has no length")
    lengths = np.where(np.where(deltas > 0, starts < limits, starts > limits), lengths, 0)
    check_total(lengths.max(initial=0).item(), _INT64)
    return lengths.astype(np.int64)


@reference("RaggedRange")
def ragged_range(starts: Array, limits: Array, deltas: Array, *, Tsplits: DType) -> tuple[Array, Array]:
    starts, limits, deltas = np.broadcast_arrays(*map(np.atleast_1d, (starts, limits, deltas)))
    for row in np.flatnonzero(deltas == 0)[:1]:
        raise InvalidArgumentError(f"deltas[{row}] is 0")
    lengths = _range_lengths(starts, limits, deltas)
    splits = row_lengths_to_splits(lengths, out_type=Tsplits)
    values = np.repeat(starts, lengths) + positions_in_rows(splits) * np.repeat(deltas, lengths)
    return splits, values.astype(starts.dtype, copy=False)


def _as_nested_splits(tensors: list[Array], kinds: list[str], nvals: int) -> list[Array]:
    """Checked splits for each level."""
    nested: list[Array] = []
    nrows = 0
    for tensor, kind in zip(tensors, kinds, strict=True):
        if kind == "FIRST_DIM_SIZE":
            if (nrows := int(tensor)) < 0:
                raise InvalidArgumentError(f"FIRST_DIM_SIZE cannot be negative, got {nrows}")
            continue
        if kind == "VALUE_ROWIDS":
            tensor = segment_ids_to_row_splits(tensor, np.array(nrows), out_type=_INT64)
        nested.append(tensor)
        nrows = int(tensor[-1])
    _check_nested(nested, nvals)
    return nested


def _check_nested(nested: list[Array], nvals: int) -> None:
    counts = [len(splits) - 1 for splits in nested[1:]] + [nvals]
    for level, (splits, count) in enumerate(zip(nested, counts, strict=True)):
        check_splits(splits, count, "row_splits" if len(nested) == 1 else f"nested_splits[{level}]")


def _coordinates(nested: list[Array]) -> list[Array]:
    """For each outer axis, the index of every flat value along it."""
    coordinates = [np.arange(len(nested[0]) - 1)]
    for splits in nested:
        coordinates = [*(np.repeat(indices, np.diff(splits)) for indices in coordinates), positions_in_rows(splits)]
    return coordinates


def _bounding_shape(nested: list[Array], values: Array) -> list[int]:
    return [len(nested[0]) - 1, *(int(np.diff(splits).max(initial=0)) for splits in nested), *values.shape[1:]]


@reference("RaggedTensorToTensor")
def ragged_tensor_to_tensor(
    shape: Array, values: Array, default_value: Array, row_partition_tensors: list[Array], *, row_partition_types: Any
) -> Array:
    nested = _as_nested_splits(row_partition_tensors, row_partition_types, len(values))
    bounding = _bounding_shape(nested, values)
    sizes = np.where(shape < 0, bounding, shape).tolist()
    result = np.empty(sizes, values.dtype)
    result[...] = default_value
    coordinates = _coordinates(nested)
    is_kept = np.logical_and.reduce([indices < size for indices, size in zip(coordinates, sizes, strict=False)])
    result[tuple(indices[is_kept] for indices in coordinates)] = values[is_kept]
    return result


@reference("TensorToRagged")
def tensor_to_ragged(padded: Array, row_splits: Array) -> Array:
    lengths, width = row_splits_to_lengths(row_splits), padded.shape[1]
    for row in np.flatnonzero(lengths > width)[:1]:
        raise InvalidArgumentError(f"row {row} has {lengths[row]} values, but padded has the width {width}")
    return padded[tuple(_coordinates([row_splits]))]


@reference("RaggedTensorToSparse")
def ragged_tensor_to_sparse(rt_nested_splits: list[Array], rt_dense_values: Array) -> tuple[Array, Array, Array]:
    _check_nested(rt_nested_splits, len(rt_dense_values))
    rows, *inner = (indices.ravel() for indices in np.indices(rt_dense_values.shape))
    indices = np.stack([*(outer[rows] for outer in _coordinates(rt_nested_splits)), *inner], axis=1, dtype=np.int64)
    return indices, rt_dense_values.ravel(), np.array(_bounding_shape(rt_nested_splits, rt_dense_values), np.int64)


def _empty_row_result(reduction: str, dtype: DType) -> Any:
    if reduction in ("min", "max"):
        limits = np.iinfo(dtype) if dtype.kind in "iu" else np.finfo(dtype)
        return limits.max if reduction == "min" else limits.min
    return {"sum": 0, "prod": 1, "mean": np.nan}[reduction]


def _accumulator(dtype: DType) -> DType:
    return np.dtype(np.float32) if dtype == np.float16 else dtype


@reference("RaggedReduce")
def ragged_reduce(values: Array, row_splits: Array, *, reduction: str) -> Array:
    check_splits(row_splits, len(values))
    lengths = np.diff(row_splits)
    result = np.full((len(lengths), *values.shape[1:]), _empty_row_result(reduction, values.dtype), values.dtype)
    # `reduceat` would give an empty row the next row's first value.
    is_filled = lengths > 0
    reduced = _UFUNCS[reduction].reduceat(values, row_splits[:-1][is_filled], dtype=_accumulator(values.dtype))
    result[is_filled] = (reduced.T / lengths[is_filled]).T if reduction == "mean" else reduced
    return result


@reference("GatherReduce")
def gather_reduce(params: Array, indices: Array, row_splits: Array, *, reduction: str) -> Array:
    check_in_range("indices", indices, len(params))
    return ragged_reduce(params[indices], row_splits, reduction=reduction)
