"""The form that all list arrays share: flat values under levels of offsets or of fixed widths."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, InvalidArgumentError
from opreg.graph import Dense, Tensor, convert_to_tensor
from opreg.graph.scopes import eagerly
from opreg.ops.ragged.levels import Levels, counts, flat_of, partitions_of
from opreg.ops.ragged.partitions import Partition, Splits, Uniform, common_dtype
from opreg.ops.ragged.sizes import INT32, INT64, SizeLike, scalar
from opreg.schema.arrays import Array, as_array


class Even(NamedTuple):
    """A level whose rows all have one width. Any other level is its row splits."""

    nrows: int
    width: int


Level = Array | Even
Parts = tuple[list[Partition], Dense]


def from_zero(offsets: Array) -> Array:
    """Row splits, from the offsets of a slice."""
    offsets = offsets if offsets.dtype in (INT32, INT64) else offsets.astype(INT64)
    return offsets - offsets[0] if offsets[0] else offsets


def null_error(levels: Sequence[Level], position: int, first_row: int = 0) -> InvalidArgumentError:
    """For a null at `position` among the items under `levels`."""
    for level in reversed(levels):
        is_even = isinstance(level, Even)
        position = position // level[1] if is_even else int(np.searchsorted(level, position, "right")) - 1
    problem = "holds a null" if levels else "is null"
    return InvalidArgumentError(f"row {first_row + position} {problem}; fill or drop the nulls first")


def build(levels: Sequence[Level], values: Array) -> Parts:
    """The partitions and flat values. Even levels under the last ragged one become dims of its values."""
    if not levels:
        raise DTypeError(f"expected a column of lists, got one of {values.dtype} values")
    outer, values = list(levels), as_array(values)
    while len(outer) > 1 and isinstance(last := outer[-1], Even):
        values = values.reshape(*last, *values.shape[1:])
        outer.pop()
    dtype = common_dtype([level for level in outer if not isinstance(level, Even)])
    nested: list[Partition] = []
    count: SizeLike = len(values)
    for level in reversed(outer):
        if isinstance(level, Even):
            nested.append(eagerly(Uniform.of)(*level, dtype))
        else:
            nested.append(Splits(eagerly(raw.CheckRowSplits)(level, scalar(count))))
        count = nested[-1].nrows
    return nested[::-1], convert_to_tensor(values)


def take_apart(x: Levels) -> tuple[list[Level], Array]:
    """The levels and a contiguous vector of values. Splits are checked, since other libraries trust them."""
    flat = flat_of(x)
    if isinstance(flat, Tensor):
        raise DTypeError(f"{x!r} has no value until its graph runs")
    levels: list[Level] = []
    for partition, count in zip(partitions_of(x), counts(x)[1:], strict=True):
        if isinstance(partition, Uniform):
            levels.append(Even(*partition.tensor.shape[:2]))
        else:
            splits = eagerly(raw.CheckRowSplits)(partition.tensor, scalar(count))
            levels.append(np.require(splits, requirements=("C", "A")))
    levels += [Even(math.prod(flat.shape[:axis]), flat.shape[axis]) for axis in range(1, flat.ndim)]
    return levels, np.require(flat, requirements=("C", "A")).reshape(-1)
