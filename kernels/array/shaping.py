"""Reading a tensor's shape, and changing its shape or dtype."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from opreg.errors import InvalidArgumentError
from opreg.kernels.common import check_in_range, reference
from opreg.schema import DType
from opreg.schema.arrays import Array


def _sizes(value: Any, out_type: DType) -> Array:
    try:
        return np.array(value, out_type)
    except OverflowError:
        raise InvalidArgumentError(f"{value} does not fit in {out_type}; use out_type=int64") from None


@reference("Shape")
def shape(input: Array, *, out_type: DType) -> Array:
    return _sizes(list(input.shape), out_type)


@reference("ShapeN")
def shape_n(input: list[Array], *, out_type: DType) -> list[Array]:
    return [_sizes(list(x.shape), out_type) for x in input]


@reference("Size")
def size(input: Array, *, out_type: DType) -> Array:
    return _sizes(input.size, out_type)


@reference("Rank")
def rank(input: Array) -> Array:
    return np.array(input.ndim, np.int32)


@reference("Reshape")
def reshape(tensor: Array, shape: Array) -> Array:
    sizes = shape.tolist()
    if not tensor.size and -1 in sizes and 0 in sizes:
        # Zeros cancel in pairs, where NumPy would refuse.
        left = math.prod(filter(None, tensor.shape)) // -math.prod(filter(None, sizes))
        sizes[sizes.index(-1)] = 0 if tensor.shape.count(0) > sizes.count(0) else left
    return tensor.reshape(sizes)


@reference("ExpandDims")
def expand_dims(input: Array, dim: Array) -> Array:
    return input[(*[slice(None)] * (dim.item() % (input.ndim + 1)), None, ...)]


@reference("Squeeze")
def squeeze(input: Array, *, squeeze_dims: list[int]) -> Array:
    return input.squeeze(tuple({axis % input.ndim for axis in squeeze_dims}) or None)


@reference("Transpose")
def transpose(x: Array, perm: Array) -> Array:
    return x.transpose(perm.tolist())


@reference("ConjugateTranspose")
def conjugate_transpose(x: Array, perm: Array) -> Array:
    return transpose(x, perm).conj() if x.dtype.kind == "c" else transpose(x, perm)


@reference("InvertPermutation")
def invert_permutation(x: Array) -> Array:
    check_in_range("x", x, len(x))
    y = np.full(len(x), -1, x.dtype)
    y[x] = np.arange(len(x))
    if (y < 0).any():
        raise InvalidArgumentError(f"x is not a permutation: it lacks {np.argmin(y)}")
    return y


@reference("BroadcastTo")
def broadcast_to(input: Array, shape: Array) -> Array:
    return np.broadcast_to(input, shape.tolist())


@reference("BroadcastArgs")
def broadcast_args(s0: Array, s1: Array) -> Array:
    length = max(len(s0), len(s1))
    a, b = (np.concatenate([np.ones(length - len(s), s.dtype), s]) for s in (s0, s1))
    return np.where(a == 1, b, a)


@reference("EnsureShape")
def ensure_shape(input: Array) -> Array:
    return input


@reference("Cast")
def cast(x: Array, *, DstT: DType, Truncate: bool) -> Array:
    if x.dtype.kind == "c" and DstT.kind not in "cb":
        x = x.real
    y = x.astype(DstT, copy=False)
    if Truncate and x.dtype.kind == DstT.kind == "f":
        return np.where(abs(y) > abs(x), np.nextafter(y, DstT.type(0)), y)
    return y
