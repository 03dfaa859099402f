"""Batching rules for the ops that take indices. An index that is out of range never reaches another example."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor, core_ops
from opreg.ops.array.slicing import masks_of
from opreg.ops.array_tools import as_int64, sizes_of
from opreg.ops.batching.array_rules import sizes
from opreg.ops.batching.batch import Batch, Outputs, Shared, Unbatchable, move_axis
from opreg.registry.binding import map_args
from opreg.registry.rules import batching


def _batch_dims(op: Batch, indices: Tensor) -> int:
    count: int = op.attr("batch_dims")
    return count if count >= 0 else count + op.rank(indices)


@batching("GatherV2")
def batch_gather(op: Batch) -> Tensor:
    params, indices, axis = op.inputs
    axis, batch_dims = op.constant(axis) % op.rank(params), _batch_dims(op, indices)
    if not batch_dims and not op.is_mapped(indices):
        return raw.GatherV2(params, indices, axis + 1)
    if not batch_dims and not op.is_mapped(params):
        return move_axis(raw.GatherV2(params, indices, axis), axis, 0)
    return raw.GatherV2(op.mapped(params), op.mapped(indices), axis + 1, batch_dims=batch_dims + 1)


@batching("GatherV2Gradient")
def batch_gather_gradient(op: Batch) -> Tensor:
    shape, indices, axis, grad = op.inputs
    axis, batch_dims = op.constant(axis), _batch_dims(op, indices)
    if batch_dims or op.is_mapped(indices):
        indices, batch_dims = op.mapped(indices), batch_dims + 1
    return raw.GatherV2Gradient(sizes(op, shape), indices, axis + (axis >= 0), op.mapped(grad), batch_dims=batch_dims)


@batching("Gather")
@batching("BatchGather")
def batch_gather_on_fixed_axis(op: Batch) -> Outputs:
    return op.by_parts(lambda node: raw.GatherV2(node.inputs[0], node.inputs[1], int(node.type == "BatchGather")))


@batching("BatchGatherGradient")
def batch_batch_gather_gradient(op: Batch) -> Outputs:
    return op.by_parts(lambda node: raw.GatherV2Gradient(sizes_of(node.inputs[0]), node.inputs[1], 1, node.inputs[2]))


def _numbers(op: Batch, rank: int) -> Tensor:
    """The number of each example, in a shape that broadcasts with examples of that rank."""
    return raw.Range(np.int64(0), op.size, np.int64(1))[(slice(None), *[None] * rank)]


def _tuples(op: Batch, indices: Tensor) -> Tensor:
    """Each tuple of indices, led by the number of its example."""
    tuples = as_int64(op.mapped(indices))
    column = raw.ConcatV2([sizes_of(tuples)[:-1], [1]], 0)
    return raw.ConcatV2([raw.BroadcastTo(_numbers(op, op.rank(indices)), column), tuples], -1)


@batching("GatherNd")
def batch_gather_nd(op: Batch) -> Outputs:
    params, indices = op.inputs
    outputs: Outputs = op.call(params, _tuples(op, indices) if op.is_mapped(params) else indices)
    return outputs


@batching("ScatterNd")
def batch_scatter_nd(op: Batch) -> Outputs:
    indices, updates, shape = op.inputs
    outputs: Outputs = op.call(_tuples(op, indices), op.mapped(updates), sizes(op, shape))
    return outputs


@batching("TensorScatterAdd")
@batching("TensorScatterSub")
@batching("TensorScatterUpdate")
def batch_tensor_scatter(op: Batch) -> Outputs:
    tensor, indices, updates = op.inputs
    outputs: Outputs = op.call(op.mapped(tensor), _tuples(op, indices), op.mapped(updates))
    return outputs


def _batch_last(position: int = 0) -> Callable[[Batch], Outputs]:
    """For an op that treats the trailing axes of one input as a whole: the batch becomes one more of them."""

    def last(op: Batch, x: Tensor) -> Tensor:
        return move_axis(op.mapped(x), 0, -1)

    def rule(op: Batch) -> Outputs:
        shared = map_args(op.shared, [*op.inputs[:position], *op.inputs[position + 1 :]])
        (moved,) = map_args(lambda x: last(op, x), [op.inputs[position]])
        outputs = op.call(*shared[:position], moved, *shared[position:])
        if op.type == "RaggedGather":
            return list(map(Shared, outputs[0])), move_axis(outputs[1], -1, 0)
        return map_args(lambda x: move_axis(x, -1, 0), [outputs])

    return rule


for _op in (
    *(f"Segment{kind}" for kind in ("Sum", "Prod", "Max", "Min", "Mean")),
    *(f"SparseSegment{kind}{suffix}" for kind in ("Sum", "Mean") for suffix in ("", "WithNumSegments")),
    *("RaggedReduce", "RaggedCumsum", "GatherReduce", "TensorToRagged", "CheckCount", "DynamicPartition"),
):
    batching(_op)(_batch_last())
for _op in ("RaggedGather", "DynamicStitch"):
    batching(_op)(_batch_last(1))


@batching("UnsortedSegmentSum")
@batching("UnsortedSegmentProd")
@batching("UnsortedSegmentMax")
@batching("UnsortedSegmentMin")
def batch_unsorted_segments(op: Batch) -> Outputs:
    values, ids, count = op.inputs
    if not op.is_mapped(ids):
        return _batch_last()(op)
    count, wide = as_int64(op.shared(count)), as_int64(ids)
    wide = raw.Guard(wide, wide < count, message="segment_ids must be below num_segments")
    own = raw.SelectV2(wide < 0, wide, wide + _numbers(op, op.rank(ids)) * count)
    totals = op.call(op.mapped(values), own, count * op.size)
    return raw.Reshape(totals, raw.ConcatV2([raw.Pack([op.size, count]), sizes_of(totals)[1:]], 0))


@batching("Slice")
def batch_slice(op: Batch) -> Outputs:
    x, begin, size = op.inputs
    if not op.is_mapped(begin):
        return raw.Slice(x, raw.Pad(begin, [[1, 0]]), raw.PadV2(op.shared(size), [[1, 0]], -1))
    lengths = op.constant(size)
    if min(lengths, default=0) < 1:
        return None

    def by_gathering(node: Node) -> Tensor:
        window: Tensor = node.inputs[0]
        for axis, length in enumerate(lengths):
            window = raw.GatherV2(window, as_int64(node.inputs[1])[axis] + np.arange(length), axis)
        return window

    return op.by_parts(by_gathering)


@batching("StridedSlice")
@batching("StridedSliceGrad")
def batch_strided_slice(op: Batch) -> Outputs:
    first, *key = op.inputs[:4]
    if op.is_mapped(key):
        return _MappedIndices(op).batch()
    # The key gains a leading `:`.
    masks: dict[str, Any] = {name: bits << 1 for name, bits in masks_of(op.example).items()}
    masks["begin_mask"] |= 1
    masks["end_mask"] |= 1
    begin, end, strides = (raw.ConcatV2([[lead], as_int64(x)], 0) for lead, x in zip((0, 0, 1), key, strict=True))
    if op.type == "StridedSlice":
        return raw.StridedSlice(first, begin, end, strides, **masks)
    return raw.StridedSliceGrad(sizes(op, first), begin, end, strides, op.inputs[4], **masks)


class _MappedIndices:
    """A key such as `[i, 2:, j]` whose single indices differ by example: slicing with `:` for them, and gathers."""

    def __init__(self, op: Batch) -> None:
        self._op, self._masks = op, masks_of(op.example)
        sliced, begin, end, strides = op.example.inputs[:4]
        rank = sliced.ndim if op.type == "StridedSlice" else op.example.outputs[0].ndim
        if rank is None or begin.op.type != core_ops.PACK or set(op.constant(op.inputs[3])) != {1}:
            raise Unbatchable
        self._strides, starts, is_mapped = strides, begin.op.inputs[0], op.examples.is_mapped
        self._picks: list[tuple[int, Tensor]] = []  # Each with its axis among those that the slicing leaves.
        self._bounds: list[list[Tensor | int]] = [[], []]
        spanned = rank - sum(not self._has("new_axis", i) and not self._has("ellipsis", i) for i in range(len(starts)))
        axis = 0
        for entry, start in enumerate(starts):
            is_single = self._has("shrink_axis", entry) and not self._has("new_axis", entry)
            is_single = is_single and not self._has("ellipsis", entry)
            stop = 0 if is_single else self._item(end, entry)
            if is_single and is_mapped(start):
                self._picks.append((axis, start))
                self._take_whole(entry)
                start, is_single = 0, False
            elif is_mapped(start):
                raise Unbatchable
            self._bounds[0].append(start)
            self._bounds[1].append(stop)
            axis += spanned if self._has("ellipsis", entry) else not is_single

    def _has(self, mask: str, entry: int) -> bool:
        return bool(self._masks[f"{mask}_mask"] >> entry & 1)

    def _take_whole(self, entry: int) -> None:
        self._masks["shrink_axis_mask"] &= ~(1 << entry)
        self._masks["begin_mask"] |= 1 << entry
        self._masks["end_mask"] |= 1 << entry

    def _item(self, vector: Tensor, entry: int) -> Tensor:
        if vector.op.type != core_ops.PACK or self._op.examples.is_mapped(vector.op.inputs[0][entry]):
            raise Unbatchable
        item: Tensor = vector.op.inputs[0][entry]
        return item

    def batch(self) -> Outputs:
        return self._op.by_parts(self._slice if self._op.type == "StridedSlice" else self._scatter)

    def _key(self) -> tuple[Tensor, Tensor, Tensor]:
        begin, end = (raw.Pack(list(map(as_int64, items))) for items in self._bounds)
        return begin, end, as_int64(self._strides)

    def _gathers(self, x: Tensor) -> list[tuple[Tensor, Tensor, int]]:
        """The operands of each gather in turn, from the last axis to the first."""
        steps: list[tuple[Tensor, Tensor, int]] = []
        for axis, index in reversed(self._picks):
            x = raw.GatherV2(*steps[-1]) if steps else raw.StridedSlice(x, *self._key(), **self._masks)
            steps.append((x, raw.WrapIndices(as_int64(index), sizes_of(x)[axis]), axis))
        if not steps:
            raise Unbatchable
        return steps

    def _slice(self, node: Node) -> Tensor:
        return raw.GatherV2(*self._gathers(node.inputs[0])[-1])

    def _scatter(self, node: Node) -> Tensor:
        shape, grad = as_int64(node.inputs[0]), node.inputs[4]
        for source, index, axis in reversed(self._gathers(raw.Fill(shape, False))):
            grad = raw.GatherV2Gradient(sizes_of(source), index, axis, grad)
        return raw.StridedSliceGrad(shape, *self._key(), grad, **self._masks)
