"""Choosing elements by a condition."""

from __future__ import annotations

import numpy as np

from opreg.kernels.common import reference, zeros
from opreg.schema.arrays import Array


@reference("Where")
def where(input: Array) -> Array:
    return np.argwhere(input).astype(np.int64, copy=False)


@reference("Select")
def select(condition: Array, t: Array, e: Array) -> Array:
    return np.where(condition.reshape(condition.shape + (1,) * (t.ndim - condition.ndim)), t, e)


@reference("SelectV2")
def select_v2(condition: Array, t: Array, e: Array) -> Array:
    return np.where(condition, t, e)


@reference("MatrixBandPart")
def band_part(input: Array, num_lower: Array, num_upper: Array) -> Array:
    below = np.subtract.outer(*map(np.arange, input.shape[-2:]))
    in_band = ((num_lower < 0) | (below <= num_lower)) & ((num_upper < 0) | (-below <= num_upper))
    return np.where(in_band, input, zeros((), input.dtype))
