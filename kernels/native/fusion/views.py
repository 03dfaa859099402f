"""Where a tensor's elements lie: a buffer, and symbolic strides into it."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import attrs

from opreg.graph import Tensor
from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType
from opreg.shapes import DimLike
from opreg.shapes.dim import is_same

Dims: TypeAlias = tuple[DimLike, ...]
Axes: TypeAlias = tuple[tuple[DimLike, DimLike], ...]  # Sizes with their strides, the slowest first.


def is_one(dim: DimLike) -> bool:
    return type(dim) is int and dim == 1


def is_zero(dim: DimLike) -> bool:
    return type(dim) is int and dim == 0


@functools.lru_cache(4096)
def _symbolic_product(a: DimLike, b: DimLike) -> DimLike:
    return a * b


def times(a: DimLike, b: DimLike) -> DimLike:
    """The layers of a model multiply the same few dims again and again."""
    return a * b if type(a) is int and type(b) is int else _symbolic_product(a, b)


def count_of(dims: Iterable[DimLike]) -> DimLike:
    count: DimLike = 1
    for dim in dims:
        count = times(count, dim)
    return count


def same_dims(a: Sequence[DimLike], b: Sequence[DimLike]) -> bool:
    return len(a) == len(b) and all(map(is_same, a, b))


def dense_strides(dims: Dims, step: DimLike = 1) -> Dims:
    strides = []
    for dim in reversed(dims):
        strides.append(step)
        step = times(step, dim)
    return tuple(reversed(strides))


def joined(axes: Iterable[tuple[DimLike, DimLike]]) -> Axes:
    """The fewest axes that visit the same offsets in the same order."""
    kept: list[tuple[DimLike, DimLike]] = []
    for dim, stride in axes:
        if is_one(dim):
            continue
        if kept and is_same(kept[-1][1], times(dim, stride)):
            kept[-1] = times(kept[-1][0], dim), stride
        else:
            kept.append((dim, stride))
    return tuple(kept)


def single_stride(axes: Iterable[tuple[DimLike, DimLike]]) -> DimLike | None:
    """The step from each element to the next, if that is always the same."""
    merged = joined(axes)
    return 1 if not merged else merged[0][1] if len(merged) == 1 else None


@attrs.define(eq=False)
class Buffer:
    """Dense memory: a constant `array`, a `tensor` that another step gives, or else what stages write."""

    dtype: DType
    dims: Dims
    array: Array | None = None
    tensor: Tensor | None = None
    exported: Tensor | None = None  # The tensor that other steps know it as.

    @property
    def is_written_here(self) -> bool:
        return self.array is None and self.tensor is None


@attrs.frozen(eq=False)
class View:
    buffer: Buffer
    dims: Dims
    strides: Dims
    offset: DimLike = 0

    @classmethod
    def whole(cls, buffer: Buffer) -> View:
        return cls(buffer, buffer.dims, dense_strides(buffer.dims))

    @classmethod
    def fresh(cls, dtype: DType, dims: Dims) -> View:
        return cls.whole(Buffer(dtype, dims))

    @property
    def axes(self) -> Axes:
        return tuple(zip(self.dims, self.strides, strict=True))

    @property
    def is_whole(self) -> bool:
        """Whether it is all of its buffer, in order."""
        stride = single_stride(self.axes)
        is_dense = stride is not None and is_one(stride) and is_zero(self.offset)
        return is_dense and is_same(count_of(self.dims), count_of(self.buffer.dims))

    def transposed(self, order: Sequence[int]) -> View:
        return self.with_axes([self.axes[axis] for axis in order])

    def with_axes(self, axes: Sequence[tuple[DimLike, DimLike]]) -> View:
        return View(self.buffer, tuple([dim for dim, _ in axes]), tuple([stride for _, stride in axes]), self.offset)

    def broadcast(self, dims: Dims) -> View | None:
        """None unless each axis provably either has the size or stretches to it."""
        strides: list[DimLike] = [0] * (len(dims) - len(self.dims))
        for own, stride, wanted in zip(self.dims, self.strides, dims[len(strides) :], strict=True):
            if not is_one(own) and not is_same(own, wanted):
                return None
            strides.append(0 if is_one(own) else stride)
        return View(self.buffer, dims, tuple(strides), self.offset)

    def sliced(self, axis: int, start: DimLike, length: DimLike, step: int = 1) -> View:
        dims, strides = list(self.dims), list(self.strides)
        dims[axis], strides[axis] = length, times(strides[axis], step)
        return View(self.buffer, tuple(dims), tuple(strides), self.offset + times(start, self.strides[axis]))

    def reshaped(self, dims: Dims) -> View | None:
        """None where that would take a copy."""
        strides: list[DimLike] = []
        remaining = list(dims)
        for size, stride in joined(self.axes):
            taken: list[DimLike] = []
            while not is_same(count_of(taken), size):
                if not remaining:
                    return None
                taken.append(remaining.pop(0))
            strides += dense_strides(tuple(taken), stride)
        if not all(map(is_one, remaining)):
            return None
        return View(self.buffer, dims, (*strides, *[1] * len(remaining)), self.offset)

    def as_rows(self, split: int) -> Access | None:
        """With the axes before `split` as the rows; None unless the rest step as one."""
        axes = self.axes
        step = single_stride(axes[split:])
        return None if step is None else Access(self.buffer, self.offset, step, axes[:split])


@attrs.frozen(eq=False)
class Access:
    """How a stage reads or writes a buffer: element `(row, column)` is at `offset + rows(row) + column*step`."""

    buffer: Buffer
    offset: DimLike
    step: DimLike
    rows: Axes
    dtype: DType | None = None  # If not the buffer's.
