"""Batching over the rows of a ragged tensor, for the ops that can work on all its values at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Tensor
from opreg.ops.array_tools import sizes_of
from opreg.ops.batching.batch import Batch, Unbatchable
from opreg.ops.ragged.sizes import size_of, with_size
from opreg.registry.binding import flatten_args, map_args
from opreg.registry.ops import is_shadowed
from opreg.shapes.dim import is_same

_REDUCTIONS = ("Sum", "Prod", "Mean", "Max", "Min")


class Rows:
    """How the values of packed tensors are divided between the examples."""

    def __init__(self, lengths: Tensor, values: Tensor) -> None:
        self.lengths, self._values = lengths, values

    @cached_property
    def splits(self) -> Tensor:
        return raw.RowLengthsToSplits(self.lengths)

    @cached_property
    def _owners(self) -> Tensor:
        return with_size(raw.RowSplitsToSegmentIds(self.splits), size_of(self._values))

    def spread(self, stacked: Tensor) -> Tensor:
        """For each value, the entry of its example."""
        return raw.GatherV2(stacked, self._owners, 0)

    def reduce(self, values: Tensor, reduction: str) -> Tensor:
        return raw.RaggedReduce(values, self.splits, reduction=reduction.lower())


def _axes(op: Batch, position: int = 1) -> list[int]:
    return sorted({int(axis) % op.rank(op.inputs[0]) for axis in np.ravel(op.constant(op.inputs[position]))})


def _has_inner_axis(op: Batch) -> bool:
    return op.rank(op.inputs[0]) > 1


# Ops that treat each slice of their first input alone, if their result has as many and this holds too.
_SLICE_BY_SLICE: dict[str, Callable[[Batch], bool]] = {
    **dict.fromkeys((*_REDUCTIONS, "All", "Any", "ArgMax", "ArgMin", "ExpandDims", "Squeeze"), lambda op: True),
    **dict.fromkeys(("Transpose", "Reshape", "OneHot", "BiasAdd", "Pack", "ConcatV2"), lambda op: True),
    **dict.fromkeys(("Softmax", "LogSoftmax", "Sort", "ArgSort"), _has_inner_axis),
    **dict.fromkeys(("Cumsum", "Cumprod", "ReverseV2"), lambda op: 0 not in _axes(op)),
    "WrapIndices": lambda op: op.rank(op.inputs[0]) > op.rank(op.inputs[1]),
    "MatMul": lambda op: not op.attr("transpose_a"),
    "BatchMatMulV2": lambda op: op.rank(op.inputs[1]) == 2 and not op.attr("adj_x"),
    "StridedSlice": lambda op: set(op.constant(op.inputs[3])) <= {1},
}


def batch_packed(op: Batch, rows: Rows, is_packed: Sequence[bool], gives_packed: bool) -> Tensor:
    """The op's one output: packed if it `gives_packed`, and otherwise mapped. `is_packed` is by flat input."""
    inputs = flatten_args(op.inputs)
    if gives_packed and op.example.op_def.elementwise:
        return _elementwise(op, rows, [x for x, flag in zip(inputs, is_packed, strict=True) if flag])
    if op.is_mapped(inputs) or is_shadowed(op.type):
        raise Unbatchable
    count = len(flatten_args(op.inputs[:1]))
    is_first_alone = all(is_packed[:count]) and not any(is_packed[count:])
    if op.type in ("Gather", "GatherV2"):
        is_served = gives_packed and sum(is_packed) == 1 and (op.type == "Gather" or not op.attr("batch_dims"))
    else:
        is_served = gives_packed and is_first_alone and op.type in _SLICE_BY_SLICE and _SLICE_BY_SLICE[op.type](op)
    if is_served:
        result: Tensor = op.call(*op.inputs)
        return result
    if not is_first_alone or op.type not in _ALONG_ROWS:
        raise Unbatchable
    return _ALONG_ROWS[op.type](op, rows)


def _elementwise(op: Batch, rows: Rows, packed: Sequence[Tensor]) -> Tensor:
    rank = len(op.example.flat_outputs[0].shape)

    def operand(x: Tensor) -> Tensor:
        if any(x is other for other in packed):
            if x.ndim != rank:
                raise Unbatchable
            return x
        if op.rank(x) == rank and not is_same(x.shape[int(op.is_mapped(x))], 1):
            raise Unbatchable
        return rows.spread(raw.Squeeze(op.aligned(x, rank), squeeze_dims=[1])) if op.is_mapped(x) else x

    if op.type in ("Equal", "NotEqual") and not op.attr("incompatible_shape_error"):
        raise Unbatchable
    result: Tensor = op.call(*map_args(operand, op.inputs))
    return result


def _reduce(op: Batch, rows: Rows) -> Tensor:
    x, axes = op.inputs[0], _axes(op)
    is_extremum = op.type in ("Max", "Min")  # In two steps, its ties would share a gradient in another way.
    is_exact = x.dtype in (np.float32, np.float64) or (x.dtype in (np.int32, np.int64) and op.type != "Mean")
    if not is_exact or 0 not in axes or (is_extremum and len(axes) > 1):
        raise Unbatchable
    result = rows.reduce(op.call(x, axes[1:]) if axes[1:] else x, op.type)
    if is_extremum:
        is_empty = raw.Equal(rows.lengths, 0)[(slice(None), *[None] * (op.rank(x) - 1))]
        result = raw.SelectV2(is_empty, op.call(np.zeros(0, x.dtype), 0, keep_dims=False), result)
    return raw.ExpandDims(result, 1) if op.attr("keep_dims") else result


def _softmax(op: Batch, rows: Rows) -> Tensor:
    (x,) = op.inputs
    if x.dtype not in (np.float32, np.float64):
        raise Unbatchable
    shifted = x - rows.spread(rows.reduce(raw.StopGradient(x), "Max"))
    totals = rows.spread(rows.reduce(raw.Exp(shifted), "Sum"))
    return raw.Exp(shifted) / totals if op.type == "Softmax" else shifted - raw.Log(totals)


def _cumsum(op: Batch, rows: Rows) -> Tensor:
    return raw.RaggedCumsum(op.inputs[0], rows.splits, exclusive=op.attr("exclusive"), reverse=op.attr("reverse"))


def _shape(op: Batch, rows: Rows) -> Tensor:
    inner = sizes_of(op.inputs[0])[1:]
    stacked = raw.BroadcastTo(inner, raw.ConcatV2([sizes_of(rows.lengths), sizes_of(inner)], 0))
    sizes = raw.ConcatV2([rows.lengths[:, None], stacked], 1)
    return raw.Cast(sizes if op.type == "Shape" else raw.Prod(sizes, 1), DstT=op.attr("out_type"))


_ALONG_ROWS: dict[str, Callable[[Batch, Rows], Tensor]] = {
    **dict.fromkeys(_REDUCTIONS, _reduce),
    **dict.fromkeys(("Softmax", "LogSoftmax"), _softmax),
    **dict.fromkeys(("Shape", "Size"), _shape),
    "Cumsum": _cumsum,
}
