"""Row partitions, which say how the items of one level are grouped into rows."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Sequence

import attrs
import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError, ShapeError
from opreg.graph import Dense, Tensor, TensorLike, TensorOrArray
from opreg.ops.array_tools import as_int64
from opreg.ops.ragged.sizes import (
    INT32,
    INT64,
    SizeLike,
    arange,
    as_size,
    dim_of,
    filled,
    is_equal,
    pick,
    scalar,
    size_of,
    vector,
    with_size,
)
from opreg.schema import DType
from opreg.schema.arrays import Array
from opreg.shapes import Dim, DimLike

SPLITS_SUFFIX = "_splits"  # The input for the partition `(words)` is called `words_splits`.
_KEEPS_SPLITS = ("CheckCount", "CheckRowSplits", "CheckSamePartition", "CheckShape", "Identity", "StopGradient")


@attrs.frozen
class Partition:  # No `ABC`, which would slow every `isinstance`.
    """One int32 or int64 tensor, which is all that feeds, traces and files see. `==` asks if it is the same tensor."""

    tensor: Dense = attrs.field(eq=id)

    @staticmethod
    def read(tensor: Dense) -> Partition:
        return Uniform(tensor) if tensor.ndim == 3 else Splits(tensor)

    @property
    def dtype(self) -> DType:
        return self.tensor.dtype

    @property
    @abstractmethod
    def nrows(self) -> SizeLike: ...

    @property
    @abstractmethod
    def static_dim(self) -> DimLike:
        """The entry in a static shape."""

    @abstractmethod
    def splits(self) -> Dense: ...

    @abstractmethod
    def lengths(self) -> Dense:
        """The length of each row. Like the other vectors that are derived here, it is int64."""

    @abstractmethod
    def longest(self) -> SizeLike:
        """The length of the longest row."""

    @abstractmethod
    def total(self) -> SizeLike:
        """The number of items, for when there are no values to count."""

    @abstractmethod
    def astype(self, dtype: DType) -> Partition: ...

    def starts(self) -> Dense:
        return as_int64(self.splits())[:-1]

    def row_ids(self, count: SizeLike) -> Dense:
        """For each of the `count` items, its row."""
        return with_size(raw.RowSplitsToSegmentIds(self.splits()), count)

    def columns(self, row_ids: Dense) -> Dense:
        """For each item, its place in its row."""
        return arange(size_of(row_ids)) - pick(as_int64(self.splits()), row_ids)

    def with_nrows(self, count: SizeLike) -> Partition:
        """This partition, checked to have `count` rows."""
        if is_equal(self.nrows, count) is False:
            raise ShapeError(f"expected {dim_of(count)} rows, got {dim_of(self.nrows)}")
        return type(self)(with_size(self.tensor, count if isinstance(self, Uniform) else count + 1))


@attrs.frozen
class Splits(Partition):
    """Rows of any lengths. Row `i` holds the items from `tensor[i]` up to `tensor[i + 1]`."""

    @classmethod
    def of_lengths(cls, lengths: TensorLike, dtype: DType) -> Splits:
        return cls(raw.RowLengthsToSplits(lengths, out_type=dtype))

    @property
    def nrows(self) -> SizeLike:
        return size_of(self.tensor) - 1

    @property
    def static_dim(self) -> DimLike:
        """A ragged dim, named after the node that made the splits."""
        source = self.origin
        if not isinstance(source, Tensor):
            return Dim.ragged()
        return Dim.ragged(as_label(source.name.removesuffix(":0").removesuffix(SPLITS_SUFFIX)))

    @property
    def origin(self) -> TensorOrArray:
        """The tensor that these splits are a checked or converted copy of."""
        source: TensorOrArray = self.tensor
        while isinstance(source, Tensor):
            op = source.op
            if op.type in _KEEPS_SPLITS or (op.type == "Cast" and op.inputs[0].dtype == INT32):
                source = op.inputs[0]
            elif op.type == "RowLengthsToSplits" and op.inputs[0].op.type == "RowSplitsToLengths":
                source = op.inputs[0].op.inputs[0]
            else:
                break
        return source

    @property
    def known(self) -> Array | None:
        """The splits, unless only a run will tell them."""
        source = self.origin
        if isinstance(source, Tensor):
            return source.spec.value if source.spec.is_constant else None
        return source

    def splits(self) -> Dense:
        return self.tensor

    def lengths(self) -> Dense:
        return as_int64(raw.RowSplitsToLengths(self.tensor))

    def longest(self) -> SizeLike:
        return as_size(raw.Maximum(raw.Max(self.lengths(), 0), 0))

    def total(self) -> SizeLike:
        if isinstance(self.tensor, Tensor):
            return size_of(raw.RowSplitsToSegmentIds(self.tensor))  # Row ids give it a symbol.
        return int(self.tensor[-1])

    def astype(self, dtype: DType) -> Splits:
        if self.dtype == dtype:
            return self
        if dtype == INT64:
            return Splits(as_int64(self.tensor))
        return Splits.of_lengths(raw.RowSplitsToLengths(self.tensor), dtype)  # A cast would wrap around.


@attrs.frozen
class Uniform(Partition):
    """Rows of one length. The tensor is an empty one of shape `[nrows, width, 0]`.

    So it costs nothing, and its width is a dim like any other to feeds, traces and shape inference.
    """

    @classmethod
    def of(cls, nrows: SizeLike, width: SizeLike, dtype: DType) -> Uniform:
        if dtype == INT32 and type(count := dim_of(nrows) * dim_of(width)) is int and count >= 2**31:
            raise InvalidArgumentError(f"{count} values overflow int32 row splits; use int64 splits")
        return cls(raw.Fill(vector([nrows, width, 0]), np.zeros((), dtype)))

    @property
    def nrows(self) -> SizeLike:
        return size_of(self.tensor)

    @property
    def width(self) -> SizeLike:
        return size_of(self.tensor, 1)

    @property
    def static_dim(self) -> DimLike:
        return dim_of(self.width)

    def splits(self) -> Dense:
        return Splits.of_lengths(self.lengths(), self.dtype).tensor

    def lengths(self) -> Dense:
        return filled(self.nrows, self.width)

    def longest(self) -> SizeLike:
        return self.width

    def total(self) -> SizeLike:
        return self.nrows * self.width

    def row_ids(self, count: SizeLike) -> Dense:
        return with_size(raw.FloorDiv(arange(self.total()), raw.Maximum(scalar(self.width), 1)), count)

    def astype(self, dtype: DType) -> Uniform:
        return self if self.dtype == dtype else Uniform.of(self.nrows, self.width, dtype)


def as_label(name: str) -> str:
    """`name` as a Python name, which is what a shape can show."""
    return re.sub(r"\W|^(?=\d)|^$", "_", name)


def compose(nested: Sequence[Partition]) -> Partition:
    """The partition of the innermost items into the outermost rows."""
    outer = nested[0]
    for inner in nested[1:]:
        if isinstance(outer, Uniform) and isinstance(inner, Uniform):
            outer = Uniform.of(outer.nrows, outer.width * inner.width, outer.dtype)
        else:
            outer = Splits(pick(inner.splits(), outer.splits()))
    return outer


def common_dtype(partitions: Sequence[Partition | TensorOrArray]) -> DType:
    return INT32 if partitions and all(partition.dtype == INT32 for partition in partitions) else INT64


def _is_shared(a: Partition, b: Partition) -> bool:
    """Whether the two are known to be the same, with no need to run anything."""
    if a.tensor is b.tensor:
        return True
    if isinstance(a, Uniform) and isinstance(b, Uniform):
        return bool(is_equal(a.nrows, b.nrows) and is_equal(a.width, b.width))
    if not (isinstance(a, Splits) and isinstance(b, Splits)):
        return False
    if a.origin is b.origin:
        return True
    first, second = a.known, b.known
    return first is not None and second is not None and np.array_equal(first, second)


def merge(a: Partition, b: Partition) -> Partition:
    """The partition that both must be. Unless that is known, it is an error or comes from a node that checks."""
    dtype = common_dtype([a, b])
    if _is_shared(a, b):
        return a if a.dtype == dtype else b
    if is_equal(a.nrows, b.nrows) is False:
        raise ShapeError(f"the numbers of rows must be equal, got {dim_of(a.nrows)} and {dim_of(b.nrows)}")
    if isinstance(a, Uniform) and isinstance(b, Uniform):
        if is_equal(a.width, b.width) is False:
            raise ShapeError(f"the row lengths must be equal, got {a.static_dim} and {b.static_dim}")
        return Uniform(raw.CheckShape(a.astype(dtype).tensor, vector([b.nrows, b.width, 0])))
    if isinstance(a, Uniform):  # The result is named after the first.
        a, b = b, a
    a, b = Splits(a.astype(dtype).splits()), Splits(b.astype(dtype).splits())
    first, second = a.known, b.known
    if first is not None and second is not None:
        for row in np.flatnonzero(np.diff(first) != np.diff(second))[:1]:
            found = " and ".join(str(known[row + 1] - known[row]) for known in (first, second))
            raise ShapeError(f"the row lengths must be equal, but row {row} has lengths {found}")
    return Splits(raw.CheckSamePartition(a.tensor, b.tensor))
