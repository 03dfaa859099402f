"""Scatters at tuples of indices."""

from __future__ import annotations

from typing import Any

from opreg.kernels.native import _native
from opreg.kernels.native.common import SUMMABLE, defer, native
from opreg.schema.arrays import Array


@native("ScatterNd", types={"T": SUMMABLE})
def scatter_nd(indices: Array, updates: Array, shape: Array) -> Any:
    out = _native.scatter_nd(indices, updates, shape)
    return defer("ScatterNd", indices, updates, shape) if out is None else out
