"""Ops that move elements. Most only change a view, and so cost nothing; the others are stores of earlier stages."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from opreg.graph import Node, Tensor
from opreg.kernels.native.fusion.elementwise import compute
from opreg.kernels.native.fusion.rules import fuses, numbers_in, require_filled, require_floats, sizes_in
from opreg.kernels.native.fusion.schedule import (
    FLOAT,
    Gathered,
    Place,
    Schedule,
    Unfusable,
    constant_view,
    dims_of,
)
from opreg.kernels.native.fusion.stages import Lookup, Value
from opreg.kernels.native.fusion.views import Access, View, count_of, is_one, is_zero, same_dims
from opreg.shapes import DimLike, dim_max, dim_min
from opreg.shapes.slice_keys import read_key

_MOST_PARTS = 64
_LONGEST_STEP = 1 << 14  # A step may pass the end of its axis, and the engine's strides have a limit.
_LARGEST_COPIED_TABLE = 1 << 12


def _result_dims(node: Node) -> tuple[DimLike, ...]:
    return dims_of(node.flat_outputs[0])


def _reshaped(schedule: Schedule, x: Tensor, dims: tuple[DimLike, ...]) -> View:
    view = schedule.view(x).reshaped(dims)
    if view is None:
        require_floats(x)
        view = View.whole(schedule.copy(x).buffer).reshaped(dims)
    if view is None:
        raise Unfusable("only a run will tell that its sizes agree")
    return view


@fuses("Reshape ExpandDims Squeeze")
def reshape(schedule: Schedule, node: Node) -> Place:
    x, dims = node.flat_inputs[0], _result_dims(node)
    place = schedule.place(x)
    if isinstance(place, View) or not same_dims([count_of(dims)], [count_of(dims_of(x))]):
        return _reshaped(schedule, x, dims)
    if isinstance(place, Gathered) and not (same_dims(dims[-1:], dims_of(x)[-1:]) and place.keeps_rows_in(dims)):
        return _reshaped(schedule, x, dims)
    return place


@fuses("Transpose")
def transpose(schedule: Schedule, node: Node) -> Place:
    x, order = node.inputs[0], [axis % node.inputs[0].ndim for axis in numbers_in(schedule, node.inputs[1])]
    place = schedule.place(x)
    if isinstance(place, Value) and x.use_count == 1 and order[-1:] == [len(order) - 1]:
        # Stored in the new order, so that a reshape after it needs no copy.
        target = View.fresh(x.dtype, _result_dims(node))
        if schedule.store(place, target.transposed(np.argsort(order).tolist())):
            return target
    return schedule.view(x).transposed(order)


def _stretched(view: View | None, node: Node) -> View:
    stretched = view and view.broadcast(_result_dims(node))
    if stretched is None:
        raise Unfusable("only a run will tell how it broadcasts")
    return stretched


@fuses("BroadcastTo")
def broadcast_to(schedule: Schedule, node: Node) -> Place:
    x = node.inputs[0]
    if isinstance(place := schedule.place(x), Value) and place.is_per_row and x.dtype == FLOAT:
        return compute(schedule, node, [x], lambda value: value)
    return _stretched(schedule.view(x), node)


@fuses("SumGrad")
def sum_grad(schedule: Schedule, node: Node) -> Place:
    grad, dims = node.inputs[0], _result_dims(node)
    axes = {axis % len(dims) for axis in numbers_in(schedule, node.inputs[2])}
    kept = tuple([1 if axis in axes else dim for axis, dim in enumerate(dims)])
    if same_dims(dims_of(grad), kept):
        return broadcast_to(schedule, node)
    return _stretched(schedule.view(grad).reshaped(kept), node)


@fuses("ZerosLike OnesLike")
def filled_like(schedule: Schedule, node: Node) -> Place:
    require_floats(*node.flat_outputs)
    return _stretched(constant_view(np.array(node.type == "OnesLike", FLOAT)), node)


@fuses("Fill")
def fill(schedule: Schedule, node: Node) -> Place:
    require_floats(*node.flat_outputs)
    return _stretched(schedule.view(node.inputs[1]), node)


@fuses("Slice")
def slice_(schedule: Schedule, node: Node) -> Place:
    starts, view = sizes_in(schedule, node.inputs[1]), schedule.view(node.inputs[0])
    for axis, (start, length) in enumerate(zip(starts, _result_dims(node), strict=True)):
        view = view.sliced(axis, start, length)
    return view


def _position(schedule: Schedule, index: DimLike, size: DimLike) -> DimLike:
    if schedule.graph.holds(index >= 0):
        return index
    if schedule.graph.holds(index < 0):
        return index + size
    raise Unfusable("only a run will tell where it starts")


@fuses("StridedSlice")
def strided_slice(schedule: Schedule, node: Node) -> Place:
    x, begin, _, strides = node.inputs
    starts, steps, lengths = sizes_in(schedule, begin), numbers_in(schedule, strides), _result_dims(node)
    if any(abs(step) > _LONGEST_STEP for step in steps):
        raise Unfusable(f"it steps by more than {_LONGEST_STEP}")
    view, axis = schedule.view(x), 0
    for entry, start, step in zip(read_key(node.attr, len(steps), x.ndim), starts, steps, strict=True):
        if entry.kind == "ellipsis":
            axis += entry.next_axis - entry.axis
        elif entry.kind == "new_axis":
            view = view.with_axes([*view.axes[:axis], (1, 0), *view.axes[axis:]])
            axis += 1
        elif entry.kind == "shrink_axis":
            view = view.sliced(axis, _position(schedule, start, view.dims[axis]), 1)
            view = view.with_axes([*view.axes[:axis], *view.axes[axis + 1 :]])
        else:
            last = view.dims[axis] - 1
            first = _position(schedule, start, last + 1) if entry.has_begin else 0 if step > 0 else last
            # A slice that starts outside its axis on the other side is empty.
            first = dim_max(first, 0) if step > 0 else dim_min(first, last)
            view = view.sliced(axis, first, lengths[axis], 1 if is_one(lengths[axis]) else step)
            axis += 1
    return view


@fuses("ReverseV2")
def reverse(schedule: Schedule, node: Node) -> Place:
    axes, view = numbers_in(schedule, node.inputs[1]), schedule.view(node.inputs[0])
    for axis in axes:
        view = view.sliced(axis, view.dims[axis] - 1, view.dims[axis], -1)
    return view


@fuses("Split SplitV")
def split(schedule: Schedule, node: Node) -> Sequence[Place]:
    x, axis_input = (node.inputs[1], node.inputs[0]) if node.type == "Split" else (node.inputs[0], node.inputs[2])
    (axis,), view = numbers_in(schedule, axis_input), schedule.view(x)
    parts: list[View] = []
    start: DimLike = 0
    for output in node.flat_outputs:
        parts.append(view.sliced(axis, start, dims_of(output)[axis]))
        start += dims_of(output)[axis]
    return parts


@fuses("Unpack")
def unpack(schedule: Schedule, node: Node) -> Sequence[Place]:
    view = schedule.view(node.inputs[0])
    axis = node.attr("axis") % len(view.dims)
    others = [*view.axes[:axis], *view.axes[axis + 1 :]]
    return [view.sliced(axis, i, 1).with_axes(others) for i in range(len(node.flat_outputs))]


def _check_parts(parts: Sequence[Tensor]) -> None:
    require_floats(*parts)
    if len(parts) > _MOST_PARTS:
        raise Unfusable(f"it joins more than {_MOST_PARTS} tensors")


def _write_parts(schedule: Schedule, target: View, parts: Sequence[tuple[Tensor, View]]) -> View:
    if not all(same_dims(dims_of(tensor), view.dims) for tensor, view in parts):
        raise Unfusable("only a run will tell that its inputs fit together")
    for tensor, view in parts:
        if not any(map(is_zero, view.dims)):
            schedule.write(tensor, view, in_this_tape=True)
    schedule.ready_at(target.buffer)
    return target


@fuses("ConcatV2")
def concat(schedule: Schedule, node: Node) -> Place:
    tensors, (axis,) = node.inputs[0], numbers_in(schedule, node.inputs[1])
    _check_parts(tensors)
    target, parts = View.fresh(FLOAT, _result_dims(node)), []
    start: DimLike = 0
    for tensor in tensors:
        parts.append((tensor, target.sliced(axis, start, dims_of(tensor)[axis])))
        start += dims_of(tensor)[axis]
    return _write_parts(schedule, target, parts)


@fuses("Pack")
def pack(schedule: Schedule, node: Node) -> Place:
    _check_parts(node.flat_inputs)
    target = View.fresh(FLOAT, _result_dims(node))
    axis = node.attr("axis") % len(target.dims)
    others = [*target.axes[:axis], *target.axes[axis + 1 :]]
    parts = [(tensor, target.sliced(axis, i, 1).with_axes(others)) for i, tensor in enumerate(node.flat_inputs)]
    return _write_parts(schedule, target, parts)


def padded(schedule: Schedule, node: Node, x: Tensor, pads: Sequence[tuple[DimLike, DimLike]], value: float) -> View:
    """A dense copy of `x` with a border. The stage that computes `x` writes it there, so mostly nothing is copied."""
    sizes = dims_of(x)
    inside = target = View.fresh(
        FLOAT, tuple([before + size + after for size, (before, after) in zip(sizes, pads, strict=True)])
    )
    borders = []
    for axis, (size, (before, after)) in enumerate(zip(sizes, pads, strict=True)):
        borders += [inside.sliced(axis, 0, before), inside.sliced(axis, before + size, after)]
        inside = inside.sliced(axis, before, size)
    schedule.write(x, inside, in_this_tape=True)
    for border in borders:
        if not any(map(is_zero, border.dims)):
            schedule.fill(border, value).nodes.append(node)
    schedule.ready_at(target.buffer)
    return target


@fuses("Pad PadV2")
def pad(schedule: Schedule, node: Node) -> Place:
    x, amounts = node.inputs[0], sizes_in(schedule, node.inputs[1])
    require_floats(x)
    value = node.inputs[2].spec.value if node.type == "PadV2" else np.zeros(())
    if value is None or value.dtype == object:
        raise Unfusable("only a run will tell what it pads with")
    pads = list(zip(amounts[::2], amounts[1::2], strict=True))
    if not same_dims(
        [before + size + after for size, (before, after) in zip(dims_of(x), pads, strict=True)], _result_dims(node)
    ):
        raise Unfusable("only a run will tell its shape")
    return padded(schedule, node, x, pads, float(value))


def rows_of_indices(schedule: Schedule, ids: Tensor) -> View:
    if ids.dtype not in (np.int32, np.int64):
        raise Unfusable("its indices are neither int32 nor int64")
    require_filled(schedule, *dims_of(ids))
    return schedule.view(ids)


@fuses("Gather GatherV2")
def gather(schedule: Schedule, node: Node) -> Place:
    params, indices = node.inputs[:2]
    require_floats(params)
    axis = numbers_in(schedule, node.inputs[2])[0] % params.ndim if node.type == "GatherV2" else 0
    index = int(indices.spec.value) if indices.ndim == 0 and indices.spec.is_constant else -1
    if index >= 0 and schedule.graph.holds(dims_of(params)[axis] > index):
        view = schedule.view(params).sliced(axis, index, 1)
        return view.with_axes([*view.axes[:axis], *view.axes[axis + 1 :]])
    if axis or node.attrs.get("batch_dims"):
        raise Unfusable("it does not gather rows")
    if not same_dims(dims_of(node.flat_outputs[0]), (*dims_of(indices), *dims_of(params)[1:])):
        raise Unfusable("its result has sizes of another form than its operands")
    require_filled(schedule, *dims_of(params))
    ids, view = rows_of_indices(schedule, indices), schedule.view(params)
    if view.buffer.tensor is not None:
        # A tape would copy a strided table whole, which must cost no more than the gather does.
        rows, picked = (schedule.graph.estimate(count) for count in (view.dims[0], count_of(ids.dims)))
        size = schedule.graph.estimate(count_of(view.buffer.dims))
        if rows is None or picked is None or size is None or (rows > picked and size > _LARGEST_COPIED_TABLE):
            raise Unfusable("it picks few rows of a large table")
    table: Access | None = view.as_rows(1)
    if table is None:
        raise Unfusable("the rows of its table are not dense")
    schedule.unchecked[node] = node.flat_outputs[0]
    return Gathered(table, ids, count_of(view.dims[1:]), Lookup(node, "indices", ids.dims))
