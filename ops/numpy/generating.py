"""New tensors. NumPy hands over those that take only sizes when it is told to, as in `np.zeros(n, like=x)`."""

from __future__ import annotations

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError
from opreg.graph import Dense, DTypeLike, TensorLike
from opreg.ops.array import generating
from opreg.ops.array_tools import sizes_of
from opreg.ops.numpy.indexing import diagonal_numbers
from opreg.ops.numpy.operands import FLOAT64, INT64, common_dtype, dtype_of, operand, positions, size, sizes, tensor
from opreg.ops.numpy.shaping import expand_dims, ravel
from opreg.ops.numpy.table import implements
from opreg.shapes import Dim, dim_max


@implements("full")
def full(shape: TensorLike, fill_value: TensorLike, dtype: DTypeLike = None, order: str = "C") -> Dense:
    value = tensor(fill_value, dtype)
    return raw.Fill(sizes(shape), value) if value.ndim == 0 else raw.BroadcastTo(value, sizes(shape))


@implements("zeros", "empty")
def zeros(shape: TensorLike, dtype: DTypeLike = None, order: str = "C") -> Dense:
    return generating.zeros(sizes(shape), np.dtype(dtype))


@implements("ones")
def ones(shape: TensorLike, dtype: DTypeLike = None, order: str = "C") -> Dense:
    return generating.ones(sizes(shape), np.dtype(dtype))


@implements("full_like")
def full_like(
    a: TensorLike, fill_value: TensorLike, dtype: DTypeLike = None, order: str = "K", *, shape: TensorLike | None = None
) -> Dense:
    x = tensor(a)
    return full(sizes_of(x) if shape is None else shape, fill_value, dtype_of(x) if dtype is None else dtype)


@implements("zeros_like", "empty_like")
def zeros_like(a: TensorLike, dtype: DTypeLike = None, order: str = "K", *, shape: TensorLike | None = None) -> Dense:
    return raw.ZerosLike(tensor(a)) if dtype is None and shape is None else full_like(a, 0, dtype, shape=shape)


@implements("ones_like")
def ones_like(a: TensorLike, dtype: DTypeLike = None, order: str = "K", *, shape: TensorLike | None = None) -> Dense:
    return full_like(a, 1, dtype, shape=shape)


@implements("arange")
def arange(
    start: TensorLike = 0, stop: TensorLike | None = None, step: TensorLike | None = None, dtype: DTypeLike = None
) -> Dense:
    bounds = [0, start] if stop is None else [start, stop]
    bounds = [x.item() if isinstance(x, np.number) else operand(x) for x in (*bounds, 1 if step is None else step)]
    natural = np.promote_types(common_dtype(*bounds), INT64)
    first, last, delta = bounds
    if isinstance(delta, int) and delta > 0 and isinstance(first, int | Dim) and isinstance(last, int | Dim):
        return tensor(raw.Range(first, dim_max(first, last), delta, Tidx=INT64), dtype)
    first, last, delta = (tensor(x, natural) for x in bounds)
    last = raw.SelectV2(delta > 0, raw.Maximum(first, last), raw.Minimum(first, last))  # Range refuses to be empty.
    return tensor(raw.Range(first, last, delta), dtype)


@implements("linspace")
def linspace(
    start: TensorLike, stop: TensorLike, num: int = 50, endpoint: bool = True, *, dtype: DTypeLike = None, axis: int = 0
) -> Dense:
    natural = common_dtype(operand(start), operand(stop), 0.0)
    count = size(num) if endpoint else size(num) + 1
    values = generating.linspace(tensor(start, natural), tensor(stop, natural), count, axis=axis)
    values = values if endpoint else raw.GatherV2(values, positions(0, size(num)), axis)
    return tensor(raw.Floor(values) if dtype is not None and np.dtype(dtype).kind in "iu" else values, dtype)


@implements("eye")
def eye(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = FLOAT64, order: str = "C") -> Dense:
    return tensor(raw.Equal(diagonal_numbers(size(N), size(N if M is None else M)), size(k)), np.dtype(dtype))


@implements("identity")
def identity(n: int, dtype: DTypeLike = None) -> Dense:
    return eye(n, dtype=dtype)


@implements("tri")
def tri(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = FLOAT64) -> Dense:
    return tensor(diagonal_numbers(size(N), size(N if M is None else M)) <= size(k), np.dtype(dtype))


@implements("meshgrid")
def meshgrid(*xi: TensorLike, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> tuple[Dense, ...]:
    if indexing not in ("xy", "ij"):
        raise InvalidArgumentError(f"indexing must be 'xy' or 'ij', got {indexing!r}")
    if not sparse:
        return tuple(generating.meshgrid(*map(tensor, xi), indexing=indexing))
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    return tuple([expand_dims(ravel(x), [i for i in axes if i != axis]) for x, axis in zip(xi, axes, strict=True)])
