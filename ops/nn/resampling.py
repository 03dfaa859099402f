"""Reading tensors between their elements, as gathers with computed indices and weights.

A position is a float along one axis, at which element `i` stands at `i`.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import attrs
import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Dense, TensorOrArray
from opreg.ops.nn.common import along, cast, cast_like, count_to, dims_of, product
from opreg.schema.dtypes import DType
from opreg.shapes import DimLike

_FAR = 2.0**40  # Beyond any axis, and within int64.


@attrs.frozen
class Filter:
    """Weighs an element by its distance from the position, which is at most `radius`."""

    radius: int
    weight: Callable[[Dense], Dense]


@attrs.frozen
class Tap:
    """An int64 index to read at each position, and its weight; None for 1."""

    index: Dense
    weight: Dense | None = None

    def at(self, index: Dense) -> Tap:
        return Tap(index, self.weight)

    def dropped_where(self, condition: Dense, dtype: DType) -> Tap:
        weight = np.ones((), dtype) if self.weight is None else self.weight
        return Tap(self.index, raw.SelectV2(condition, 0, weight))


LINEAR = Filter(1, lambda distance: raw.Sub(1, distance))


def cubic(a: float) -> Filter:
    """Keys' cubic, whose slope at the distance 1 is `a`."""

    def weight(d: Dense) -> Dense:
        return raw.SelectV2(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, (((d - 5) * d + 8) * d - 4) * a)

    return Filter(2, weight)


def lanczos(radius: int) -> Filter:
    def weight(distance: Dense) -> Dense:
        angle = raw.Maximum(distance, 1e-4) * math.pi  # The limit at 0 is 1.
        return raw.Sin(angle) * raw.Sin(angle / radius) * radius / raw.Square(angle)

    return Filter(radius, weight)


def as_index(whole: TensorOrArray) -> Dense:
    return raw.Cast(raw.ClipByValue(raw.StopGradient(whole), -_FAR, _FAR), DstT="int64")


def clamped(index: TensorOrArray, size: DimLike) -> Dense:
    """The nearest index in `[0, size)`."""
    return raw.Maximum(raw.Minimum(index, size - 1), 0)


def is_inside(index: TensorOrArray, size: DimLike) -> Dense:
    return raw.LogicalAnd(raw.GreaterEqual(index, 0), raw.Less(index, size))


def taps_around(positions: Dense, filter: Filter) -> list[Tap]:
    """The `2 * radius` neighbours of each position, which may lie outside the axis."""
    below = raw.Floor(raw.StopGradient(positions))
    fraction, index = positions - below, as_index(below)
    # `abs` would lose the gradient at a position that is exactly on an element.
    before = [Tap(index - step, filter.weight(fraction + step)) for step in reversed(range(filter.radius))]
    return before + [Tap(index + step, filter.weight(step - fraction)) for step in range(1, filter.radius + 1)]


def zero_outside(tap: Tap, size: DimLike, dtype: DType) -> Tap:
    return tap.at(clamped(tap.index, size)).dropped_where(raw.LogicalNot(is_inside(tap.index, size)), dtype)


def take_nearest(x: TensorOrArray, axis: int, whole: TensorOrArray) -> Dense:
    """The slices of `x` at a vector of positions that are whole numbers, with the edges repeated."""
    return raw.GatherV2(x, clamped(as_index(whole), dims_of(x)[axis]), axis)


def interpolate(
    x: Dense, axis: int, positions: Dense, filter: Filter, stretch: Dense | None = None, exclude_outside: bool = False
) -> Dense:
    """The slices of `x` at a vector of positions along `axis`.

    `stretch`, a scalar of at least 1, widens the filter against aliasing. Past the ends the edges are repeated, or
    else, with `exclude_outside`, the weights within are scaled to sum to 1.
    """
    size, below = dims_of(x)[axis], raw.ExpandDims(raw.Floor(positions), 1)
    reach = filter.radius if stretch is None else as_index(raw.Ceil(stretch * filter.radius))
    steps = count_to(2 * reach) + (1 - reach)
    indices = as_index(below) + steps
    distances = raw.Abs(raw.ExpandDims(positions, 1) - below - cast_like(steps, positions))
    distances = distances if stretch is None else distances / stretch
    weights = raw.SelectV2(distances >= filter.radius, 0, filter.weight(distances))
    if exclude_outside:
        weights = raw.SelectV2(is_inside(indices, size), weights, 0)
    if exclude_outside or stretch is not None:
        weights = raw.DivNoNan(weights, raw.Sum(weights, 1, keep_dims=True))
    # An element with no weight is not read, so that a NaN there stays there.
    indices = clamped(raw.SelectV2(raw.Equal(weights, 0), as_index(below), indices), size)
    weights = cast_like(weights, x)
    if stretch is not None:
        return raw.Sum(raw.GatherV2(x, indices, axis) * along(weights, axis, x.ndim), axis + 1)
    parts = [
        raw.GatherV2(x, indices[:, tap], axis) * along(weights[:, tap], axis, x.ndim)
        for tap in range(2 * filter.radius)
    ]
    return functools.reduce(raw.AddV2, parts)


def weighted_corners(images: Dense, image: TensorOrArray, taps: Sequence[Sequence[Tap]]) -> Iterator[Dense]:
    """For each choice of one tap per spatial axis of `[batch, *space, channels]`, the weighted pixels that it reads.

    `image` says which image each position reads, and the taps must lie inside it. Each result is `[..., channels]`.
    """
    batch, *space, channels = dims_of(images)
    pixels = raw.Reshape(images, [batch * product(space), channels])
    for corner in itertools.product(*taps):
        row = image
        for tap, size in zip(corner, space, strict=True):
            row = raw.AddV2(raw.Mul(row, size), tap.index)
        values = raw.GatherV2(pixels, row, 0)
        if weights := [tap.weight for tap in corner if tap.weight is not None]:
            values = raw.MulNoNan(values, raw.ExpandDims(cast(functools.reduce(raw.Mul, weights), images.dtype), -1))
        yield values


def sample(images: Dense, image: TensorOrArray, taps: Sequence[Sequence[Tap]]) -> Dense:
    """The sum of `weighted_corners`."""
    return functools.reduce(raw.AddV2, weighted_corners(images, image, taps))
