"""Joining, splitting, repeating and padding."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError, ShapeError
from opreg.graph import Dense, DTypeLike, TensorLike
from opreg.ops.array import joining
from opreg.ops.numpy.indexing import window
from opreg.ops.numpy.operands import (
    Axes,
    Size,
    as_list,
    axis_of,
    dims,
    integers,
    positions,
    promoted,
    rank,
    size,
    sizes,
    tensor,
)
from opreg.ops.numpy.shaping import at_least_3d, flat_unless, moveaxis, ravel, with_rank
from opreg.ops.numpy.table import implements, unsupported
from opreg.shapes import dim_max, dim_min


def _together(arrays: Iterable[TensorLike], dtype: DTypeLike) -> list[Dense]:
    if not (tensors := [tensor(a) for a in arrays]):
        raise InvalidArgumentError("it needs at least one array")
    return promoted(*tensors, dtype=dtype)


@implements("concatenate")
def concatenate(
    arrays: Iterable[TensorLike], axis: int | None = 0, out: None = None, *, dtype: DTypeLike = None
) -> Dense:
    if axis is None:
        arrays, axis = map(ravel, arrays), 0
    return joining.concat(_together(arrays, dtype), axis)


@implements("append")
def append(arr: TensorLike, values: TensorLike, axis: int | None = None) -> Dense:
    return concatenate([arr, values], axis)


@implements("stack")
def stack(arrays: Iterable[TensorLike], axis: int = 0, out: None = None, *, dtype: DTypeLike = None) -> Dense:
    return joining.stack(_together(arrays, dtype), axis)


@implements("vstack")
def vstack(tup: Iterable[TensorLike], *, dtype: DTypeLike = None) -> Dense:
    return concatenate([with_rank(a, 2) for a in tup], dtype=dtype)


@implements("hstack")
def hstack(tup: Iterable[TensorLike], *, dtype: DTypeLike = None) -> Dense:
    parts = [with_rank(a, 1) for a in tup]
    return concatenate(parts, 0 if parts and parts[0].ndim == 1 else 1, dtype=dtype)


@implements("dstack")
def dstack(tup: Iterable[TensorLike]) -> Dense:
    return concatenate(map(at_least_3d, tup), 2)


@implements("column_stack")
def column_stack(tup: Iterable[TensorLike]) -> Dense:
    parts = [with_rank(a, 1) for a in tup]
    return concatenate([x[:, None] if x.ndim == 1 else x for x in parts], 1)


@implements("unstack")
def unstack(x: TensorLike, *, axis: int = 0) -> tuple[Dense, ...]:
    return tuple(joining.unstack(tensor(x), axis=axis))


def _is_count(sections: TensorLike) -> bool:
    return not isinstance(sections, list | tuple | range) and not getattr(sections, "ndim", 0)


@implements("array_split")
def array_split(ary: TensorLike, indices_or_sections: Any, axis: int = 0) -> list[Dense]:
    x = tensor(ary)
    axis = axis_of(axis, rank(x))
    if not _is_count(indices_or_sections):
        return [window(x, axis, start, stop) for start, stop in pairwise([None, *as_list(indices_or_sections), None])]
    if (count := int(indices_or_sections)) < 1:
        raise InvalidArgumentError(f"the number of sections must be positive, got {count}")
    length = x.shape[axis]
    ends = [part * (length // count) + dim_min(part, length % count) for part in range(count + 1)]
    return raw.SplitV(x, sizes([stop - start for start, stop in pairwise(ends)]), axis, num_split=count)


@implements("split")
def split(ary: TensorLike, indices_or_sections: Any, axis: int = 0) -> list[Dense]:
    if _is_count(indices_or_sections):
        return joining.split(tensor(ary), int(indices_or_sections), int(axis))
    return array_split(ary, indices_or_sections, axis)


@implements("vsplit")
def vsplit(ary: TensorLike, indices_or_sections: TensorLike) -> list[Dense]:
    return split(ary, indices_or_sections, 0)


@implements("hsplit")
def hsplit(ary: TensorLike, indices_or_sections: TensorLike) -> list[Dense]:
    return split(ary, indices_or_sections, min(rank(tensor(ary)) - 1, 1))


@implements("dsplit")
def dsplit(ary: TensorLike, indices_or_sections: TensorLike) -> list[Dense]:
    return split(ary, indices_or_sections, 2)


@implements("tile")
def tile(A: TensorLike, reps: TensorLike) -> Dense:
    counts = as_list(reps)
    x = with_rank(A, len(counts))
    return raw.Tile(x, sizes([1] * (x.ndim - len(counts)) + counts))


@implements("repeat")
def repeat(a: TensorLike, repeats: TensorLike, axis: int | None = None) -> Dense:
    x, axis = flat_unless(a, axis)
    return raw.Repeat(x, integers(repeats, "repeats"), axis=axis)


def _pairs(value: Any, count: int, what: str) -> list[list[Any]]:
    """A (before, after) pair for each of `count` axes, from any form that broadcasts to that."""
    rows = as_list(value)
    rows = [rows] if all(map(_is_count, rows)) else list(map(as_list, rows))
    if len(rows) not in (1, count) or any(len(row) not in (1, 2) for row in rows):
        raise ShapeError(f"{what} must broadcast to a pair for each of {count} axes, got {value!r:.100}")
    return [[row[0], row[-1]] for row in rows] * (count // len(rows))


def _pad_constant(x: Dense, widths: list[list[Size]], constant_values: TensorLike) -> Dense:
    def padded(x: Dense, widths: list[list[Size]], value: TensorLike) -> Dense:
        table = raw.Pack([sizes(pair) for pair in widths])
        return raw.Pad(x, table) if type(value) is int and not value else raw.PadV2(x, table, tensor(value, x.dtype))

    if _is_count(constant_values):
        return padded(x, widths, constant_values)
    for axis, values in enumerate(_pairs(constant_values, x.ndim, "constant_values")):
        for side, value in enumerate(values):
            one_side: list[list[Size]] = [[0, 0] for _ in widths]
            one_side[axis][side] = widths[axis][side]
            x = padded(x, one_side, value)
    return x


def _sources(places: Dense, length: Any, mode: str) -> Dense:
    """For each place, inside the axis or beyond its ends, the position that it copies."""
    if mode == "edge":
        return raw.Minimum(raw.Maximum(places, 0), length - 1)
    if mode == "wrap":
        return raw.FloorMod(places, length)
    period = 2 * length if mode == "symmetric" else dim_max(2 * length - 2, 1)
    phase = places % period
    return raw.Minimum(phase, period - phase - int(mode == "symmetric"))


@implements("pad")
def pad(array: TensorLike, pad_width: TensorLike, mode: str = "constant", *, constant_values: TensorLike = 0) -> Dense:
    x = tensor(array)
    if mode not in ("constant", "edge", "wrap", "reflect", "symmetric"):
        raise unsupported(f"mode={mode!r}", "use constant, edge, wrap, reflect or symmetric")
    widths = [list(map(size, pair)) for pair in _pairs(pad_width, rank(x), "pad_width")]
    if any(isinstance(width, int) and width < 0 for pair in widths for width in pair):
        raise InvalidArgumentError(f"pad_width cannot be negative, got {pad_width!r}")
    if mode == "constant":
        return _pad_constant(x, widths, constant_values) if widths else x
    for axis, (length, (before, after)) in enumerate(zip(dims(x), widths, strict=True)):
        if not all(isinstance(width, int) and width == 0 for width in (before, after)):
            x = raw.GatherV2(x, _sources(positions(-before, length + after), length, mode), axis)
    return x


@implements("lib.stride_tricks.sliding_window_view")
def sliding_window_view(x: TensorLike, window_shape: TensorLike, axis: Axes = None) -> Dense:
    x, widths = tensor(x), as_list(window_shape)
    axes = list(range(rank(x))) if axis is None else [axis_of(item, rank(x)) for item in as_list(axis)]
    if len(axes) != len(widths):
        raise ShapeError(f"window_shape has {len(widths)} sizes for {len(axes)} axes")
    for position, width in zip(axes, map(size, widths), strict=True):
        starts = positions(0, x.shape[position] - width + 1)
        windows = raw.GatherV2(x, starts[:, None] + positions(0, width), position)
        x = moveaxis(windows, position + 1, -1)
    return x
