"""`x[t]` and `x[:, t]` for a tensor `t`, which loops are full of, as gathers."""

from __future__ import annotations

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor, core_ops
from opreg.ops.array_tools import as_int64, constant_of, sizes_of
from opreg.registry import rewrite


def single_index(op: Node, x: Tensor) -> tuple[int, Tensor] | None:
    """The axis and the index, counted from the front, if a strided slice of `x` or its gradient takes only that."""
    begin, strides = op.inputs[1], op.inputs[3]
    steps, shrink, ellipsis = constant_of(strides), op.attr("shrink_axis_mask"), op.attr("ellipsis_mask")
    if x.ndim is None or begin.op.type != core_ops.PACK or op.attr("new_axis_mask"):
        return None
    if steps is None or set(steps) != {1} or shrink.bit_count() != 1 or shrink & ellipsis:
        return None
    place, whole = shrink.bit_length() - 1, op.attr("begin_mask") & op.attr("end_mask") | ellipsis
    if place >= len(steps) or not all(whole >> other & 1 for other in range(len(steps)) if other != place):
        return None
    axis = x.ndim - len(steps) + place if 0 < ellipsis < shrink else place
    index = begin.op.inputs[0][place]
    return (axis, raw.WrapIndices(as_int64(index), sizes_of(x)[axis])) if index.ndim == 0 else None


@rewrite("StridedSlice")
def index_by_gathering(op: Node) -> Tensor | None:
    """A slice is inferred again for each value of its bounds, and a gather only for each shape."""
    x, begin = op.inputs[:2]
    found = (
        single_index(op, x) if begin.spec.value is None or any(s.low < 0 for s in begin.spec.value_symbols) else None
    )
    return None if found is None else raw.GatherV2(x, found[1], found[0])
