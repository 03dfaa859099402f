"""Rules for ops that move elements. Each is exact for size 0, and states its demands through `c`.

With `assume`, a rule may instead take a size as non-zero, through `c.assume`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from opreg.shapes import (
    Dim,
    DimLike,
    InferenceContext,
    Shape,
    any_of,
    bounds,
    dim_max,
    dim_min,
    equal,
    is_provably_equal,
    negate,
    prove,
)
from opreg.shapes.algebra import as_call
from opreg.shapes.calls import maximum, replace_atoms
from opreg.shapes.dim import as_dim, is_same
from opreg.shapes.simplifying import decide_extrema

_LARGEST_SIZE = 2**63 - 2
_LARGEST_INT32 = 2**31 - 1


def constant_ints(c: InferenceContext, name: str | int) -> list[int] | None:
    """The elements of an integer input, if each is a known number."""
    value = c.value(name)
    return None if value is None or value.dtype.hasobject else value.ravel().tolist()


def constant_axis(c: InferenceContext, name: str | int) -> int | None:
    """The value of a scalar input, if it is a known number."""
    c.with_rank(c.input(name), 0)
    values = constant_ints(c, name)
    return None if values is None else values[0]


def distinct_axes(c: InferenceContext, axes: Sequence[int], rank: int, what: str = "axis") -> list[int]:
    """`axes` counted from the front. None may repeat."""
    resolved = [c.axis(axis, rank, what) for axis in axes]
    c.require(len(set(resolved)) == len(resolved), lambda: f"{list(axes)} names an axis twice")
    return resolved


def with_dim(shape: Shape, axis: int, dim: DimLike) -> Shape:
    """`shape` with `dim` at an axis counted from the front."""
    return shape[:axis] + [dim] + shape[axis + 1 :] if shape.dims is not None else shape


def _decided(c: InferenceContext, length: DimLike) -> DimLike:
    """A plan does without the clamps in a length, so that `table[:n]` has as many rows as what it is added to."""
    return decide_extrema(length, c.decide) if c.is_plan else length


def _position(c: InferenceContext, index: DimLike, size: DimLike, floor: int, assume: bool) -> Any:
    """Where a slice's bound falls once negatives wrap, before clamping to `floor`. None if nothing is known of it."""
    if isinstance(index, int):
        is_endless = abs(index) >= _LARGEST_SIZE or (
            assume and abs(index) >= _LARGEST_INT32 and c.assume(size < abs(index), "the slice runs to the end")
        )
        if is_endless:
            return size if index > 0 else floor
        return index if index >= 0 else index + size
    if c.prove(index < 0):
        return index + size
    if c.prove(any_of(index >= 0, index + size <= floor)):
        return index
    if assume and c.presume(index < 0, "the slice counts from the end"):
        return index + size
    if assume and c.presume(index >= 0, "the slice counts from the front"):
        return index
    if not index.is_named and bounds(index) == (-math.inf, math.inf):
        return None
    return index + size * dim_min(dim_max(-index, 0), 1)


def slice_length(
    c: InferenceContext,
    size: DimLike,
    start: DimLike | None,
    stop: DimLike | None,
    step: DimLike = 1,
    assume: bool = False,
) -> DimLike:
    """`len(range(size)[start:stop:step])`."""
    c.require(negate(equal(step, 0)), "the step of a slice cannot be 0")
    if prove(step >= 0):
        lower, upper, floor = start, stop, 0
    elif prove(step <= 0):
        lower, upper, floor, step = stop, start, -1, -step
    else:
        return c.new_dim(max=size)
    ceiling = size + floor
    low = floor if lower is None else _position(c, lower, size, floor, assume)
    high = ceiling if upper is None else _position(c, upper, size, floor, assume)
    if low is None or high is None:
        return c.new_dim(max=size)
    # min(high, ceiling) - max(low, floor), spread out so that the size cancels.
    spans = [high - low, high - floor, ceiling - low, size]
    if (clamp := as_call(size, "max")) and is_same(clamp.args[-1], 0):
        # The length is clamped below, so a size that is itself a slice's can do without.
        unclamped = maximum(*clamp.args[:-1])
        spans = [as_dim(replace_atoms(span, lambda atom: unclamped if atom is clamp else None)) for span in spans]
    if isinstance(step, int):
        return _decided(c, dim_max((dim_min(*spans) + step - 1) // step, 0))
    length: DimLike = (_decided(c, dim_max(dim_min(*spans), 0)) + step - 1) // step
    return length


def range_length(c: InferenceContext, start: DimLike, limit: DimLike, delta: DimLike) -> DimLike:
    """`len(range(start, limit, delta))`."""
    c.require(negate(equal(delta, 0)), "delta cannot be 0")
    if prove(delta >= 0):
        return _decided(c, dim_max((limit - start + delta - 1) // delta, 0))
    return _decided(c, dim_max(-((start - limit) // delta), 0))


def _missing_size(c: InferenceContext, shape: Shape, others: list[DimLike], assume: bool) -> DimLike:
    """What -1 stands for beside `others`.

    Equal sizes cancel first, zeros too: [0,3,4] by [0,-1] is [0,12]. So a symbol cancels whatever its value.
    """
    if shape.dims is None:
        return c.new_dim()
    kept, divisors = list(shape.dims), []
    for size in others:
        twin = next((axis for axis, dim in enumerate(kept) if is_provably_equal(dim, size)), None)
        if twin is None:
            divisors.append(size)
        else:
            del kept[twin]
    if all(isinstance(size, int) for size in (*kept, *divisors)):
        divisors = [size or 1 for size in divisors]
    divisor = math.prod(divisors)
    if c.prove(divisor > 0) or (assume and c.assume(divisor > 0, "the sizes beside -1 are not 0")):
        return math.prod(kept) // divisor
    return c.new_dim()


def reshaped(c: InferenceContext, shape: Shape, sizes: Sequence[DimLike], assume: bool = False) -> Shape:
    """`shape` as `sizes`, of which one may be -1. A 0 means 0."""

    def reason() -> str:
        return f"cannot reshape {shape} to [{','.join(map(str, sizes))}]"

    dims = list(sizes)
    marked = [axis for axis, size in enumerate(dims) if is_provably_equal(size, -1)]
    c.require(len(marked) <= 1, lambda: f"{reason()}: only one size may be -1")
    for axis, size in enumerate(dims):
        c.require(size >= (0 if marked and axis not in marked else -1), lambda: f"{reason()}: a size is negative")
    open_axes = marked or [i for i, size in enumerate(dims) if not (c.prove(size >= 0) or size in (shape.dims or ()))]
    if len(open_axes) > 1:
        return Shape([c.new_dim() if axis in open_axes else size for axis, size in enumerate(dims)])
    for axis in open_axes:
        others = dims[:axis] + dims[axis + 1 :]
        if not (marked or c.prove(math.prod(others) > 0)):
            return with_dim(Shape.of(tuple(dims)), axis, c.new_dim())
        dims[axis] = _missing_size(c, shape, others, assume)
        c.require(any_of(equal(sizes[axis], -1), equal(sizes[axis], dims[axis])), reason)
    if shape.dims is not None:
        fits = equal(shape.num_elements(), math.prod(dims))
        if fits is not True and marked and (quotient := as_call(dims[marked[0]], "//")):
            dividend, divisor = map(as_dim, quotient.args)
            if isinstance(divisor, Dim) and is_same(shape.num_elements() * divisor, math.prod(others) * dividend):
                fits = any_of(equal(shape.num_elements(), 0), equal(dividend % divisor, 0))  # Plainer to read.
        c.require(fits, lambda: f"{reason()}: the numbers of elements differ")
    return Shape(dims)


def concatenated(c: InferenceContext, shapes: Sequence[Shape], axis: int) -> Shape:
    """The shapes joined along `axis`; they must agree on the others."""
    ranked = [shape for shape in shapes if shape.dims is not None]
    if not ranked:
        return Shape(None)
    first = ranked[0]
    c.require(len(first) > 0, "scalars cannot be concatenated; stack them")
    axis = c.axis(axis, len(first))
    dims = list(first)
    for shape in ranked[1:]:
        c.require(len(shape) == len(first), f"the inputs must have one rank, got {first} and {shape}")
        for other, dim in enumerate(shape):
            if other != axis and not is_provably_equal(dims[other], dim):
                dims[other] = c.merge(dims[other], dim, f"the sizes of axis {other} in {first} and {shape}")
    dims[axis] = sum(shape[axis] for shape in shapes)
    return Shape(dims)


def split_evenly(c: InferenceContext, shape: Shape, axis: int, count: int) -> list[Shape]:
    """`count` equal parts along `axis`."""
    if shape.dims is None:
        return [shape] * count
    axis = c.axis(axis, len(shape))
    c.require(equal(shape[axis] % count, 0), lambda: f"axis {axis} of {shape} does not split into {count} equal parts")
    return [with_dim(shape, axis, shape[axis] // count)] * count


def split_by_sizes(c: InferenceContext, shape: Shape, axis: int, sizes: Sequence[DimLike]) -> list[Shape]:
    """Parts of the given sizes along `axis`. One may be -1, and takes the rest."""
    if shape.dims is None:
        return [shape] * len(sizes)
    axis = c.axis(axis, len(shape))

    def reason() -> str:
        return f"axis {axis} of {shape} does not split into the sizes {list(sizes)}"

    parts = list(sizes)
    marked = [i for i, size in enumerate(parts) if is_provably_equal(size, -1)]
    c.require(len(marked) <= 1, "only one size may be -1")
    open_parts = marked or [i for i, size in enumerate(parts) if not c.prove(size >= 0)]
    for i in open_parts:
        is_alone = len(open_parts) == 1
        parts[i] = shape[axis] - sum(parts[:i] + parts[i + 1 :]) if is_alone else c.new_dim(max=shape[axis])
        c.require(any_of(equal(sizes[i], -1), equal(sizes[i], parts[i])), reason)
    for part in parts:
        c.require(part >= 0, reason)
    c.require(equal(sum(parts), shape[axis]), reason)
    return [with_dim(shape, axis, part) for part in parts]


def transposed(c: InferenceContext, shape: Shape, perm: Sequence[int]) -> Shape:
    """Axis i of the result is axis `perm[i]` of `shape`."""
    c.require(shape.rank in (None, len(perm)), lambda: f"perm {list(perm)} must have an entry per axis of {shape}")
    shape = c.with_rank(shape, len(perm))
    return Shape([shape[axis] for axis in distinct_axes(c, perm, len(perm), "perm entry")])


def squeezed(c: InferenceContext, shape: Shape, axes: Sequence[int] | None) -> Shape:
    """`shape` without `axes`, which must have size 1. None means every axis of size 1."""
    if shape.dims is None:
        return shape
    if axes is None:
        are_ones = [c.decide(equal(dim, 1)) for dim in shape]
        return Shape(None if None in are_ones else [dim for dim, one in zip(shape, are_ones, strict=True) if not one])
    dropped = {c.axis(axis, len(shape)) for axis in axes}
    for axis in sorted(dropped):
        c.require(equal(shape[axis], 1), f"axis {axis} of {shape} must have size 1 to be squeezed")
    return Shape([dim for axis, dim in enumerate(shape) if axis not in dropped])


def expanded(c: InferenceContext, shape: Shape, axes: Sequence[int]) -> Shape:
    """`shape` with a 1 at each of `axes`, which are axes of the result."""
    if shape.dims is None:
        return shape
    dims = list(shape)
    for axis in sorted(distinct_axes(c, axes, len(shape) + len(axes))):
        dims.insert(axis, 1)
    return Shape(dims)


def tiled(c: InferenceContext, shape: Shape, multiples: Sequence[DimLike]) -> Shape:
    """Each size times its multiple."""
    c.require(shape.rank in (None, len(multiples)), lambda: f"{shape} needs a multiple per axis, got {list(multiples)}")
    for multiple in multiples:
        c.require(multiple >= 0, lambda: f"multiples cannot be negative, got {list(multiples)}")
    return Shape([dim * times for dim, times in zip(c.with_rank(shape, len(multiples)), multiples, strict=True)])


def padded(c: InferenceContext, shape: Shape, before: Sequence[DimLike], after: Sequence[DimLike]) -> Shape:
    """Each size with its two paddings. A negative one crops."""
    c.require(shape.rank in (None, len(before)), lambda: f"{shape} needs paddings for each axis, got {len(before)}")
    dims = [a + dim + b for a, dim, b in zip(before, c.with_rank(shape, len(before)), after, strict=True)]
    for dim in dims:
        c.require(dim >= 0, lambda: f"the paddings crop more than {shape} has")
    return Shape(dims)
