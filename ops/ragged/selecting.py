"""Masks, `where`, and dealing rows out to partitions."""

from __future__ import annotations

import inspect

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, InvalidArgumentError, ShapeError
from opreg.graph import Dense, TensorLike
from opreg.ops.array import partitioning, selecting
from opreg.ops.ragged.assembly import align, as_selector, nest, take
from opreg.ops.ragged.broadcasting import broadcast
from opreg.ops.ragged.indexing import index
from opreg.ops.ragged.levels import AnyTensor, as_tensor, axis_of, counts, flat_of, partitions_of, rank, splits_dtype
from opreg.ops.ragged.naming import ragged_form, takes_name
from opreg.ops.ragged.partitions import Partition, Splits, compose
from opreg.ops.ragged.shaping import expand_dims
from opreg.ops.ragged.sizes import INT64, as_indices, as_size, pick, scalar
from opreg.ops.ragged.tensor import RaggedTensor
from opreg.ops.types import Operand, RaggedOrDense
from opreg.schema.dtypes import dtype_name
from opreg.shapes import Shape


@ragged_form(selecting.where)
def where(
    condition: Operand, x: AnyTensor | None = None, y: AnyTensor | None = None, name: str | None = None
) -> AnyTensor:
    if (x is None) != (y is None):
        raise InvalidArgumentError("where takes both x and y, or neither")
    if x is not None:
        nested, flats = broadcast([as_selector(condition, "bool"), x, y])
        return nest(nested, raw.SelectV2(*flats))
    condition = as_tensor(condition)
    found = raw.Where(flat_of(condition))
    items, columns = found[:, 0], [found[:, 1:]]
    for partition, size in zip(partitions_of(condition)[::-1], counts(condition)[::-1], strict=False):
        rows = pick(partition.row_ids(size), items)
        columns.insert(0, (items - pick(partition.starts(), rows))[:, None])
        items = rows
    return raw.ConcatV2([items[:, None], *columns], 1)


def align_prefix(data: AnyTensor, prefix: AnyTensor, what: str) -> tuple[list[Partition], Dense, RaggedOrDense]:
    """For a `prefix` with the shape of the first axes of `data`: their partitions, its entries, and their slices."""
    if not 0 < rank(prefix) <= rank(data):
        raise ShapeError(f"{what} of shape {Shape(prefix.shape)} must cover the first axes of {Shape(data.shape)}")
    nested, (data, prefix) = align([data, prefix], rank(prefix) - 1)
    return nested, prefix, data


def _masked(data: Operand, mask: Operand) -> tuple[list[Partition], Dense, RaggedOrDense]:
    mask = as_selector(mask, "bool")
    if mask.dtype != bool:
        raise DTypeError(f"mask must be bool, got {dtype_name(mask.dtype)}")
    nested, flags, slices = align_prefix(as_tensor(data), mask, "a mask")
    return nested, flags, take(slices, raw.Squeeze(raw.Where(flags), squeeze_dims=[1]))


@takes_name
def boolean_mask(data: Operand, mask: Operand, name: str | None = None) -> RaggedTensor:
    """`data` without the entries where `mask` is false. The rank stays, and the mask's last axis becomes ragged."""
    nested, flags, kept = _masked(data, mask)
    if not nested:
        return kept
    running = Splits.of_lengths(raw.Cast(flags, DstT="int32"), nested[-1].dtype)
    return nest([*nested[:-1], compose([nested[-1], running])], kept)


@ragged_form(selecting.boolean_mask)
def flattening_boolean_mask(
    tensor: Operand, mask: Operand, axis: TensorLike | None = None, name: str | None = None
) -> AnyTensor:
    tensor = as_tensor(tensor)
    axis, nested = axis_of(tensor, 0 if axis is None else axis), partitions_of(tensor)
    if axis == 0:
        return _masked(tensor, mask)[2]
    if axis <= len(nested):
        raise ShapeError(f"a mask cannot start at axis {axis} of {tensor.shape}; see opreg.ragged.boolean_mask")
    return nest(nested, inspect.unwrap(selecting.boolean_mask)(flat_of(tensor), mask, axis - len(nested)))


@takes_name
def stack_dynamic_partitions(
    data: Operand, partitions: Operand, num_partitions: TensorLike, name: str | None = None
) -> RaggedTensor:
    """Row `i` holds, in order, the slices of `data` whose entry in `partitions` is `i`."""
    data, partitions = as_tensor(data), as_selector(partitions, INT64)
    if rank(partitions) == 0:
        data, partitions = expand_dims(data, 0), expand_dims(partitions, 0)
    _, ids, slices = align_prefix(data, partitions, "partitions")
    ids, size = as_indices(ids, "partitions"), scalar(as_size(num_partitions, "num_partitions"))
    order = raw.ArgSort(ids, index_type=INT64)
    row_splits = raw.SegmentIdsToRowSplits(pick(ids, order), size, out_type=splits_dtype(data, partitions))
    return nest([Splits(row_splits)], take(slices, order))


@ragged_form(partitioning.dynamic_partition)
def dynamic_partition(
    data: Operand, partitions: Operand, num_partitions: int, name: str | None = None
) -> list[AnyTensor]:
    stacked = stack_dynamic_partitions(data, partitions, num_partitions)
    return [index(stacked, row) for row in range(num_partitions)]
