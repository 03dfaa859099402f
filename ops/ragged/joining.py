"""Ragged forms of concat, stack, tile and split."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Sequence
from typing import cast

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, InvalidArgumentError, ShapeError
from opreg.graph import Dense, TensorLike
from opreg.graph.operators import dtypes_among
from opreg.ops.array import joining
from opreg.ops.array_tools import as_int64
from opreg.ops.ragged.assembly import align, nest, select, take
from opreg.ops.ragged.gathering import gather
from opreg.ops.ragged.levels import (
    AnyTensor,
    Levels,
    as_tensor,
    axis_of,
    count,
    flat_of,
    is_ragged,
    partitions_of,
    peel,
    ragged_rank,
    rank,
    splits_dtype,
    with_count,
)
from opreg.ops.ragged.naming import ragged_form, takes_name
from opreg.ops.ragged.partitions import Partition, Splits, Uniform
from opreg.ops.ragged.shaping import expand_dims
from opreg.ops.ragged.sizes import (
    INT64,
    SizeLike,
    arange,
    as_indices,
    as_size,
    dim_of,
    is_equal,
    scalar,
    size_of,
    static_axis,
    vector,
    with_rank,
    with_size,
)
from opreg.ops.ragged.tensor import RaggedTensor
from opreg.ops.types import Operand
from opreg.schema import DType
from opreg.shapes import Shape
from opreg.shapes.dim import is_same


def _as_tensors(values: Operand | Sequence[Operand]) -> list[AnyTensor]:
    listed = cast("Sequence[Operand]", values if isinstance(values, list | tuple) else [values])
    if not listed:
        raise InvalidArgumentError("there must be at least one tensor to join")
    hint = next(iter(dtypes_among(*listed)), None)
    if hint is None:  # An empty list has no say in the dtype.
        hint = next((x.dtype for x in map(as_tensor, listed) if not any(is_same(dim, 0) for dim in x.shape)), None)
    tensors: list[AnyTensor] = [as_tensor(x, hint) for x in listed]
    if len({x.ndim for x in tensors} - {None}) > 1:
        raise ShapeError(f"the tensors must have one rank, got {', '.join(str(Shape(x.shape)) for x in tensors)}")
    return tensors


def _concat(tensors: Sequence[AnyTensor], axis: int, dtype: DType) -> AnyTensor:
    if not any(map(is_ragged, tensors)):
        return joining.concat(list(map(flat_of, tensors)), axis)
    if len(tensors) == 1:
        return tensors[0]
    if axis > 1:
        outer, inner = align(tensors, 1)
        return nest(outer, _concat(inner, axis - 1, dtype))
    if axis == 1:
        tensors = align(tensors, 0)[1]
    peeled = [peel(x, 1, dtype) for x in tensors]
    own, parts = [partition for (partition,), _ in peeled], [part for _, part in peeled]
    values = _concat(parts, 0, dtype)
    widths = [partition.width for partition in own if isinstance(partition, Uniform)]
    is_uniform = len(widths) == len(own)
    if axis == 0 and is_uniform and all(is_equal(width, widths[0]) for width in widths):
        return nest([Uniform.of(sum(map(count, tensors)), widths[0], dtype)], values)
    lengths = [partition.lengths() for partition in own]
    if axis == 0:
        return nest([Splits.of_lengths(raw.ConcatV2(lengths, 0), dtype)], values)
    # Row i of the result is row i of each tensor in turn.
    offsets = itertools.accumulate(map(count, parts), initial=0)
    starts = raw.Pack([p.starts() + scalar(at) for p, at in zip(own, offsets, strict=False)], axis=1)
    starts, limits = (raw.Reshape(x, [-1]) for x in (starts, starts + raw.Pack(lengths, axis=1)))
    values = with_count(select(values, starts, limits, 1, dtype).values, count(values))
    if is_uniform:
        return nest([Uniform.of(count(tensors[0]), sum(widths), dtype)], values)
    return nest([Splits.of_lengths(raw.AddN(lengths), dtype)], values)


def _join(tensors: list[AnyTensor], axis: int, dtype: DType) -> AnyTensor:
    """Dense tensors that do not fit the others' inner axes make those axes ragged."""
    depth = max(ragged_rank(x) for x in tensors)
    if not all(map(is_ragged, tensors)):
        shapes = [Shape(x.shape) for x in tensors]
        for place in range(max(depth, axis) + 1, rank(tensors[0])):
            if not all(shape[place : place + 1].is_provably_equal(shapes[0][place : place + 1]) for shape in shapes):
                depth = place
    return _concat([nest(*peel(x, depth, dtype)) for x in tensors], axis, dtype)


@ragged_form(joining.concat)
def concat(values: Operand | Sequence[Operand], axis: TensorLike, name: str | None = None) -> AnyTensor:
    tensors = _as_tensors(values)
    return _join(tensors, axis_of(tensors[0], axis), splits_dtype(*tensors))


@takes_name
@ragged_form(joining.stack)
def stack(values: Operand | Sequence[Operand], axis: int = 0, name: str | None = None) -> RaggedTensor:
    """Stacks tensors of one rank along a new `axis`. They may be dense, and may differ in the axes after it."""
    tensors = _as_tensors(values)
    axis, dtype = static_axis(axis, rank(tensors[0]) + 1), splits_dtype(*tensors)
    if rank(tensors[0]) == 0:
        return as_tensor(joining.stack(list(map(flat_of, tensors))))
    if not any(map(is_ragged, tensors)):
        tensors = [nest(*peel(x, rank(x) - 1, dtype)) for x in tensors]
    tensors = [expand_dims(x, axis) for x in tensors]
    return as_tensor(_join([x if is_ragged(x) else nest(*peel(x, 1, dtype)) for x in tensors], axis, dtype))


def _tile_rows(x: AnyTensor, multiples: Sequence[SizeLike]) -> AnyTensor:
    """Tiles the axes after the first."""
    if all(is_equal(multiple, 1) for multiple in multiples):
        return x
    if not is_ragged(x):
        return raw.Tile(x, vector([1, *multiples]))
    (multiple, *rest), dtype = multiples, splits_dtype(x)
    (partition,), inner = peel(x, 1, dtype)
    values = _tile_rows(inner, rest)
    if is_equal(multiple, 1):
        return nest([partition], values)
    row_splits = as_int64(partition.splits())
    tiled: Partition
    if isinstance(partition, Uniform):
        tiled = Uniform.of(count(x), partition.width * multiple, dtype)
    else:
        tiled = Splits.of_lengths(partition.lengths() * scalar(multiple), dtype)
    starts, limits = (joining.repeat(ends, scalar(multiple)) for ends in (row_splits[:-1], row_splits[1:]))
    return nest([tiled], with_count(select(values, starts, limits, 1, dtype).values, count(values) * multiple))


@ragged_form(joining.tile)
def tile(input: AnyTensor, multiples: TensorLike, name: str | None = None) -> AnyTensor:
    multiples = with_rank(as_indices(multiples, "multiples"), 1, "multiples")
    if is_equal(size_of(multiples), rank(input)) is False:
        raise ShapeError(f"there are {multiples.shape[0]} multiples for the shape {input.shape}")
    multiples = with_size(multiples, rank(input))
    first, *rest = factors = [as_size(multiples[axis]) for axis in range(rank(input))]
    if any(type(factor) is int and factor < 0 for factor in factors):
        raise InvalidArgumentError(f"multiples cannot be negative, got {[dim_of(factor) for factor in factors]}")
    x = _tile_rows(input, rest)
    return x if is_equal(first, 1) else take(x, raw.Tile(arange(count(x)), vector([first])))


def _places_along(x: AnyTensor, axis: int) -> Dense:
    """0, 1, ... along the first axis, or along that of a uniform partition."""
    return arange(partitions_of(x)[axis - 1].longest() if axis else count(x))


@ragged_form(joining.split)
def split(
    value: Levels,
    num_or_size_splits: TensorLike,
    axis: TensorLike = 0,
    num: int | None = None,
    name: str | None = None,
) -> Sequence[AnyTensor]:
    axis, nested = axis_of(value, axis), partitions_of(value)
    if axis > len(nested) or not nested:
        parts = inspect.unwrap(joining.split)(flat_of(value), num_or_size_splits, axis - len(nested), num)
        return [nest(nested, part) for part in parts]
    if axis and not isinstance(nested[axis - 1], Uniform):
        raise ShapeError(f"axis {axis} of {value.shape} is ragged, so it cannot be split; take slices of it")
    places = _places_along(value, axis)
    return [gather(value, part, axis=axis) for part in joining.split(places, num_or_size_splits, 0, num)]


@ragged_form(joining.repeat)
def repeat(input: Operand, repeats: Operand, axis: int | None = None, name: str | None = None) -> AnyTensor:
    x, times = as_tensor(input), as_tensor(repeats, INT64)
    if is_ragged(times):
        raise DTypeError("repeats is one count, or a vector of them, so it cannot be ragged")
    if axis is None:
        return joining.repeat(flat_of(x), flat_of(times))
    axis, nested = axis_of(x, axis), partitions_of(x)
    if axis > len(nested):
        return nest(nested, joining.repeat(flat_of(x), flat_of(times), axis - len(nested)))
    if axis == 0 or isinstance(nested[axis - 1], Uniform):
        return gather(x, joining.repeat(_places_along(x, axis), flat_of(times)), axis=axis)
    if times.ndim != 0 and not is_equal(size_of(flat_of(times)), 1):
        raise ShapeError(f"axis {axis} of {x.shape} is ragged, so all its items must be repeated equally often")
    each = as_int64(raw.Reshape(flat_of(times), []))
    (*outer, partition), values = peel(x, axis, splits_dtype(x))
    repeated = take(values, joining.repeat(arange(count(values)), each))
    return nest([*outer, Splits.of_lengths(partition.lengths() * each, partition.dtype)], repeated)
