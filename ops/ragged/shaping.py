"""Ragged forms of the functions that tell or change a shape."""

from __future__ import annotations

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError
from opreg.graph import DTypeLike, TensorLike
from opreg.ops.array import shaping, slicing
from opreg.ops.ragged.assembly import nest
from opreg.ops.ragged.indexing import index
from opreg.ops.ragged.levels import (
    AnyTensor,
    after,
    axes_of,
    axis_of,
    count,
    counts,
    flat_of,
    partitions_of,
    peel,
    ragged_rank,
    splits_dtype,
    with_count,
)
from opreg.ops.ragged.naming import ragged_form
from opreg.ops.ragged.partitions import Uniform, merge


@ragged_form(shaping.expand_dims)
def expand_dims(input: AnyTensor, axis: TensorLike, name: str | None = None) -> AnyTensor:
    axis, nested = axis_of(input, axis, added=1), partitions_of(input)
    if axis > len(nested) or not nested:
        return nest(nested, raw.ExpandDims(flat_of(input), axis - len(nested)))
    rows, width = (counts(input)[axis - 1], 1) if axis else (1, count(input))
    nested.insert(max(axis - 1, 0), Uniform.of(rows, width, splits_dtype(input)))
    return nest(nested, flat_of(input))


@ragged_form(shaping.squeeze)
def squeeze(input: AnyTensor, axis: TensorLike | None = None, name: str | None = None) -> AnyTensor:
    if axis is None:
        raise InvalidArgumentError("squeeze needs an axis for a ragged tensor")
    x, dtype = input, splits_dtype(input)
    for place in reversed(axes_of(x, axis)):
        nested, flat = partitions_of(x), flat_of(x)
        if place > len(nested) or not nested:
            x = nest(nested, shaping.squeeze(flat, place - len(nested)))
        elif place == 0:
            x = peel(with_count(x, 1), 1, dtype)[1]
        else:
            (*outer, partition), values = peel(x, place, dtype)
            rows = partition.nrows
            checked = merge(partition, Uniform.of(rows, 1, dtype))
            x = nest(outer, with_count(after([] if checked is partition else [checked], values), rows))
    return x


@ragged_form(slicing.reverse)
def reverse(tensor: AnyTensor, axis: TensorLike, name: str | None = None) -> AnyTensor:
    axes = axes_of(tensor, axis)
    return index(
        tensor, tuple(slice(None, None, -1 if place in axes else None) for place in range(max(axes, default=0) + 1))
    )


@ragged_form(shaping.size)
def size(input: AnyTensor, out_type: DTypeLike = None, name: str | None = None) -> AnyTensor:
    return shaping.size(flat_of(input), out_type)


@ragged_form(shaping.rank)
def rank_as_tensor(input: AnyTensor, name: str | None = None) -> AnyTensor:
    return raw.AddV2(shaping.rank(flat_of(input)), ragged_rank(input))
