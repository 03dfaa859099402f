"""Broadcasts ragged and dense tensors against each other, down to flat values that dense ops can combine.

A uniform axis of size 1 stretches to any other, ragged ones included. A ragged axis never stretches.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from opreg import builtin_ops as raw
from opreg.errors import ShapeError
from opreg.ops.ragged import partitions
from opreg.ops.ragged.levels import after, as_tensor, counts, flat_of, is_ragged, partitions_of, rank, splits_dtype
from opreg.ops.ragged.partitions import Partition
from opreg.ops.ragged.sizes import (
    Size,
    arange,
    as_size,
    dim_of,
    filled,
    is_equal,
    pick,
    regroup,
    scalar,
    size_of,
    vector,
    with_size,
)
from opreg.schema import DType
from opreg.shapes import Dim, Shape, equal
from opreg.shapes.forcing import TRACING

_SCALARS = (bool, int, float, complex, str, bytes, Dim, type(None))
_ONLY = "only"  # In place of indices: the operand has one item, which serves for all.


def _decide(a: Any, b: Any) -> bool | None:
    """`is_equal`, except that a traced function is specialised on the answer, which spares every call some gathers."""
    truth, tracing = equal(dim_of(a), dim_of(b)), TRACING.get()
    if isinstance(truth, bool) or (tracing is not None and truth.symbols <= tracing.sizes.keys()):
        return bool(truth)
    return None


def _is_width(axis: Any) -> bool:
    return isinstance(axis, int | Size)


def _broadcast_widths(a: Any, b: Any) -> Any:
    if is_equal(b, 1) or is_equal(a, 1):
        return a if is_equal(b, 1) else b
    if (is_same := _decide(a, b)) or (b_is_one := _decide(b, 1)):
        return a
    if a_is_one := _decide(a, 1):
        return b
    if is_same is a_is_one is b_is_one is False:
        raise ShapeError(f"the sizes {dim_of(a)} and {dim_of(b)} differ, and neither is 1")
    return as_size(pick(raw.BroadcastArgs(vector([a]), vector([b])), 0))


class _Operand:
    """`axes` holds a width or a ragged partition for each outer axis of the result.

    `index` says which of its items stands at each of the result's, at the level reached; None if they are the same.
    """

    def __init__(self, x: Any, ndim: int, depth: int) -> None:
        own, flat, lead = partitions_of(x), flat_of(x), ndim - rank(x)
        sizes, spanned = counts(x), depth + 1 - lead - len(own)
        inner = [size_of(flat, axis) for axis in range(1, spanned)]
        self.axes = [*[1] * lead, sizes[0], *(partitions.width(p) if partitions.is_uniform(p) else p for p in own)]
        self.axes += inner
        self.counts = [1] * lead + sizes
        self.flat = regroup(flat, spanned, [math.prod(inner, start=sizes[-1])])
        self.index: Any = None

    def indices(self, rows: Any) -> Any:
        return arange(rows) if self.index is None else filled(rows, 0) if self.index is _ONLY else self.index


class _Level:
    """One axis of the result: `rows` rows, which hold `total` items."""

    def __init__(self, operands: list[_Operand], axis: int, rows: Any, dtype: DType, is_exact: bool) -> None:
        self.axis, self.rows, self.dtype, self.is_exact = axis, rows, dtype, is_exact
        self.checks: list[Any] = []
        ragged = [operand for operand in operands if not _is_width(operand.axes[axis])]
        self.width = None
        if ragged:
            self.partition, *others = map(self._seen_partition, ragged)
            for other in others:
                self._require(other)
            whole = [operand for operand in ragged if operand.index is None]
            self.total = whole[0].counts[axis] if whole else partitions.total(self.partition)
        else:
            widths = [operand.axes[axis] for operand in operands]
            self.width = widths[0] if is_exact else functools.reduce(_broadcast_widths, widths)
            self.total = rows * self.width

    @functools.cached_property
    def partition(self) -> Partition:
        return partitions.uniform(self.rows, self.width, self.dtype)

    @functools.cached_property
    def row_ids(self) -> Any:
        return partitions.row_ids(self.partition, self.total)

    def _seen_partition(self, operand: _Operand) -> Partition:
        own = operand.axes[self.axis]
        if operand.index is None:
            return own
        return partitions.from_lengths(pick(partitions.lengths(own), operand.indices(self.rows)), self.dtype)

    def _require(self, other: Partition) -> None:
        merged = partitions.merge(self.partition, other)
        if merged is not self.partition and merged is not other:
            self.checks.append(merged)
        self.partition = merged

    def _stretches(self, width: Any) -> bool | None:
        if self.is_exact or (self.width is not None and not is_equal(width, 1) and _decide(width, self.width)):
            return False
        return False if is_equal(self.width if self.width is not None else -1, 1) else _decide(width, 1)

    def descend(self, operand: _Operand) -> None:
        """Moves the operand's index from the rows of this level to its items."""
        own = operand.axes[self.axis]
        stretches = _is_width(own) and self._stretches(own)
        if stretches:
            is_only = operand.index is _ONLY or (operand.index is None and is_equal(self.rows, 1))
            if is_only or operand.index is None:
                operand.index = _ONLY if is_only else self.row_ids
            else:
                operand.index = pick(operand.index, self.row_ids)
            return
        if stretches is None:
            is_one = raw.Equal(scalar(own), 1)
            if self.width is None:
                lengths = raw.SelectV2(is_one, partitions.lengths(self.partition), scalar(own))
                self._require(partitions.from_lengths(lengths, self.dtype))
        elif _is_width(own) and (self.width is None or not is_equal(own, self.width)):
            self._require(partitions.uniform(self.rows, own, self.dtype))
        if stretches is False and operand.index is None:
            return
        rows, columns = operand.indices(self.rows), partitions.columns(self.partition, self.row_ids)
        starts = rows * scalar(own) if _is_width(own) else pick(partitions.starts(own), rows)
        operand.index = pick(starts, self.row_ids) + (
            columns if stretches is False else raw.SelectV2(is_one, 0, columns)
        )


def _are_aligned(tensors: list[Any]) -> bool:
    """Whether all have the very same partitions, over as many values of one rank."""
    first, *others = tensors
    return all(
        list(map(id, partitions_of(x))) == list(map(id, partitions_of(first)))
        and x.ndim is not None
        and x.ndim == first.ndim
        and is_equal(size_of(flat_of(x)), size_of(flat_of(first)))
        for x in others
    )


def broadcast(values: Sequence[Any], exact_axis: int | None = None) -> tuple[list[Partition], list[Any]]:
    """The partitions of the result, and for each value what a dense op should take in its place.

    Along `exact_axis`, which counts from the end, the tensors must be the same without stretching.
    """
    hint = next((x.dtype for x in values if getattr(getattr(x, "dtype", None), "kind", "b") != "b"), None)
    values = [x if type(x) in _SCALARS else as_tensor(x, hint) for x in values]
    tensors = {place: x for place, x in enumerate(values) if type(x) not in _SCALARS and x.ndim != 0}
    if _are_aligned(list(tensors.values())) and (exact_axis is None or len(tensors) == 1):
        return list(partitions_of(next(iter(tensors.values())))), [flat_of(value) for value in values]
    ndim = max(map(rank, tensors.values()))
    depth = max(ndim - rank(flat_of(x)) for x in tensors.values() if is_ragged(x))
    operands = {place: _Operand(x, ndim, depth) for place, x in tensors.items() if rank(x) >= ndim - depth}
    dtype, rows, nested = splits_dtype(*values), 1, []
    checks: list[Any] = []
    try:
        for axis in range(depth + 1):
            level = _Level(list(operands.values()), axis, rows, dtype, is_exact=axis - ndim == exact_axis)
            for operand in operands.values():
                level.descend(operand)
            nested += [partitions.cast(level.partition, dtype)] if axis else []
            rows, checks = level.total, checks + level.checks
        for place, operand in operands.items():
            flat = operand.flat
            if operand.index is not _ONLY:
                flat = with_size(flat, rows) if operand.index is None else pick(flat, operand.index)
            values[place], checks = after(checks, flat), []
        if exact_axis is not None and ndim + exact_axis > depth:
            first, *others = tensors
            for place in others:
                size = size_of(values[first], rank(values[first]) + exact_axis)
                values[place] = with_size(values[place], size, rank(values[place]) + exact_axis)
    except ShapeError as error:
        shapes = " and ".join(str(Shape(x.shape)) for x in tensors.values())
        raise ShapeError(f"the shapes {shapes} do not broadcast: {error.message}") from None
    return nested, values
