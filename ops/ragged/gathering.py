"""Ragged forms of the gather family."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Hashable
from typing import Any, TypeAlias

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, OpError, ShapeError
from opreg.graph import Dense, TensorLike, current_graph
from opreg.ops import dispatch
from opreg.ops.array import gather as dense
from opreg.ops.array_tools import as_int64
from opreg.ops.ragged.assembly import align, as_selector, fold, nest, owners, take
from opreg.ops.ragged.indexing import index
from opreg.ops.ragged.levels import (
    AnyTensor,
    as_tensor,
    axis_of,
    count,
    flat_of,
    is_ragged,
    partitions_of,
    peel,
    ragged_rank,
    rank,
    splits_dtype,
)
from opreg.ops.ragged.naming import ragged_form, takes_name
from opreg.ops.ragged.partitions import Partition, Uniform
from opreg.ops.ragged.sizes import INT32, INT64, as_indices, filled, size_of, static_int
from opreg.ops.ragged.tensor import RaggedTensor
from opreg.ops.types import Operand, RaggedOrDense
from opreg.registry import get_op
from opreg.registry.binding import bind
from opreg.registry.kernels import PREFERENCE, choose_kernel
from opreg.registry.store import Cache
from opreg.schema import DType
from opreg.schema.arrays import Array


def _as_indices(indices: Operand) -> RaggedOrDense:
    indices = as_selector(indices, INT64)
    return nest(partitions_of(indices), as_indices(flat_of(indices), "indices"))


def _as_batch(x: AnyTensor, dtype: DType) -> AnyTensor:
    """`x` as a batch of one."""
    return nest([Uniform.of(1, count(x), dtype)], x) if is_ragged(x) else raw.ExpandDims(x, 0)


def _gather_in_rows(params: AnyTensor, indices: AnyTensor, dtype: DType) -> AnyTensor:
    """`result[i] = params[i][indices[i]]`."""
    if not is_ragged(params) and not is_ragged(indices):
        return dense.gather(params, indices, axis=1, batch_dims=1)
    (partition,), values = peel(params, 1, dtype)
    outer, flat = peel(indices, rank(indices) - 1, dtype)
    positions = raw.RaggedPositions(partition.splits(), owners(outer, flat), flat)
    return fold(nest(outer, take(values, positions)), keep=ragged_rank(indices))


@takes_name
def gather(
    params: Operand,
    indices: Operand,
    validate_indices: Any = None,
    axis: TensorLike | None = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> AnyTensor:
    params, indices = as_tensor(params), _as_indices(indices)
    batch_dims = static_int(batch_dims, "batch_dims")
    if batch_dims:
        if not -rank(indices) <= batch_dims <= rank(indices):
            raise ShapeError(f"batch_dims is {batch_dims}, but indices has rank {rank(indices)}")
        batch_dims += rank(indices) if batch_dims < 0 else 0
    axis = batch_dims if axis is None else static_int(axis, "axis")
    if axis == batch_dims == 0:
        return nest(partitions_of(indices), take(params, flat_of(indices)))
    axis, dtype = axis_of(params, axis), splits_dtype(params, indices)
    if axis < batch_dims:
        raise ShapeError(f"axis {axis} is among the {batch_dims} batch_dims")
    if axis == 0:
        return gather(params, indices)
    own = partitions_of(params)
    if batch_dims == 0 and axis > len(own) and not is_ragged(indices):
        return nest(own, dense.gather(flat_of(params), indices, axis=axis - len(own)))
    if batch_dims == 0:
        between, rows = peel(params, axis - 1, dtype)
        return nest(between, _gather_in_rows(rows, take(_as_batch(indices, dtype), filled(count(rows), 0)), dtype))
    outer, (params, indices) = align([params, indices], batch_dims - 1)
    between, rows = peel(params, axis - batch_dims, dtype)
    if between:
        indices = take(indices, owners(between, rows))
    return nest([*outer, *between], _gather_in_rows(rows, indices, dtype))


_Kernel: TypeAlias = Callable[[list[Dense], Dense, Array], tuple[list[Dense], Dense]]
_native_kernels: Cache[_Kernel | None] = Cache()


def _native_kernel(key: Hashable, nested: list[Dense], flat: Dense, indices: Array) -> _Kernel | None:
    """The kernel that an eager call would run, if it is silent and unchecked, and so needs nothing around it."""
    op_def = get_op("RaggedGather")
    if indices.dtype not in (INT32, INT64):
        return None
    attrs = bind(op_def, [nested, flat, indices], {"OUTPUT_RAGGED_RANK": len(nested)}).attrs
    kernel = choose_kernel(op_def, attrs)
    return _native_kernels.put(key, kernel.with_attrs(op_def, attrs) if kernel.silent and not kernel.checked else None)


@dispatch.ragged_form(dense.gather)
def _gather_minibatch(*args: Any, **kwargs: Any) -> AnyTensor:
    """The general path would cost many times what picking a few rows does."""
    params, indices = args if len(args) == 2 and not kwargs else (None, None)
    if type(params) is RaggedTensor and type(indices) is np.ndarray and current_graph() is None:
        flat, nested = params._flat, list(params._partition_tensors)
        if isinstance(flat, np.ndarray) and indices.ndim == 1 and max([splits.ndim for splits in nested]) == 1:
            key = PREFERENCE.get(), flat.dtype, indices.dtype, nested[0].dtype, len(nested)
            kernel = _native_kernels.get(key) or _native_kernel(key, nested, flat, indices)
            if kernel is not None:
                try:
                    nested, flat = kernel(nested, flat, indices)
                    return params._of(flat, nested)
                except OpError:
                    pass  # The general path raises it again, with the op and the user's line.
    return gather(*args, **kwargs)


@ragged_form(dense.batch_gather)
def batch_gather(params: Operand, indices: Operand, name: str | None = None) -> AnyTensor:
    indices = _as_indices(indices)
    if rank(indices) == 0:
        raise ShapeError("batch_gather needs indices of rank at least 1, got a scalar")
    return gather(params, indices, batch_dims=rank(indices) - 1)


@ragged_form(dense.gather_nd)
def gather_nd(params: Operand, indices: Operand, batch_dims: int = 0, name: str | None = None) -> AnyTensor:
    params, indices = as_tensor(params), _as_indices(indices)
    dtype, batch_dims = splits_dtype(params, indices), static_int(batch_dims, "batch_dims")
    if not 0 <= batch_dims < rank(indices):
        raise ShapeError(f"batch_dims is {batch_dims}, but indices has rank {rank(indices)}")
    depth = indices.shape[-1]
    if not isinstance(depth, int):
        try:
            depth = operator.index(depth)  # In a traced function, this specialises the trace.
        except (ShapeError, DTypeError):
            raise ShapeError(
                f"the last axis of indices holds tuples, so its size must be known, got {indices.shape}; "
                "for ragged.constant, pass a ragged_rank"
            ) from None
    if batch_dims + depth > rank(params):
        raise ShapeError(
            f"indices has tuples of length {depth}, but params has {rank(params) - batch_dims} axes to index"
        )
    indices = fold(indices, keep=max(rank(indices) - 2, 0))
    if not batch_dims and not is_ragged(params):
        return nest(partitions_of(indices), dense.gather_nd(params, flat_of(indices)))
    outer: list[Partition] = []
    if batch_dims:
        outer, (params, indices) = align([params, indices], batch_dims - 1)
    is_single, keep = rank(indices) == 1, ragged_rank(indices)
    inner, tuples = peel(raw.ExpandDims(indices, 0) if is_single else indices, max(rank(indices) - 2, 0), dtype)
    columns = [as_int64(tuples[:, place]) for place in range(depth)]
    if batch_dims:
        rows = owners(inner, tuples)
    elif depth:
        rows = columns.pop(0)
    else:
        params, rows = _as_batch(params, dtype), filled(size_of(tuples), 0)
    while columns and is_ragged(params):
        (partition,), params = peel(params, 1, dtype)
        rows = raw.RaggedPositions(partition.splits(), rows, columns.pop(0))
    result = raw.GatherNd(flat_of(params), raw.Pack([rows, *columns], axis=1)) if columns else take(params, rows)
    return index(result, 0) if is_single else nest(outer, fold(nest(inner, result), keep))


@ragged_form(dense.embedding_lookup)
def embedding_lookup(
    params: Operand, ids: Operand, max_norm: float | Dense | None = None, name: str | None = None
) -> AnyTensor:
    if isinstance(params, list | tuple) and len(params) == 1 and is_ragged(params[0]):
        params = params[0]
    if not is_ragged(params):
        ids = _as_indices(ids)
        return nest(partitions_of(ids), inspect.unwrap(dense.embedding_lookup)(params, flat_of(ids), max_norm))
    if max_norm is not None:
        raise ShapeError("max_norm needs a dense table")
    return gather(params, ids)
