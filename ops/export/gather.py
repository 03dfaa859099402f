"""Gathers, scatters and selections. With several axes in play, each works on rows at flat positions."""

from __future__ import annotations

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.export.calling import form, formula, onnx
from opreg.ops.export.common import (
    Int,
    arange,
    as_rows,
    concat,
    constant_axis,
    cut,
    expand_dims,
    filled,
    fixed_size,
    flat,
    overwrite,
    product,
    rank,
    reshaped,
    scatter,
    shape,
    size,
    take,
    true_positions,
    vector,
    where,
    with_trailing_axes,
    zeros,
)
from opreg.ops.onnx.common import BOOL, zero_of
from opreg.transforms import known_value

formula("Gather", take)
formula("BatchGather", lambda x, indices: take(x, indices, 1))
formula("BatchGatherGradient", lambda x, indices, grad: raw.GatherV2Gradient(shape(x), indices, 1, grad))
formula("SelectV2", where)
formula("Select", lambda condition, t, e: where(with_trailing_axes(condition, t), t, e))


def _in_range(indices: Tensor, length: Int) -> Tensor:
    """Once it is part of a flat position, an index past its axis would read the next row. This gather refuses it."""
    return take(arange(length), indices)


def _batch_dims(op: Node, indices: Tensor) -> int:
    batch_dims: int = op.attr("batch_dims")
    return batch_dims + rank(indices) if batch_dims < 0 else batch_dims


def _batched_positions(params: Tensor, indices: Tensor, axis: int, batch_dims: int) -> Tensor:
    """The rows that GatherV2 reads, once the axes up to `axis` are one."""
    outer, length = shape(params, 0, axis), size(params, axis)
    starts = reshaped(arange(product(outer)) * length, outer, [1] * (rank(indices) - batch_dims))
    return starts + expand_dims(_in_range(indices, length), *range(batch_dims, axis))


@form("GatherV2")
def gather(op: Node) -> Tensor:
    params, indices, axis = op.inputs
    if not (batch_dims := _batch_dims(op, indices)):
        return take(params, indices, int(known_value(axis).item()))
    axis = constant_axis(axis, rank(params))
    return take(as_rows(params, axis + 1), _batched_positions(params, indices, axis, batch_dims))


@form("GatherV2Gradient")
def gather_gradient(op: Node) -> Tensor:
    sizes, indices, axis, grad = op.inputs
    base = zeros(grad, sizes)
    axis = constant_axis(axis, rank(base))
    positions = _batched_positions(base, indices, axis, _batch_dims(op, indices)) if axis else indices
    return reshaped(scatter(as_rows(base, axis + 1), flat(positions), as_rows(grad, rank(positions))), sizes)


def _rows_and_positions(x: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
    """`x` with the axes that the tuples in `indices` run over as one, and the row that each tuple names."""
    depth = fixed_size(indices, -1)
    positions = filled(0, shape(indices, 0, -1))
    for axis in range(depth):
        positions = positions * size(x, axis) + _in_range(take(indices, axis, -1), size(x, axis))
    return as_rows(x, depth), positions


formula("GatherNd", lambda params, indices: take(*_rows_and_positions(params, indices)))
formula("ScatterNd", lambda indices, updates, sizes: raw.TensorScatterAdd(zeros(updates, sizes), indices, updates))
formula("TensorScatterSub", lambda x, indices, updates: raw.TensorScatterAdd(x, indices, 0 - updates))


@form("TensorScatterAdd TensorScatterUpdate")
def tensor_scatter(op: Node) -> Tensor:
    x, indices, updates = op.inputs
    rows, positions = _rows_and_positions(x, indices)
    write = scatter if op.type == "TensorScatterAdd" else overwrite
    return reshaped(write(rows, flat(positions), as_rows(updates, rank(positions))), shape(x))


@form("DynamicPartition")
def dynamic_partition(op: Node) -> list[Tensor]:
    data, partitions = op.inputs
    rows, labels = as_rows(data, rank(partitions)), flat(partitions)
    return [take(rows, true_positions(raw.Equal(labels, label))) for label in range(op.attr("num_partitions"))]


@form("DynamicStitch")
def dynamic_stitch(op: Node) -> Tensor:
    indices, data = op.inputs
    ids, rows = vector(*indices), concat(*(as_rows(x, rank(own)) for own, x in zip(indices, data, strict=True)))
    return overwrite(zeros(rows, raw.Max(vector(-1, ids), 0) + 1, shape(rows, 1)), ids, rows)


@form("Where")
def positions_of_nonzeros(op: Node) -> Tensor:
    (x,) = op.inputs
    mask = x if x.dtype == BOOL else raw.NotEqual(x, zero_of(x))
    # With an axis in front, a scalar is no special case.
    return raw.Transpose(cut(onnx("NonZero", expand_dims(mask, 0)), 1), [1, 0])
