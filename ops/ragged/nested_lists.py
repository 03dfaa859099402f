"""Reads nested lists and arrays as partitions and flat values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from opreg import graph
from opreg.errors import DTypeError, InvalidArgumentError, ShapeError
from opreg.graph import Composite, Dense, DTypeLike, Tensor, TensorLike
from opreg.graph.conversion import as_dense
from opreg.graph.scopes import eagerly
from opreg.limits import MAX_RANK
from opreg.ops.ragged.partitions import Splits
from opreg.ops.ragged.sizes import INT64, static_int
from opreg.schema import DType
from opreg.schema.arrays import Array

_ROWS = (list, tuple, range, np.ndarray)


def _are_rows(items: Sequence[object], depth: int) -> bool:
    """Whether the items at one depth are rows rather than scalars. They cannot be some of each."""
    kinds = set(map(type, items))
    if any(issubclass(kind, Tensor | Composite) for kind in kinds):
        raise DTypeError("ragged.constant takes lists and arrays; join tensors with opreg.ragged.stack")
    answers = {issubclass(kind, _ROWS) for kind in kinds if not issubclass(kind, np.ndarray)}
    if any(issubclass(kind, np.ndarray) for kind in kinds):
        answers.update(item.ndim > 0 for item in items if isinstance(item, np.ndarray))
    if len(answers) > 1:
        raise InvalidArgumentError(f"all scalars must be nested equally deep, but depth {depth} has scalars and rows")
    return answers == {True}


def _unnest(pylist: TensorLike) -> tuple[list[Array], list[TensorLike] | Array]:
    """The lengths of the rows at each depth, from the outermost list on, and the scalars under them."""
    levels: list[Array] = []
    items: list[Any] = [pylist]
    while _are_rows(items, len(levels)):
        if len(levels) == MAX_RANK:
            raise ShapeError(f"the lists nest deeper than the limit of {MAX_RANK}")
        levels.append(np.fromiter(map(len, items), INT64, len(items)))
        arrays = [item for item in items if type(item) is not list or item]
        if arrays and all(isinstance(item, np.ndarray) and item.dtype != object for item in arrays):
            arrays = [item for item in arrays if len(item)] or arrays[:1]  # NumPy's empty arrays default to float64.
            if len({item.shape[1:] for item in arrays}) == 1:
                joined = np.concatenate(arrays)
                for axis in range(1, joined.ndim):
                    levels.append(np.full(math.prod(joined.shape[:axis]), joined.shape[axis], INT64))
                return levels, joined.ravel()
        items = list(chain.from_iterable(items))
    return levels, items


def _width(lengths: Array, axis: int, wanted: int | None) -> int:
    found = int(lengths[0]) if wanted is None and len(lengths) else wanted or 0
    for other in lengths[lengths != found][:1]:
        raise ShapeError(f"axis {axis} is not ragged, so its rows must all have length {found}, but one has {other}")
    return found


def _is_whole_shape(
    inner_shape: Sequence[int | None], ragged_rank: int | None, levels: list[Array], is_empty: bool
) -> bool:
    """Whether `inner_shape` starts at axis 0, as TensorFlow has it for a dense result, rather than at axis 1."""
    if is_empty:
        return not ragged_rank and len(inner_shape) >= len(levels) and inner_shape[0] == levels[0][0]
    return ragged_rank is None and len(inner_shape) == len(levels)


def read_lists(
    pylist: TensorLike,
    dtype: DTypeLike,
    ragged_rank: int | None,
    inner_shape: Sequence[int | None] | None,
    splits_dtype: DType,
) -> tuple[list[Splits], Dense]:
    """The parts of `ragged.constant`, as arrays."""
    levels, scalars = _unnest(pylist)
    if not levels:
        if ragged_rank or inner_shape:
            raise ShapeError("a scalar has no ragged dim and no inner shape")
        return [], eagerly(graph.constant)(pylist, dtype)
    if inner_shape and _is_whole_shape(inner_shape, ragged_rank, levels, len(scalars) == 0):
        ragged_rank = 0
        _width(levels[0], 0, inner_shape[0])
        inner_shape = inner_shape[1:]
    if ragged_rank is None:
        ragged_rank = max(len(levels) - 1 - len(inner_shape or ()), 0)
    if (ragged_rank := static_int(ragged_rank, "ragged_rank")) < 0:
        raise InvalidArgumentError(f"ragged_rank cannot be negative, got {ragged_rank}")
    if inner_shape is None:
        inner_shape = [None] * (len(levels) - 1 - ragged_rank)
    rank = 1 + ragged_rank + len(inner_shape)
    if len(levels) > rank or (len(scalars) and len(levels) < rank) or rank > MAX_RANK:
        raise ShapeError(f"the lists nest {len(levels)} deep, but the result would have rank {rank}")
    levels += [np.zeros(0, INT64)] * (rank - len(levels))
    widths = [_width(levels[axis], axis, size) for axis, size in enumerate(inner_shape, ragged_rank + 1)]
    flat = eagerly(graph.constant)(scalars, dtype).reshape(int(levels[ragged_rank].sum()), *widths)
    nested = [eagerly(Splits.of_lengths)(lengths, splits_dtype) for lengths in levels[1 : ragged_rank + 1]]
    return nested, as_dense(flat)
