"""`ragged.constant`: nested lists as a ragged tensor."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from opreg import graph
from opreg.errors import DTypeError, InvalidArgumentError, ShapeError
from opreg.graph import Composite, Tensor
from opreg.graph.scopes import eagerly
from opreg.limits import MAX_RANK
from opreg.ops.ragged import partitions
from opreg.ops.ragged.levels import nest
from opreg.ops.ragged.naming import takes_name
from opreg.ops.ragged.sizes import INT64, index_dtype, static_int
from opreg.schema.arrays import Array

_ROWS = (list, tuple, range, np.ndarray)


def _are_rows(items: Sequence[Any], depth: int) -> bool:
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


def _unnest(pylist: Any) -> tuple[list[Array], Any]:
    """The lengths of the rows at each depth, from the outermost list on, and the scalars under them."""
    levels: list[Array] = []
    items: Any = [pylist]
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


@takes_name
def constant(
    pylist: Any,
    dtype: Any = None,
    ragged_rank: int | None = None,
    inner_shape: Sequence[int | None] | None = None,
    name: str | None = None,
    row_splits_dtype: Any = INT64,
) -> Any:
    """A ragged tensor from nested lists or arrays. With no ragged dim, the result is dense.

    Every axis after the first is ragged, unless `ragged_rank` or `inner_shape`, the shape of one value, says less.
    """
    splits_dtype = index_dtype(row_splits_dtype)
    levels, scalars = _unnest(pylist)
    if not levels:
        if ragged_rank or inner_shape:
            raise ShapeError("a scalar has no ragged dim and no inner shape")
        return graph.constant(pylist, dtype)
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
    nested = [eagerly(partitions.from_lengths)(lengths, splits_dtype) for lengths in levels[1 : ragged_rank + 1]]
    return nest(nested, graph.convert_to_tensor(flat))
