"""Takes dense and ragged tensors apart one level at a time, and puts them together. Every ragged op is built on it."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import ShapeError
from opreg.graph import Tensor, control_dependencies, convert_to_tensor, current_graph
from opreg.graph.scopes import within
from opreg.ops.array_tools import rank_of
from opreg.ops.dispatch import Ragged
from opreg.ops.ragged import partitions
from opreg.ops.ragged.partitions import Partition
from opreg.ops.ragged.sizes import arange, dim_of, is_equal, regroup, scalar, size_of, with_size
from opreg.schema import DType


class Levels(Ragged):
    """The data of a `RaggedTensor`: flat values under partitions of one dtype, outermost first."""

    __slots__ = ("_flat", "_partitions")
    _flat: Any
    _partitions: tuple[Partition, ...]
    _public: ClassVar[type[Levels]]  # `RaggedTensor`, which builds on this module.


def assemble(flat: Any, nested: tuple[Partition, ...]) -> Any:
    """A ragged tensor from parts that are known to fit."""
    result = object.__new__(Levels._public)
    result._flat, result._partitions = flat, nested
    return result


def nest(outer: Sequence[Partition], values: Any) -> Any:
    """`values`, dense or ragged, under more partitions. Mixed dtypes widen, and arrays join the others' graph."""
    if not outer:
        return values
    nested = (*outer, *partitions_of(values))
    if type(values) is np.ndarray and len(nested) == 1 and type(nested[0]) is np.ndarray:
        return assemble(values, nested)
    dtype = partitions.common_dtype(nested)
    parts = [flat_of(values), *(partitions.cast(partition, dtype) for partition in nested)]
    symbolic = [part for part in parts if isinstance(part, Tensor)]
    if 0 < len(symbolic) < len(parts):
        parts = list(map(within(current_graph() or symbolic[0].graph, convert_to_tensor), parts))
    return assemble(parts[0], tuple(parts[1:]))


def is_ragged(x: Any) -> bool:
    return isinstance(x, Levels)


def as_tensor(x: Any, dtype_hint: Any = None) -> Any:
    return x if is_ragged(x) else convert_to_tensor(x, dtype_hint=dtype_hint)


def flat_of(x: Any) -> Any:
    return x._flat if is_ragged(x) else x


def partitions_of(x: Any) -> tuple[Partition, ...]:
    return x._partitions if isinstance(x, Levels) else ()


def splits_dtype(*tensors: Any) -> DType:
    return partitions.common_dtype([partition for x in tensors for partition in partitions_of(x)])


def rank(x: Any) -> int:
    return rank_of(x, "a ragged op")


def count(x: Any) -> Any:
    """The size of the first axis."""
    return partitions.nrows(x._partitions[0]) if is_ragged(x) else size_of(x)


def counts(x: Any) -> list[Any]:
    """The number of items at each level: the rows first, and the flat values last."""
    return [*map(partitions.nrows, partitions_of(x)), size_of(flat_of(x))]


def with_count(x: Any, size: Any, what: str = "rows") -> Any:
    """`x`, checked to have `size` entries along its first axis."""
    if (is_same := is_equal(count(x), size)) is False:
        raise ShapeError(f"expected {dim_of(size)} {what}, got {dim_of(count(x))}")
    if is_same or not is_ragged(x):
        return x if is_same else with_size(x, size)
    checked = partitions.with_nrows(x._partitions[0], size)
    return nest([checked, *x._partitions[1:]], after([checked], x._flat))


def after(checks: Sequence[Any], x: Any) -> Any:
    """`x`, whose values wait for `checks`: a run that fetches only the values must make them too."""
    nodes = [check for check in checks if isinstance(check, Tensor)]
    if not nodes:
        return x
    waiting = control_dependencies(nodes)(lambda: nest(partitions_of(x), raw.Identity(flat_of(x))))
    return within(current_graph() or nodes[0].graph, waiting)()


def peel(x: Any, depth: int, dtype: DType) -> tuple[list[Partition], Any]:
    """The first `depth` partitions, and what is under them. Dense axes become uniform partitions of `dtype`."""
    nested, flat = list(partitions_of(x)), flat_of(x)
    if depth <= len(nested):
        return nested[:depth], assemble(flat, tuple(nested[depth:])) if depth < len(nested) else flat
    axes, rows = depth - len(nested) + 1, size_of(flat)
    for axis in range(1, axes):
        nested.append(partitions.uniform(rows, width := size_of(flat, axis), dtype))
        rows = rows * width
    return nested, regroup(flat, axes, [rows])


def fold(x: Any, keep: int = 0) -> Any:
    """`x` with its innermost uniform partitions as dense axes, apart from the first `keep` partitions."""
    nested, flat = list(partitions_of(x)), flat_of(x)
    while len(nested) > keep and partitions.is_uniform(nested[-1]):
        last = nested.pop()
        flat = regroup(flat, 1, [partitions.nrows(last), partitions.width(last)])
    return nest(nested, flat)


def align(tensors: Sequence[Any], depth: int) -> tuple[list[Partition], list[Any]]:
    """`peel` for tensors whose first `depth + 1` axes must be the same."""
    dtype = splits_dtype(*tensors)
    peeled = [peel(x, depth, dtype) for x in tensors]
    levels = list(zip(*(nested for nested, _ in peeled), strict=True))
    merged = [functools.reduce(partitions.merge, level) for level in levels]
    checks = [found for found, level in zip(merged, levels, strict=True) if not any(found is own for own in level)]
    size = count(peeled[0][1])
    return merged, [with_count(after(checks, values), size, "values" if depth else "rows") for _, values in peeled]


def take(x: Any, indices: Any) -> Any:
    """The rows of `x` that dense `indices` pick."""
    if not is_ragged(x):
        return raw.GatherV2(x, indices, 0)
    own, index_rank = x._partitions, rank(indices)
    if index_rank > 1:
        outer, indices = peel(indices, index_rank - 1, own[0].dtype)
        return nest(outer, take(x, indices))
    nested, flat = raw.RaggedGather(
        [*map(partitions.splits, own)], x._flat, indices, OUTPUT_RAGGED_RANK=len(own) + index_rank - 1
    )
    if not any(map(partitions.is_uniform, own)):
        return nest(nested, flat)
    # The op knows only splits, so widths are put back.
    rows = size_of(indices) if index_rank else 1
    result = []
    for before, found in zip(own, nested if index_rank else [None, *nested], strict=True):
        if partitions.is_uniform(before):
            rows = partitions.nrows(found) if rows is None else rows
            result.append(partitions.uniform(rows, partitions.width(before), before.dtype))
            rows = rows * partitions.width(before)
        else:
            result.append(found if found is None or rows is None else partitions.with_nrows(found, rows))
            rows = None
    return nest(result[1 - index_rank :], flat if rows is None else with_size(flat, rows))


def owners(nested: Sequence[Partition], values: Any) -> Any:
    """For each entry of `values`, the outermost row of `nested` that holds it."""
    return partitions.row_ids(partitions.compose(nested), count(values)) if nested else arange(count(values))


def select(x: Any, starts: Any, limits: Any, step: Any, dtype: DType) -> Any:
    """The ragged tensor whose row `i` is `x[starts[i]:limits[i]:step]`, with no clamping or wrapping."""
    row_splits, positions = raw.RaggedRange(starts, limits, scalar(step), Tsplits=dtype)
    return nest([row_splits], take(x, positions))
