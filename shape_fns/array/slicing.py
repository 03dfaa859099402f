"""Cutting a window out of a tensor, padding one, and reordering along axes."""

from __future__ import annotations

from typing import Any

from opreg.errors import OutOfRangeError
from opreg.registry import shape_fn
from opreg.shape_fns.rules.array import constant_ints, distinct_axes, padded, slice_length
from opreg.shapes import DimLike, InferenceContext, Shape, all_of, any_of, dim_max, equal, prove
from opreg.shapes.slice_keys import read_key


def _equal_vectors(c: InferenceContext, *names: str) -> list[Any] | None:
    """The elements of some vectors of one length, which one of them must tell."""
    shape = Shape([None])
    for name in names:
        shape = c.merge(shape, c.with_rank(c.input(name), 1), f"the lengths of {', '.join(names)}")
    vectors = [c.ints(name) for name in names]
    if all(vector is None for vector in vectors):
        return None
    length = next(len(vector) for vector in vectors if vector is not None)
    return [[c.symbols.fresh(None, float("-inf")) for _ in range(length)] if v is None else v for v in vectors]


def _window(c: InferenceContext, shape: Shape, axis: int, begin: DimLike, size: DimLike) -> DimLike:
    def reason() -> str:
        return f"the slice of {size} from {begin} does not lie inside axis {axis} of {shape}"

    rest = shape[axis] - begin
    c.require(all_of(begin >= 0, rest >= 0, size >= -1, size <= rest), reason)
    if prove(size >= 0):
        return size
    if prove(size < 0):
        return rest
    return dim_max(size, 0) if prove(any_of(size >= 0, rest <= 0)) else c.new_dim(max=shape[axis])


@shape_fn("Slice", moves=["input"])
def slice_shape(c: InferenceContext) -> Shape:
    shape, vectors = c.input("input"), _equal_vectors(c, "begin", "size")
    if vectors is None:
        return Shape.unknown(shape.rank)
    begin, size = vectors
    shape = c.with_rank(shape, len(begin))
    return Shape([_window(c, shape, axis, begin[axis], size[axis]) for axis in range(len(begin))])


def _check_index(c: InferenceContext, index: DimLike, shape: Shape, axis: int) -> None:
    fits = all_of(index >= -shape[axis], index < shape[axis])
    reason = f"index {index} is out of range for axis {axis} of {shape}"
    if fits is False:
        raise OutOfRangeError(reason)
    c.require(fits, reason)


def _strided(c: InferenceContext, shape: Shape) -> Shape:
    c.require(c.attr("ellipsis_mask").bit_count() <= 1, "an index may hold only one ellipsis")
    vectors = _equal_vectors(c, "begin", "end", "strides")
    if vectors is None or shape.dims is None:
        return Shape(None)
    key = read_key(c.attr, len(vectors[0]), len(shape))
    consumed = key[-1].next_axis if key else 0
    c.require(consumed <= len(shape), f"too many indices: {consumed}, for the shape {shape}")
    dims: list[DimLike] = []
    for entry, begin, end, stride in zip(key, *vectors, strict=True):
        if entry.kind == "ellipsis":
            dims += shape.dims[entry.axis : entry.next_axis]
        elif entry.kind == "new_axis":
            dims.append(1)
        elif entry.kind == "shrink_axis":
            c.require(stride > 0, "a single index needs a positive stride")
            _check_index(c, begin, shape, entry.axis)
        else:
            start, stop = begin if entry.has_begin else None, end if entry.has_end else None
            dims.append(slice_length(c, shape[entry.axis], start, stop, stride))
    return dims + shape[consumed:]


@shape_fn("StridedSlice", moves=["input"])
def strided_slice_shape(c: InferenceContext) -> Shape:
    return _strided(c, c.input("input"))


@shape_fn("StridedSliceGrad")
def strided_slice_grad_shape(c: InferenceContext) -> Shape:
    shape = c.as_shape("shape")
    c.merge(_strided(c, shape), Shape(c.input("dy")), "the shapes of the slice and of dy")
    return shape


def _paddings(c: InferenceContext) -> tuple[list[DimLike], list[DimLike]] | None:
    c.merge(c.with_rank(c.input("paddings"), 2), [c.input("input").rank, 2], "the shape of paddings and [rank,2]")
    amounts = c.ints("paddings")
    for amount in amounts or ():
        c.require(amount >= 0, lambda: f"paddings cannot be negative, got {amounts}")
    return None if amounts is None else (amounts[::2], amounts[1::2])


@shape_fn("Pad")
@shape_fn("PadV2", moves=["input", "constant_values"])
def pad_shape(c: InferenceContext) -> Shape:
    if c.op_def.name == "PadV2":
        c.with_rank(c.input("constant_values"), 0)
    shape, paddings = c.input("input"), _paddings(c)
    return Shape.unknown(shape.rank) if paddings is None else padded(c, shape, *paddings)


@shape_fn("MirrorPad")
@shape_fn("MirrorPadGrad")
def mirror_pad_shape(c: InferenceContext) -> Shape:
    shape, paddings = c.input("input"), _paddings(c)
    if paddings is None:
        return Shape.unknown(shape.rank)
    shape, mode = c.with_rank(shape, len(paddings[0])), c.attr("mode")
    is_forward = c.op_def.name == "MirrorPad"
    result = padded(c, shape, *(side if is_forward else [-amount for amount in side] for side in paddings))
    source = shape if is_forward else result
    for side in paddings:
        for size, amount in zip(source, side, strict=True):
            fits = any_of(amount <= size - (mode == "REFLECT"), equal(amount, 0))
            c.require(fits, f"a size of {size} is too small for a {mode} padding of {amount}")
    return result


def _check_axes(c: InferenceContext, shape: Shape) -> None:
    axes = c.ints("axis")
    if shape.rank is not None:
        for axis in axes or ():
            is_valid = all_of(axis >= -shape.rank, axis < shape.rank)
            c.require(is_valid, f"axis {axis} is not in [{-shape.rank}, {shape.rank})")


@shape_fn("ReverseV2", moves=["tensor"])
def reverse_shape(c: InferenceContext) -> Shape:
    shape: Shape = c.input("tensor")
    c.with_rank(c.input("axis"), 1)
    _check_axes(c, shape)
    if shape.rank is not None:
        distinct_axes(c, constant_ints(c, "axis") or [], shape.rank)
    return shape


@shape_fn("Roll", moves=["input"])
def roll_shape(c: InferenceContext) -> Shape:
    shape = c.with_rank_at_least(c.input("input"), 1)
    c.merge(c.with_rank_at_most(c.input("shift"), 1), c.input("axis"), "the shapes of shift and axis")
    _check_axes(c, shape)
    return shape
