"""Broadcasts ragged and dense tensors against each other, down to flat values that dense ops can combine.

A uniform axis of size 1 stretches to any other, ragged ones included. A ragged axis never stretches.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import cast

from opreg import builtin_ops as raw
from opreg.errors import ShapeError
from opreg.graph import Dense
from opreg.graph.operators import dtypes_among
from opreg.ops.ragged.levels import (
    AnyTensor,
    after,
    as_tensor,
    counts,
    flat_of,
    is_ragged,
    partitions_of,
    rank,
    splits_dtype,
)
from opreg.ops.ragged.partitions import Partition, Splits, Uniform, merge
from opreg.ops.ragged.sizes import (
    SizeLike,
    arange,
    as_size,
    dim_of,
    filled,
    is_equal,
    pick,
    product,
    regroup,
    scalar,
    size_of,
    vector,
    with_size,
)
from opreg.ops.types import Operand, RaggedOrDense
from opreg.schema import DType
from opreg.shapes import Dim, Shape, equal
from opreg.shapes.forcing import TRACING

_SCALARS = (bool, int, float, complex, str, bytes, Dim, type(None))


class _Only:
    """In place of indices: the operand has one item, which serves for all."""


def _decide(a: SizeLike, b: SizeLike) -> bool | None:
    """`is_equal`, except that a traced function is specialised on the answer, which spares every call some gathers."""
    truth, tracing = equal(dim_of(a), dim_of(b)), TRACING.get()
    if isinstance(truth, bool) or (tracing is not None and truth.symbols <= tracing.sizes.keys()):
        return bool(truth)
    return None


def _broadcast_widths(a: SizeLike, b: SizeLike) -> SizeLike:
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

    def __init__(self, x: AnyTensor, ndim: int, depth: int) -> None:
        own, flat, lead = partitions_of(x), flat_of(x), ndim - rank(x)
        sizes, spanned = counts(x), depth + 1 - lead - len(own)
        inner = [size_of(flat, axis) for axis in range(1, spanned)]
        middle = [partition.width if isinstance(partition, Uniform) else partition for partition in own]
        self.axes: list[SizeLike | Partition] = [*[1] * lead, sizes[0], *middle, *inner]
        self.counts: list[SizeLike] = [*[1] * lead, *sizes]
        self.flat = regroup(flat, spanned, [product([sizes[-1], *inner])])
        self.index: Dense | _Only | None = None

    def indices(self, rows: SizeLike) -> Dense:
        if self.index is None:
            return arange(rows)
        return filled(rows, 0) if isinstance(self.index, _Only) else self.index


class _Level:
    """One axis of the result: `rows` rows, which hold `total` items. It has a `width` unless it is ragged."""

    def __init__(self, operands: list[_Operand], axis: int, rows: SizeLike, dtype: DType, is_exact: bool) -> None:
        self.axis, self.rows, self.dtype, self.is_exact = axis, rows, dtype, is_exact
        self.checks: list[Partition] = []
        self.width: SizeLike | None = None
        widths = [own for operand in operands if not isinstance(own := operand.axes[axis], Partition)]
        ragged = {operand: seen for operand in operands if isinstance(seen := operand.axes[axis], Partition)}
        if ragged:
            self.partition, *others = map(self._seen_partition, ragged, ragged.values())
            for other in others:
                self._require(other)
            whole = [operand for operand in ragged if operand.index is None]
            self.total = whole[0].counts[axis] if whole else self.partition.total()
        else:
            self.width = widths[0] if is_exact else functools.reduce(_broadcast_widths, widths)
            self.total = rows * self.width

    @functools.cached_property
    def partition(self) -> Partition:
        assert self.width is not None  # A ragged level is given its partition.
        return Uniform.of(self.rows, self.width, self.dtype)

    @functools.cached_property
    def row_ids(self) -> Dense:
        return self.partition.row_ids(self.total)

    def _seen_partition(self, operand: _Operand, own: Partition) -> Partition:
        if operand.index is None:
            return own
        return Splits.of_lengths(pick(own.lengths(), operand.indices(self.rows)), self.dtype)

    def _require(self, other: Partition) -> None:
        merged = merge(self.partition, other)
        if merged not in (self.partition, other):
            self.checks.append(merged)
        self.partition = merged

    def _stretches(self, width: SizeLike) -> bool | None:
        if self.is_exact or (self.width is not None and not is_equal(width, 1) and _decide(width, self.width)):
            return False
        return False if self.width is not None and is_equal(self.width, 1) else _decide(width, 1)

    def descend(self, operand: _Operand) -> None:
        """Moves the operand's index from the rows of this level to its items."""
        own = operand.axes[self.axis]
        if isinstance(own, Partition):
            if operand.index is not None:
                operand.index = pick(pick(own.starts(), operand.indices(self.rows)), self.row_ids) + self._columns()
        elif (stretches := self._stretches(own)) is None:
            self._descend_if_stretched(operand, scalar(own))
        elif stretches:
            self._stretch(operand)
        else:
            if self.width is None or not is_equal(own, self.width):
                self._require(Uniform.of(self.rows, own, self.dtype))
            if operand.index is not None:
                operand.index = pick(operand.indices(self.rows) * scalar(own), self.row_ids) + self._columns()

    def _columns(self) -> Dense:
        return self.partition.columns(self.row_ids)

    def _stretch(self, operand: _Operand) -> None:
        if operand.index is None:
            operand.index = _Only() if is_equal(self.rows, 1) else self.row_ids
        elif not isinstance(operand.index, _Only):
            operand.index = pick(operand.index, self.row_ids)

    def _descend_if_stretched(self, operand: _Operand, width: Dense) -> None:
        """For a `width` of which only a run will tell whether it is 1."""
        is_one = raw.Equal(width, 1)
        if self.width is None:
            self._require(Splits.of_lengths(raw.SelectV2(is_one, self.partition.lengths(), width), self.dtype))
        starts = pick(operand.indices(self.rows) * width, self.row_ids)
        operand.index = starts + raw.SelectV2(is_one, 0, self._columns())


def _are_aligned(tensors: Sequence[AnyTensor]) -> bool:
    """Whether all have the very same partitions, over as many values of one rank."""
    first, *others = tensors
    return all(
        partitions_of(x) == partitions_of(first)
        and x.ndim is not None
        and x.ndim == first.ndim
        and is_equal(size_of(flat_of(x)), size_of(flat_of(first)))
        for x in others
        if x is not first
    )


def broadcast(
    values: Sequence[Operand | None], exact_axis: int | None = None, repeats: bool = False
) -> tuple[list[Partition], list[Dense]]:
    """The partitions of the result, and for each value what a dense op should take in its place.

    Python scalars and None stay as they are. Along `exact_axis`, which counts from the end, the tensors must be the
    same without stretching. A single item is left for the dense op to stretch, unless it `repeats` here.
    """
    hint = next((dtype for dtype in dtypes_among(*values) if getattr(dtype, "kind", "b") != "b"), None)
    given = cast("Sequence[RaggedOrDense]", values)
    converted = [x if type(x) in _SCALARS else as_tensor(x, hint) for x in given]  # type: ignore[comparison-overlap]
    tensors = {place: x for place, x in enumerate(converted) if getattr(x, "ndim", 0) != 0}
    flats = list(map(flat_of, converted))
    if _are_aligned(list(tensors.values())) and (exact_axis is None or len(tensors) == 1):
        return partitions_of(next(iter(tensors.values()))), flats
    try:
        nested, stretched = _broadcast(tensors, exact_axis, repeats)
    except ShapeError as error:
        shapes = " and ".join(str(Shape(x.shape)) for x in tensors.values())
        raise ShapeError(f"the shapes {shapes} do not broadcast: {error.message}") from None
    return nested, [stretched.get(place, flat) for place, flat in enumerate(flats)]


def _broadcast(
    tensors: Mapping[int, AnyTensor], exact_axis: int | None, repeats: bool
) -> tuple[list[Partition], dict[int, Dense]]:
    ndim = max(map(rank, tensors.values()))
    depth = max(ndim - rank(flat_of(x)) for x in tensors.values() if is_ragged(x))
    operands = {place: _Operand(x, ndim, depth) for place, x in tensors.items() if rank(x) >= ndim - depth}
    dtype = splits_dtype(*tensors.values())
    rows: SizeLike = 1
    nested: list[Partition] = []
    checks: list[Partition] = []
    for axis in range(depth + 1):
        level = _Level(list(operands.values()), axis, rows, dtype, is_exact=axis - ndim == exact_axis)
        for operand in operands.values():
            level.descend(operand)
        if axis:
            nested.append(level.partition.astype(dtype))
        rows, checks = level.total, checks + level.checks
    flats = {place: flat_of(x) for place, x in tensors.items()}
    for place, operand in operands.items():
        flat = operand.flat
        if repeats or not isinstance(operand.index, _Only):
            flat = with_size(flat, rows) if operand.index is None else pick(flat, operand.indices(rows))
        flats[place], checks = after(checks, flat), []
    if exact_axis is not None and ndim + exact_axis > depth:
        first, *others = flats
        size = size_of(flats[first], rank(flats[first]) + exact_axis)
        for place in others:
            flats[place] = with_size(flats[place], size, rank(flats[place]) + exact_axis)
    return nested, flats
