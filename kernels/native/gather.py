"""Gathers from dense tensors, and their gradients."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from opreg.kernels.native import _native
from opreg.kernels.native.common import SUMMABLE, defer, native
from opreg.schema.arrays import Array


@native("Gather")
def gather(params: Array, indices: Array) -> Any:
    out = _native.gather(params, indices, 0, 0)
    return defer("Gather", params, indices) if out is None else out


def _without_attrs(attrs: Mapping[str, Any], inputs: Sequence[Any]) -> Callable[..., Any] | None:
    """Passing a keyword would take as long as a small gather does."""
    return gather_v2 if attrs["batch_dims"] == 0 else None


@native("GatherV2", specialise=_without_attrs)
def gather_v2(params: Array, indices: Array, axis: Array, *, batch_dims: int = 0) -> Any:
    out = _native.gather(params, indices, axis, batch_dims)
    return defer("GatherV2", params, indices, axis, batch_dims=batch_dims) if out is None else out


@native("GatherV2Gradient", types={"T": SUMMABLE})
def gather_v2_gradient(params_shape: Array, indices: Array, axis: Array, grad: Array, *, batch_dims: int) -> Any:
    out = _native.gather_gradient(params_shape, indices, axis, grad, batch_dims)
    return defer("GatherV2Gradient", params_shape, indices, axis, grad, batch_dims=batch_dims) if out is None else out


@native("BatchGather")
def batch_gather(DATA: Array, INDICES: Array) -> Any:
    out = _native.gather(DATA, INDICES, 1, 0)
    return defer("BatchGather", DATA, INDICES) if out is None else out


@native("BatchGatherGradient", types={"T": SUMMABLE})
def batch_gather_gradient(DATA: Array, INDICES: Array, GO: Array) -> Any:
    out = _native.gather_gradient(np.array(DATA.shape), INDICES, 1, GO, 0)
    return defer("BatchGatherGradient", DATA, INDICES, GO) if out is None else out


@native("GatherNd")
def gather_nd(params: Array, indices: Array) -> Any:
    out = _native.gather_nd(params, indices)
    return defer("GatherNd", params, indices) if out is None else out
