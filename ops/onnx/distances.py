"""Distances between two sets of points."""

from __future__ import annotations

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Tensor, TensorOrArray
from opreg.ops.array_tools import as_dtype_of


def squared_distances(a: Tensor, b: TensorOrArray) -> Tensor:
    """`[m, k]` and `[n, k]` give `[m, n]`, in float64: the product needs no `[m, n, k]`, but its terms cancel."""
    x, y = (as_dtype_of(points, np.dtype("float64")) for points in (a, b))
    norms = raw.Sum(raw.Square(x), 1, keep_dims=True) + raw.Sum(raw.Square(y), 1)
    return raw.Maximum(norms - 2 * raw.MatMul(x, y, transpose_b=True), 0)
