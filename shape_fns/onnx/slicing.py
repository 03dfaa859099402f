"""Ops that cut, join and pad."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from opreg.formats.onnx.schemas import NUM_OUTPUTS
from opreg.schema.arrays import Array
from opreg.shape_fns.onnx.common import (
    as_size,
    data_size,
    expect_single,
    integers,
    measured,
    numbers,
    optional,
    rule,
    vague,
)
from opreg.shape_fns.rules.array import (
    concatenated,
    distinct_axes,
    slice_length,
    split_by_sizes,
    split_evenly,
    with_dim,
)
from opreg.shape_fns.values.tensors import is_data, is_plain, moved, sizes_of
from opreg.shapes import DimLike, InferenceContext, Shape, TensorSpec, all_of, any_of, dim_max, dim_min, equal
from opreg.shapes.dim import is_same

_FIRST_UNEVEN_SPLIT = 18


def _sliced(c: InferenceContext, size: DimLike, start: DimLike, end: DimLike, step: DimLike) -> DimLike:
    if is_data(start) or is_data(end) or is_data(step):
        return measured(c, (size, start, end, step), size)
    if c.prove(step < 0) and not is_same(start, -1) and not c.prove(start >= -size):
        start = dim_max(start, -dim_max(size, 1))  # Unlike NumPy's, a backward slice never starts before the axis.
    return c.simplify(slice_length(c, size, start, end, step, assume=True))


@rule("Slice")
def slice_shape(c: InferenceContext) -> TensorSpec:
    shape: Shape = c.input("data")
    arguments = {name: integers(c, name) for name in ("starts", "ends", "axes", "steps")}
    counts = {len(elements) for _, elements in arguments.values() if elements is not None}
    c.require(len(counts) <= 1, "starts, ends, axes and steps must have one length")
    starts, ends, axes, steps = (elements for _, elements in arguments.values())
    if not arguments["axes"][0] and counts:
        axes = list(range(min(counts)))
    if shape.dims is None or (fixed := numbers(axes)) is None:
        return TensorSpec.of(shape.map(lambda dim: data_size(c, dim)), None)
    if not arguments["steps"][0]:
        steps = [1] * len(fixed)
    dims = list(shape.dims)
    cuts: dict[int, list[int]] = {}
    for i, axis in enumerate(distinct_axes(c, fixed, len(dims))):
        if starts is None or ends is None or steps is None:
            dims[axis] = data_size(c, dims[axis])
        else:
            dims[axis] = _sliced(c, dims[axis], starts[i], ends[i], steps[i])
            if bounds := numbers([starts[i], ends[i], steps[i]]):
                cuts[axis] = bounds

    def cut(x: Array) -> Array:
        for axis, (start, end, step) in cuts.items():
            size = x.shape[axis]
            x = np.take(x, np.arange(size)[max(start, -size) : end : step], axis)
        return x

    result = Shape.of(tuple(dims))
    return TensorSpec.of(result, None, moved(c, result, cut, c.specs[0]) if len(cuts) == len(fixed) else None)


def joined(c: InferenceContext, shapes: Sequence[Shape], axis: int) -> Shape:
    """`concatenated`, but ONNX Runtime overlooks an empty input whose other sizes do not fit."""
    full = [shape for shape in shapes if not any(is_same(dim, 0) for dim in shape.dims or ())]
    if 0 < len(full) < len(shapes) and full[0].dims:
        shapes = list(_fitted(c, shapes, full, c.axis(axis, len(full[0]))))
    result = concatenated(c, shapes, axis)
    return result if result.dims is None else with_dim(result, axis % len(result), c.simplify(result[axis]))


def _fitted(c: InferenceContext, shapes: Sequence[Shape], full: Sequence[Shape], axis: int) -> Iterator[Shape]:
    """The shapes, with the sizes of the first `full` one for those of each empty one that need not fit."""
    first = full[0]
    for shape in shapes:
        # ONNX Runtime leaves rows unwritten for an input that is empty along another axis, so no run here follows it.
        is_overlooked = shape.rank == first.rank and shape not in full and (c.is_check or is_same(shape[axis], 0))
        if not is_overlooked:
            yield shape
            continue
        fitted = with_dim(first, axis, shape[axis])
        fits = all_of(*map(equal, shape, fitted))
        if c.facts.reduce(fits, nonempty=True) is False:
            c.warn(f"the spec forbids joining {first} and {shape}, though the latter is empty")
        if shape is shapes[0] and c.is_check:
            c.assume(any_of(fits, all_of(*(dim > 0 for dim in first))), "Concat overlooks an empty input")
        yield fitted


@rule("Concat")
def concat_shape(c: InferenceContext) -> TensorSpec:
    axis = c.attr("axis")
    shape = joined(c, c.input(0), axis)

    def join(*parts: Array) -> Array:
        filled = [part for part in parts if part.size]  # An empty one need not fit.
        return np.concatenate(filled, axis) if filled else np.empty(sizes_of(shape), parts[0].dtype)

    return TensorSpec.of(shape, None, moved(c, shape, join, *c.specs[0]))


@rule("Split")
def split_shape(c: InferenceContext) -> list[TensorSpec]:
    shapes, axis = _split_shapes(c), c.attr("axis")
    parts, start = [], 0
    for shape in shapes:
        size = shape[axis]
        if not isinstance(size, int):
            return [TensorSpec.of(shape, None) for shape in shapes]
        take = functools.partial(_take_run, start, size, axis)
        parts.append(TensorSpec.of(shape, None, moved(c, shape, take, c.specs[0])))
        start += size
    return parts


def _take_run(start: int, size: int, axis: int, x: Array) -> Array:
    return np.take(x, np.arange(start, start + size), axis)


def _split_shapes(c: InferenceContext) -> list[Shape]:
    shape, axis, count = c.input(0), c.attr("axis"), c.attr(NUM_OUTPUTS)
    is_given, sizes = integers(c, "split")
    c.require(count > 0, "the node must list an output")
    if shape.dims is None:
        return [shape] * count
    axis = c.axis(axis, len(shape))
    if is_given and sizes is None:
        return [with_dim(shape, axis, data_size(c, shape[axis])) for _ in range(count)]
    if sizes:
        c.require(len(sizes) == count, f"split has {len(sizes)} sizes, but the node lists {count} outputs")
        return split_by_sizes(c, shape, axis, [as_size(c, size, "a size in split") for size in sizes])
    if c.version < _FIRST_UNEVEN_SPLIT or c.prove(shape[axis] % count == 0):
        return split_evenly(c, shape, axis, count)
    part = (shape[axis] + count - 1) // count
    last = shape[axis] - (count - 1) * part
    c.require(last >= 0, f"axis {axis} of {shape} is too short for {count} parts of which only the last is smaller")
    return [with_dim(shape, axis, size) for size in [part] * (count - 1) + [last]]


def _limit_reflection(c: InferenceContext, size: DimLike, pad: DimLike) -> None:
    """The spec reflects again and again, but ONNX Runtime and PyTorch do so once."""
    reason = f"ONNX Runtime reflects an axis of size {size} only once, which must give {pad} elements"
    if (fits := any_of(pad <= 0, pad < size)) is False:
        c.warn(reason)
    elif not (is_data(pad) or is_data(size)):
        c.require(fits, reason)


@rule("Pad")
def pad_shape(c: InferenceContext) -> TensorSpec:
    shape: Shape = c.input("data")
    pads, (has_axes, axes) = integers(c, "pads")[1], integers(c, "axes")
    expect_single(c, "constant_value")
    if not has_axes and pads is not None and shape.dims is None:
        shape = c.with_rank(shape, len(pads) // 2)
    if shape.dims is None or (has_axes and numbers(axes) is None):
        return TensorSpec.of(vague(c, shape.rank), None)
    dims = list(shape.dims)
    positions = distinct_axes(c, numbers(axes) or [], len(dims)) if has_axes else range(len(dims))
    count = len(positions)
    c.require(pads is None or len(pads) == 2 * count, lambda: f"pads needs 2 sizes for each of {count} axes: {pads}")
    for i, axis in enumerate(positions):
        if pads is None:
            dims[axis] = data_size(c)
            continue
        before, after = pads[i], pads[i + count]
        if c.attr("mode") != "constant":
            cropped, added = dims[axis] + dim_min(before, 0) + dim_min(after, 0), dim_max(before, after)
            c.require(any_of(added <= 0, cropped > 0), f"axis {axis} of {shape} has no element to pad with")
            if c.attr("mode") == "reflect" and c.is_check:
                _limit_reflection(c, cropped, added)
        dims[axis] = as_size(c, before + dims[axis] + after, f"the padded size of axis {axis}")
    result = Shape.of(tuple(dims))
    return TensorSpec.of(result, None, _padded_value(c, result, positions, numbers(pads)))


def _padded_value(c: InferenceContext, shape: Shape, axes: Sequence[int], pads: list[int] | None) -> Array | None:
    if not pads or min(pads) < 0 or c.attr("mode") != "constant" or not is_plain(c.dtype("data")):
        return None
    starts = dict(zip(axes, pads, strict=False))
    fill = [c.specs[2]] if optional(c, "constant_value") is not None else []

    def pad(x: Array, filler: Array | None = None) -> Array:
        result = np.full(sizes_of(shape), c.attr("value", 0) if filler is None else filler.reshape(()), x.dtype)
        window = [slice(starts.get(axis, 0), starts.get(axis, 0) + size) for axis, size in enumerate(x.shape)]
        result[tuple(window)] = x
        return result

    return moved(c, shape, pad, c.specs[0], *fill)


@rule("CenterCropPad")
def center_crop_pad_shape(c: InferenceContext) -> Shape:
    shape, sizes = c.input(0), c.ints("shape")
    if shape.dims is None:
        return Shape(None)
    dims = list(shape)
    axes = distinct_axes(c, c.attr("axes") or range(len(dims)), len(dims))
    c.require(sizes is None or len(sizes) == len(axes), f"shape must hold a size for each of {len(axes)} axes")
    for i, axis in enumerate(axes):
        dims[axis] = data_size(c) if sizes is None else as_size(c, sizes[i], "a size in shape")
    return Shape(dims)


@rule("Trilu")
def trilu_shape(c: InferenceContext) -> Shape:
    expect_single(c, "k")
    return c.with_rank_at_least(c.input(0), 2)


@rule("ReverseSequence")
def reverse_sequence_shape(c: InferenceContext) -> Shape:
    shape, batch_axis = c.with_rank_at_least(c.input(0), 2), c.attr("batch_axis")
    c.require({batch_axis, c.attr("time_axis")} == {0, 1}, "batch_axis and time_axis must be 0 and 1, in any order")
    c.merge(c.input("sequence_lens"), [shape[batch_axis]], "sequence_lens and the batch")
    return shape
