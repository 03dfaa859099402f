"""Joining tensors, splitting one, and repeating its elements."""

from __future__ import annotations

from collections.abc import Callable

from opreg.registry import shape_fn
from opreg.shape_fns.rules.array import concatenated, constant_axis, split_by_sizes, split_evenly, tiled, with_dim
from opreg.shapes import DimLike, InferenceContext, Shape, Truth, any_of, equal, is_provably_equal, prove


@shape_fn("ConcatV2", moves=["values"])
def concat_shape(c: InferenceContext) -> Shape:
    shapes, axis = c.input("values"), constant_axis(c, "axis")
    if axis is not None:
        return concatenated(c, shapes, axis)
    ranks = {c.with_rank_at_least(shape, 1).rank for shape in shapes} - {None}
    c.require(len(ranks) <= 1, lambda: f"the inputs must have one rank, got {', '.join(map(str, shapes))}")
    ranked = [shape for shape in shapes if shape.rank is not None]
    differing = sum(any(equal(sizes[0], size) is False for size in sizes) for sizes in zip(*ranked, strict=True))
    c.require(differing <= 1, lambda: f"the inputs may differ along one axis only, got {', '.join(map(str, shapes))}")
    return Shape.unknown(ranks.pop() if ranks else None)


@shape_fn("Pack", moves=["values"])
def pack_shape(c: InferenceContext) -> Shape:
    shape = Shape(None)
    for other in c.input("values"):
        shape = c.merge(shape, other, "the shapes to stack")
    if shape.rank is None:
        return shape
    axis = c.axis(c.attr("axis"), shape.rank + 1)
    return shape[:axis] + [c.attr("N")] + shape[axis:]


@shape_fn("Unpack", moves=["value"])
def unpack_shape(c: InferenceContext) -> list[Shape]:
    shape, count = c.input("value"), c.attr("num")
    if shape.rank is not None:
        axis = c.axis(c.attr("axis"), shape.rank)
        c.merge(shape[axis], count, f"the size of axis {axis} and num")
        shape = shape[:axis] + shape[axis + 1 :]
    return [shape for _ in range(count)]


def _require_an_axis(c: InferenceContext, shape: Shape, splits: Callable[[DimLike], Truth], how: str) -> None:
    """For an axis that only a run will tell."""
    is_possible = shape.dims is None or any(prove(splits(dim)) is not False for dim in shape)
    c.require(is_possible, f"no axis of {shape} splits {how}")


@shape_fn("Split", moves=["value"])
def split_shape(c: InferenceContext) -> list[Shape]:
    shape, axis = c.with_rank_at_least(c.input("value"), 1), constant_axis(c, "split_dim")
    if axis is None:
        count: int = c.attr("num_split")
        _require_an_axis(c, shape, lambda dim: equal(dim % count, 0), f"into {count} equal parts")
        # The parts share their dims, whatever those are.
        return [shape.map(lambda dim: c.new_dim(max=dim)) if count > 1 else shape] * count
    return split_evenly(c, shape, axis, c.attr("num_split"))


@shape_fn("SplitV", moves=["value"])
def split_v_shape(c: InferenceContext) -> list[Shape]:
    shape, axis, count = c.with_rank_at_least(c.input("value"), 1), constant_axis(c, "split_dim"), c.attr("num_split")
    c.merge(c.input("size_splits"), [count], "the shape of size_splits and [num_split]")
    sizes = c.ints("size_splits")
    c.require(sum(is_provably_equal(size, -1) for size in sizes or ()) <= 1, "only one size may be -1")
    if axis is None and sizes is not None:
        total = sum(size for size in sizes if not is_provably_equal(size, -1))
        has_no_rest = all(prove(size >= 0) for size in sizes)
        _require_an_axis(c, shape, lambda dim: equal(dim, total) if has_no_rest else dim >= total, f"into {sizes}")
    if axis is None or sizes is None:
        cut = None if axis is None or shape.rank is None else c.axis(axis, shape.rank)
        return [Shape.unknown(shape.rank) if cut is None else with_dim(shape, cut, c.new_dim()) for _ in range(count)]
    return split_by_sizes(c, shape, axis, sizes)


@shape_fn("Tile", moves=["input"])
def tile_shape(c: InferenceContext) -> Shape:
    shape: Shape = c.input("input")
    c.merge(c.with_rank(c.input("multiples"), 1), [shape.rank], "the shape of multiples and [rank]")
    multiples = c.ints("multiples")
    if multiples is None:
        return shape.map(lambda dim: dim * c.new_dim())
    return tiled(c, shape, multiples)


def _repeated_size(c: InferenceContext, size: DimLike) -> DimLike | None:
    """None if the data decides."""
    repeats = c.with_rank_at_most(c.input("repeats"), 1)
    if repeats.rank is None:
        return None
    length = repeats.num_elements()
    c.require(any_of(equal(length, 1), equal(length, size)), f"repeats must hold 1 or {size} counts, got {length}")
    is_single = is_provably_equal(length, 1)
    counts = c.ints("repeats") if is_single else c.hint("repeats")
    if counts is None:
        return None
    counts = counts if is_single else counts.tolist()
    for count in counts:
        c.require(count >= 0, f"repeats cannot be negative, got {count}")
    return sum(counts) * (size if is_single else 1)


@shape_fn("Repeat", moves=["input"])
def repeat_shape(c: InferenceContext) -> Shape:
    shape: Shape = c.input("input")
    if shape.rank is None:
        return shape
    axis = c.axis(c.attr("axis"), shape.rank)
    total = _repeated_size(c, shape[axis])
    return with_dim(shape, axis, c.new_dim("repeat_n") if total is None else total)


@shape_fn("RepeatGradient")
def repeat_gradient_shape(c: InferenceContext) -> Shape:
    shape = c.as_shape("shape")
    if shape.rank is not None:
        axis, grad = c.axis(c.attr("axis"), shape.rank), c.with_rank(c.input("grad"), shape.rank)
        total = _repeated_size(c, shape[axis])
        c.merge(grad, with_dim(shape, axis, grad[axis] if total is None else total), "grad and the repeated shape")
    return shape
