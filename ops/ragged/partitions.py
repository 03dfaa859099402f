"""Row partitions, which say how the items of one level are grouped into rows.

A partition is one int32 or int64 tensor. A ragged one is its row splits. A uniform one is an empty tensor of shape
`[nrows, width, 0]`: it costs nothing, and its width is a dim like any other to feeds, traces and shape inference.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError, ShapeError
from opreg.graph import Tensor
from opreg.ops.array_tools import as_int64
from opreg.ops.ragged.sizes import (
    INT32,
    INT64,
    arange,
    as_size,
    dim_of,
    filled,
    is_equal,
    pick,
    size_of,
    vector,
    with_size,
)
from opreg.schema import DType
from opreg.shapes import Dim, DimLike

Partition: TypeAlias = Any
SPLITS_SUFFIX = "_splits"  # The input for the partition `(words)` is called `words_splits`.
_KEEPS_SPLITS = ("CheckCount", "CheckRowSplits", "CheckSamePartition", "CheckShape", "Identity", "StopGradient")


def uniform(nrows: Any, width: Any, dtype: DType) -> Partition:
    if dtype == INT32 and type(count := dim_of(nrows) * dim_of(width)) is int and count >= 2**31:
        raise InvalidArgumentError(f"{count} values overflow int32 row splits; use int64 splits")
    return raw.Fill(vector([nrows, width, 0]), np.zeros((), dtype))


def from_lengths(lengths: Any, dtype: DType) -> Partition:
    return raw.RowLengthsToSplits(lengths, out_type=dtype)


def is_uniform(partition: Partition) -> bool:
    return bool(partition.ndim == 3)


def nrows(partition: Partition) -> Any:
    return size_of(partition) if is_uniform(partition) else size_of(partition) - 1


def width(partition: Partition) -> Any:
    return size_of(partition, 1)


def with_nrows(partition: Partition, count: Any) -> Partition:
    if is_equal(own := nrows(partition), count) is False:
        raise ShapeError(f"expected {dim_of(count)} rows, got {dim_of(own)}")
    return with_size(partition, count if is_uniform(partition) else count + 1)


def splits(partition: Partition) -> Any:
    return from_lengths(lengths(partition), partition.dtype) if is_uniform(partition) else partition


def lengths(partition: Partition) -> Any:
    """The length of each row. Like the other vectors that are derived here, it is int64."""
    if is_uniform(partition):
        return filled(nrows(partition), width(partition))
    return as_int64(raw.RowSplitsToLengths(partition))


def starts(partition: Partition) -> Any:
    return as_int64(splits(partition))[:-1]


def row_ids(partition: Partition, count: Any) -> Any:
    """For each of the `count` items, its row."""
    return with_size(raw.RowSplitsToSegmentIds(splits(partition)), count)


def columns(partition: Partition, rows: Any) -> Any:
    """For each item, its place in its row. `rows` are the partition's `row_ids`."""
    return arange(size_of(rows)) - pick(as_int64(splits(partition)), rows)


def compose(nested: Sequence[Partition]) -> Partition:
    """The partition of the innermost items into the outermost rows."""
    outer = nested[0]
    for inner in nested[1:]:
        if is_uniform(outer) and is_uniform(inner):
            outer = uniform(nrows(outer), width(outer) * width(inner), outer.dtype)
        else:
            outer = pick(splits(inner), splits(outer))
    return outer


def common_dtype(partitions: Sequence[Partition]) -> DType:
    return INT32 if partitions and all(partition.dtype == INT32 for partition in partitions) else INT64


def cast(partition: Partition, dtype: DType) -> Partition:
    if partition.dtype == dtype:
        return partition
    if is_uniform(partition):
        return uniform(nrows(partition), width(partition), dtype)
    return as_int64(partition) if dtype == INT64 else from_lengths(raw.RowSplitsToLengths(partition), dtype)


def origin(partition: Partition) -> Partition:
    """The tensor that these splits are a checked or converted copy of."""
    while isinstance(partition, Tensor):
        op = partition.op
        if op.type in _KEEPS_SPLITS or (op.type == "Cast" and op.inputs[0].dtype == INT32):
            partition = op.inputs[0]
        elif op.type == "RowLengthsToSplits" and op.inputs[0].op.type == "RowSplitsToLengths":
            partition = op.inputs[0].op.inputs[0]
        else:
            break
    return partition


def known_splits(partition: Partition) -> Any:
    source = origin(partition)
    if isinstance(source, Tensor):
        return source.spec.value if source.spec.is_constant else None
    return source


def static_dim(partition: Partition) -> DimLike:
    """The entry in a static shape: the width, or a ragged dim that is named after the node that made the splits."""
    if is_uniform(partition):
        return partition.shape[1]  # type: ignore[no-any-return]
    source = origin(partition)
    if not isinstance(source, Tensor):
        return Dim.ragged()
    return Dim.ragged(as_label(source.name.removesuffix(":0").removesuffix(SPLITS_SUFFIX)))


def as_label(name: str) -> str:
    """`name` as a Python name, which is what a shape can show."""
    return re.sub(r"\W|^(?=\d)|^$", "_", name)


def is_shared(a: Partition, b: Partition) -> bool:
    """Whether the two are known to be the same, with no need to run anything."""
    if a is b:
        return True
    if is_uniform(a) or is_uniform(b):
        return a.ndim == b.ndim and bool(is_equal(nrows(a), nrows(b)) and is_equal(width(a), width(b)))
    if origin(a) is origin(b):
        return True
    first, second = known_splits(a), known_splits(b)
    return first is not None and second is not None and np.array_equal(first, second)


def merge(a: Partition, b: Partition) -> Partition:
    """The partition that both must be. Unless they are `is_shared`, it is an error or comes from a node that checks."""
    dtype = common_dtype([a, b])
    if is_shared(a, b):
        return a if a.dtype == dtype else b
    if is_equal(nrows(a), nrows(b)) is False:
        raise ShapeError(f"the numbers of rows must be equal, got {dim_of(nrows(a))} and {dim_of(nrows(b))}")
    if is_uniform(a) and is_uniform(b):
        if is_equal(width(a), width(b)) is False:
            raise ShapeError(f"the row lengths must be equal, got {static_dim(a)} and {static_dim(b)}")
        return raw.CheckShape(cast(a, dtype), vector([nrows(b), width(b), 0]))
    a, b = (splits(cast(partition, dtype)) for partition in sorted((a, b), key=is_uniform))
    first, second = known_splits(a), known_splits(b)
    if first is not None and second is not None:
        for row in np.flatnonzero(np.diff(first) != np.diff(second))[:1]:
            found = " and ".join(str(known[row + 1] - known[row]) for known in (first, second))
            raise ShapeError(f"the row lengths must be equal, but row {row} has lengths {found}")
    return raw.CheckSamePartition(a, b)


def longest(partition: Partition) -> Any:
    """The length of the longest row."""
    if is_uniform(partition):
        return width(partition)
    return as_size(raw.Maximum(raw.Max(lengths(partition), 0), 0))


def total(partition: Partition) -> Any:
    """The number of items, for when there are no values to count. Row ids give it a symbol."""
    if is_uniform(partition):
        return nrows(partition) * width(partition)
    return size_of(raw.RowSplitsToSegmentIds(partition)) if isinstance(partition, Tensor) else int(partition[-1])
