"""Gathers and scatters. Negative indices count from the end."""

from __future__ import annotations

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, InvalidArgumentError
from opreg.graph import Node, Tensor, TensorLike
from opreg.ops.array.gather import gather_nd
from opreg.ops.onnx.common import (
    BOOL,
    INT64,
    along,
    arange,
    cast,
    choice,
    decomposes,
    dtype_of,
    is_integer,
    is_never_negative,
    is_proven,
    larger,
    move_axis,
    reshape,
    shape_of,
    slice_axis,
    widened,
)
from opreg.schema import dtype_name
from opreg.shapes import DimLike, is_provably_equal

_SEGMENT_OPS = {"mul": "Prod", "max": "Max", "min": "Min", "mean": "Sum"}


def wrapped(indices: Tensor, sizes: DimLike | list[DimLike]) -> Tensor:
    """Indices from the front, for one size or one per column. Those out of range fail, here or where they are used."""
    return indices if is_never_negative(indices) else raw.WrapIndices(indices, sizes)


@decomposes("Gather")
def gather(op: Node) -> Tensor:
    (data, indices), axis = op.inputs, op.attr("axis")
    size = data.shape[axis]
    positions: TensorLike
    if indices.ndim == 0 and indices.spec.is_constant:  # As in `x[:, -1]`. The op's rule demands that it fits.
        index = int(indices.spec.value)
        positions = indices if index >= 0 or is_proven(index + size < 0) else index + size
    else:
        positions = wrapped(indices, size)
    return raw.GatherV2(data, positions, axis)


@decomposes("GatherElements")
def gather_elements(op: Node) -> Tensor:
    data, indices = op.inputs
    axis = op.attr("axis") % data.ndim
    indices = wrapped(indices, data.shape[axis])
    for other, size in enumerate(indices.shape):
        if other != axis and not is_provably_equal(size, data.shape[other]):
            data = slice_axis(data, other, None, size)
    picked = raw.GatherV2(move_axis(data, axis, -1), move_axis(indices, axis, -1), -1, batch_dims=data.ndim - 1)
    return move_axis(picked, -1, axis)


def _tuples(data: Tensor, indices: Tensor, batch_dims: int = 0) -> Tensor:
    depth = int(indices.shape[-1])
    return wrapped(indices, list(data.shape[batch_dims : batch_dims + depth]))


@decomposes("GatherND")
def gather_nd_(op: Node) -> Tensor:
    (data, indices), batch_dims = op.inputs, op.attrs.get("batch_dims", 0)
    picked: Tensor = gather_nd(data, _tuples(data, indices, batch_dims), batch_dims)
    return picked


@decomposes("Scatter ScatterElements")
def scatter_elements(op: Node) -> Tensor:
    data, indices, updates = op.inputs
    axis, sizes = op.attr("axis") % data.ndim, shape_of(indices)
    columns = [
        cast(wrapped(indices, data.shape[axis]), INT64)
        if other == axis
        else raw.BroadcastTo(along(arange(0, size), other, data.ndim), sizes)
        for other, size in enumerate(indices.shape)
    ]
    return _scatter(op, data, raw.Pack(columns, axis=-1), updates)


@decomposes("ScatterND")
def scatter_nd(op: Node) -> Tensor:
    data, indices, updates = op.inputs
    return _scatter(op, data, _tuples(data, indices), updates)


def _scatter(op: Node, data: Tensor, tuples: Tensor, updates: Tensor) -> Tensor:
    reduction, dtype = choice(op, "reduction", "none", "add", *_SEGMENT_OPS), dtype_of(data)
    if reduction == "none":
        return raw.TensorScatterUpdate(data, tuples, updates)
    if dtype.hasobject or (dtype == BOOL and reduction == "mean"):
        raise DTypeError(f"the reduction {reduction!r} does not apply to {dtype_name(dtype)}")
    is_counted = dtype == BOOL or (reduction == "mean" and dtype.kind in "iu" and dtype.itemsize < 8)
    data, updates = (cast(x, INT64) if is_counted else widened(x) for x in (data, updates))
    if reduction == "add":
        return cast(raw.TensorScatterAdd(data, tuples, updates), dtype)
    return cast(_reduce_groups(data, tuples, updates, reduction), dtype)


def _reduce_groups(data: Tensor, tuples: Tensor, updates: Tensor, reduction: str) -> Tensor:
    """Each slice of `data` forms a group with the updates that go there."""
    depth = int(tuples.shape[-1])
    count, width = data.shape[:depth].num_elements(), data.shape[depth:].num_elements()
    own, writes = arange(0, count), tuples.shape[:-1].num_elements()
    targets = raw.GatherNd(reshape(own, list(data.shape[:depth])), tuples)
    groups = raw.ConcatV2([own, reshape(targets, [writes])], 0)
    rows = raw.ConcatV2([reshape(data, [count, width]), reshape(updates, [writes, width])], 0)
    result = getattr(raw, f"UnsortedSegment{_SEGMENT_OPS[reduction]}")(rows, groups, count)
    if reduction == "mean":
        members = cast(raw.UnsortedSegmentSum(raw.OnesLike(groups), groups, count), dtype_of(data))[:, None]
        result = result // members if is_integer(data) else result / members
    return reshape(result, shape_of(data))


@decomposes("TensorScatter")
def tensor_scatter(op: Node) -> Tensor:
    (cache, update, starts), axis = op.inputs, op.attr("axis")
    if axis % cache.ndim == 0:
        raise InvalidArgumentError("axis cannot be the batch axis")
    cache, update = move_axis(cache, axis, 1), move_axis(update, axis, 1)
    batch, length = update.shape[:2]
    positions = arange(0, length) if starts is None else raw.ExpandDims(starts, 1) + arange(0, length)
    if choice(op, "mode", "linear", "circular") == "circular":
        positions = raw.FloorMod(positions, larger(cache.shape[1], 1))
    columns = [raw.BroadcastTo(x, [batch, length]) for x in (raw.ExpandDims(arange(0, batch), 1), positions)]
    return move_axis(raw.TensorScatterUpdate(cache, raw.Pack(columns, axis=-1), update), 1, axis)
