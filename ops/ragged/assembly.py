"""Puts ragged tensors together from partitions and values, and picks their rows."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import cast

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Dense, DTypeLike, TensorLike
from opreg.ops.ragged.levels import (
    AnyTensor,
    after,
    as_tensor,
    count,
    flat_of,
    is_ragged,
    partitions_of,
    peel,
    rank,
    splits_dtype,
    with_count,
)
from opreg.ops.ragged.partitions import Partition, Splits, Uniform, compose, merge
from opreg.ops.ragged.sizes import SizeLike, arange, is_equal, pick, regroup, scalar, size_of, with_size
from opreg.ops.ragged.tensor import RaggedTensor
from opreg.ops.types import Operand, RaggedOrDense
from opreg.schema import DType


def nest(outer: Sequence[Partition], values: AnyTensor) -> RaggedOrDense:
    """`values`, dense or ragged, under the partitions `outer`, if there are any."""
    return cast("RaggedOrDense", RaggedTensor._nest(outer, values) if outer else values)


def as_selector(x: Operand, dtype: DTypeLike) -> RaggedOrDense:
    """`as_tensor` for indices or a mask. Rows that are all empty, and so float32 by default, take `dtype`."""
    x = as_tensor(x, dtype)
    if is_ragged(x) and x.dtype == np.float32 and is_equal(size_of(flat_of(x)), 0):
        return nest(partitions_of(x), raw.Cast(flat_of(x), DstT=dtype))
    return x


def fold(x: AnyTensor, keep: int = 0) -> RaggedOrDense:
    """`x` with its innermost uniform partitions as dense axes, apart from the first `keep` partitions."""
    nested, flat = partitions_of(x), flat_of(x)
    while len(nested) > keep and isinstance(last := nested[-1], Uniform):
        flat = regroup(flat, 1, [last.nrows, last.width])
        nested.pop()
    return nest(nested, flat)


def align(tensors: Sequence[AnyTensor], depth: int) -> tuple[list[Partition], list[RaggedOrDense]]:
    """`peel` for tensors whose first `depth + 1` axes must be the same."""
    dtype = splits_dtype(*tensors)
    peeled = [peel(x, depth, dtype) for x in tensors]
    levels: list[tuple[Partition, ...]] = list(zip(*(nested for nested, _ in peeled), strict=True))
    merged = [functools.reduce(merge, level) for level in levels]
    checks = [found for found, level in zip(merged, levels, strict=True) if found not in level]
    size = count(peeled[0][1])
    return merged, [with_count(after(checks, values), size, "values" if depth else "rows") for _, values in peeled]


def take(x: AnyTensor, indices: Dense) -> RaggedOrDense:
    """The rows of `x` that dense `indices` pick."""
    own = partitions_of(x)
    if not own:
        return nest([], pick(flat_of(x), indices))
    index_rank = rank(indices)
    if index_rank > 1:
        outer, indices = peel(indices, index_rank - 1, own[0].dtype)
        return nest(outer, take(x, indices))
    picked, flat = raw.RaggedGather(
        [partition.splits() for partition in own], flat_of(x), indices, OUTPUT_RAGGED_RANK=len(own) + index_rank - 1
    )
    nested: list[Partition] = list(map(Splits, picked))
    if not any(isinstance(partition, Uniform) for partition in own):
        return nest(nested, flat)
    if index_rank:
        return _with_widths(own, nested, flat, size_of(indices))
    return _with_widths(own[1:], nested, flat, own[0].width if isinstance(own[0], Uniform) else None)


def _with_widths(own: list[Partition], picked: list[Partition], flat: Dense, rows: SizeLike | None) -> RaggedOrDense:
    """RaggedGather knows only splits, so those of `own` that were uniform become so again. `rows` may be unknown."""
    nested: list[Partition] = []
    for before, found in zip(own, picked, strict=True):
        if isinstance(before, Uniform):
            rows = found.nrows if rows is None else rows
            nested.append(Uniform.of(rows, before.width, before.dtype))
            rows = rows * before.width
        else:
            nested.append(found if rows is None else found.with_nrows(rows))
            rows = None
    return nest(nested, flat if rows is None else with_size(flat, rows))


def owners(nested: Sequence[Partition], values: AnyTensor) -> Dense:
    """For each entry of `values`, the outermost row of `nested` that holds it."""
    return compose(nested).row_ids(count(values)) if nested else arange(count(values))


def select(x: AnyTensor, starts: TensorLike, limits: TensorLike, step: int | Dense, dtype: DType) -> RaggedOrDense:
    """The ragged tensor whose row `i` is `x[starts[i]:limits[i]:step]`, with no clamping or wrapping."""
    row_splits, positions = raw.RaggedRange(starts, limits, scalar(step), Tsplits=dtype)
    return nest([Splits(row_splits)], take(x, positions))
