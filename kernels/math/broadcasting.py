"""The ops that undo broadcasting in gradients."""

from __future__ import annotations

import numpy as np

from opreg.kernels.common import reference
from opreg.kernels.math.reduction import sum_over
from opreg.schema.arrays import Array


@reference("SumToShape")
def sum_to_shape(input: Array, shape: Array) -> Array:
    target = tuple(shape.tolist())
    if target == input.shape:
        return input
    added = input.ndim - len(target)
    axes = tuple([axis for axis in range(input.ndim) if axis < added or target[axis - added] == 1])
    return sum_over(input, axes, False).reshape(target)


@reference("BroadcastGradientArgs")
def broadcast_gradient_args(s0: Array, s1: Array) -> tuple[Array, ...]:
    if np.array_equal(s0, s1):
        return s0[:0].copy(), s1[:0].copy()
    rank = max(len(s0), len(s1))
    return tuple(np.flatnonzero(np.r_[np.ones(rank - len(s)), s] == 1).astype(s.dtype) for s in (s0, s1))
