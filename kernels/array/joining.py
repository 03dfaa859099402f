"""Joining tensors, splitting one, and repeating its elements."""

from __future__ import annotations

import itertools

import numpy as np

from opreg.errors import InvalidArgumentError, ShapeError
from opreg.kernels.common import element_name, reference
from opreg.schema.arrays import Array


@reference("ConcatV2")
def concat(values: list[Array], axis: Array) -> Array:
    return np.concatenate(values, axis.item())


@reference("Pack")
def pack(values: list[Array], *, axis: int) -> Array:
    return np.stack(values, axis)


@reference("Unpack")
def unpack(value: Array, *, axis: int) -> list[Array]:
    slices = np.moveaxis(value, axis, 0)
    return [slices[i, ...] for i in range(len(slices))]


def _cut(value: Array, sizes: list[int], axis: int) -> list[Array]:
    leading = [slice(None)] * (axis % value.ndim)
    spans = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [value[(*leading, slice(start, stop))] for start, stop in spans]


@reference("Split")
def split(split_dim: Array, value: Array, *, num_split: int) -> list[Array]:
    axis = split_dim.item()
    return _cut(value, [value.shape[axis] // num_split] * num_split, axis)


@reference("SplitV")
def split_v(value: Array, size_splits: Array, split_dim: Array) -> list[Array]:
    axis, sizes = split_dim.item(), size_splits.tolist()
    if -1 in sizes:
        sizes[sizes.index(-1)] = value.shape[axis] - sum(sizes) - 1
    return _cut(value, sizes, axis)


@reference("Tile")
def tile(input: Array, multiples: Array) -> Array:
    return np.tile(input, multiples.tolist())


def _check_counts(repeats: Array) -> None:
    if not repeats.size:
        return
    if repeats.min() < 0:
        where = element_name("repeats", (int(repeats.argmin()),) * repeats.ndim)
        raise InvalidArgumentError(f"{where} = {repeats.min()} is negative")
    # NumPy's own total may wrap around.
    if int(repeats.max()) * repeats.size >= 2**63 and sum(repeats.ravel().tolist()) >= 2**63:
        raise InvalidArgumentError("the total of repeats overflows int64")


@reference("Repeat")
def repeat(input: Array, repeats: Array, *, axis: int) -> Array:
    _check_counts(repeats if repeats.size > 1 else np.broadcast_to(repeats, input.shape[axis]))
    return input.repeat(repeats, axis)


@reference("RepeatGradient")
def repeat_gradient(grad: Array, repeats: Array, shape: Array, *, axis: int) -> Array:
    counts = np.broadcast_to(repeats, shape[axis])
    _check_counts(counts)
    if counts.sum() != grad.shape[axis]:
        raise ShapeError(f"repeats add up to {counts.sum()}, but axis {axis} of grad has size {grad.shape[axis]}")
    output = np.zeros(shape.tolist(), grad.dtype)
    # `reduceat` mishandles empty runs, so it sees only the others.
    (kept,) = counts.nonzero()
    if grad.size:
        starts = (np.cumsum(counts) - counts)[kept]
        output.swapaxes(0, axis)[kept] = np.add.reduceat(grad.swapaxes(0, axis), starts)
    return output
