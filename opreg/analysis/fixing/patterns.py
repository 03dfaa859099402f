"""Constants whose content follows a rule along an axis, and so can be made at any size."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from opreg.schema.arrays import Array
from opreg.shapes import DimLike

if TYPE_CHECKING:
    from opreg.formats.onnx.editing import ModelEditor

_MOST_INDEX_STEP = 2  # A longer step between indices may itself be a size, as in `arange(batch)*seq`.
_ROUNDING = 1e-6
_HUGE = 1e3  # From here on, numbers are taken for a mask's.


def stretchable_axes(array: Array) -> list[int]:
    """Those along which `array` repeats or counts, or that hold a triangle."""
    if array.dtype.kind not in "biuf" or not array.size:
        return []
    axes = [axis for axis, size in enumerate(array.shape) if size > 1]
    return axes if triangle_values(array) is not None else [axis for axis in axes if _is_regular(array, axis)]


def _is_regular(array: Array, axis: int) -> bool:
    rows = np.moveaxis(array, axis, 0)
    # A corner first, so that a large weight is turned down without being read.
    corner = rows[(slice(None), *[slice(2)] * (rows.ndim - 1))][:4]
    return (np.allclose(corner, corner[0], atol=1e-4) or _repeats_or_counts(corner)) and _repeats_or_counts(rows)


def _are_alike(a: Array, b: Array) -> bool:
    """An exporter that folds a layer for a whole batch may round each sample differently."""
    if a.dtype.kind != "f":
        return bool((a == b).all())
    ordinary = np.abs(b[np.abs(b) < _HUGE])
    return bool(np.allclose(a, b, rtol=_ROUNDING, atol=_ROUNDING * ordinary.max(initial=0)))


def _repeats_or_counts(rows: Array) -> bool:
    if _are_alike(rows, rows[0]):
        return True
    if rows.dtype.kind == "b" or not np.isfinite(rows).all():
        return False
    steps = np.diff(rows.astype(np.float64), axis=0)
    step, first = steps[0], rows[0]
    is_even = (steps == step).all() and (step == np.round(step)).all()
    is_short = np.abs(step).max() <= (1 if len(rows) == 2 else _MOST_INDEX_STEP if rows.dtype.kind != "f" else np.inf)
    # A count that ends at 0, such as `7..0` or `-7..0`, starts at a number that depends on the size.
    has_fixed_start = np.ravel(first)[0] == 0 or ((step >= 0) & ((step == 0) | (first > -1))).all()
    return bool(is_even and is_short and has_fixed_start)


def triangle_values(array: Array) -> Array | None:
    """The values below, on and above the diagonal that ends in the last corner, if the array has no others."""
    if array.ndim < 2 or not 2 <= array.shape[-2] <= array.shape[-1]:
        return None
    rows, columns = array.shape[-2:]
    matrix = array[(0,) * (array.ndim - 2)]
    values = np.stack([matrix[-1, 0], matrix[-1, -1], matrix[0, -1]])
    if (values == values[0]).all() or matrix[-2, -2] != values[1]:
        return None
    sides = np.sign(np.arange(columns) - np.arange(rows)[:, None] - (columns - rows))
    return values if (array == values[sides + 1]).all() else None


def count_start(array: Array) -> int | None:
    """The first number, if the array counts up in ones."""
    if array.dtype.kind == "b" or array.size < 2 or not float(first := array.flat[0]).is_integer():
        return None
    return int(first) if int(first) + 1 == array.flat[1] != first else None


def describe(array: Array) -> str:
    if triangle_values(array) is not None:
        return "triangular mask"
    return "filled constant" if (array == array.flat[0]).all() else "constant that repeats or counts"


def write_stretched(editor: ModelEditor, array: Array, dims: Sequence[DimLike], shift: DimLike) -> str | None:
    """`array` continued to the shape `dims`, plus `shift`. None if the rules of its axes do not add up to it."""
    axes = [axis for axis, dim in enumerate(dims) if not isinstance(dim, int)]
    if (values := triangle_values(array)) is not None:
        rows, columns = dims[-2:]
        distance = editor.add("Sub", editor.positions(columns, 0), editor.positions(rows, 1))
        side = editor.add("Sign", editor.add("Sub", distance, editor.size(columns - rows)))
        name = editor.add("Gather", editor.constant(values), editor.add("Add", side, editor.size(1)))
        return editor.add("Expand", name, editor.sizes(dims))

    def corner(second: int | None = None) -> Array:
        ends = {axis: slice(1, 2) if axis == second else slice(1) for axis in axes}
        return array[tuple(ends.get(axis, slice(None)) for axis in range(array.ndim))]

    name, rebuilt = editor.constant(corner()), corner()
    for axis in axes:
        if not _are_alike(corner(axis), corner()):
            step, trailing = corner(axis) - corner(), array.ndim - 1 - axis
            rebuilt = rebuilt + step * np.arange(array.shape[axis]).reshape(-1, *[1] * trailing)
            counts = editor.cast(editor.positions(dims[axis], trailing), array.dtype)
            name = editor.add("Add", name, editor.add("Mul", counts, editor.constant(step)))
    if not isinstance(shift, int):
        name = editor.add("Add", name, editor.cast(editor.size(shift), array.dtype))
    return editor.add("Expand", name, editor.sizes(dims)) if _are_alike(rebuilt, array) else None
