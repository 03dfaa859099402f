"""Products, norms and linear systems."""

from __future__ import annotations

import math
import string
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError, ShapeError
from opreg.graph import Dense, DTypeLike, TensorLike
from opreg.graph.operators import matrix_product
from opreg.ops.array_tools import choice, sizes_of
from opreg.ops.math import linalg
from opreg.ops.math.elementwise import conj
from opreg.ops.math.reduction import root, squared_modulus
from opreg.ops.numpy.generating import eye
from opreg.ops.numpy.operands import Axes, axes_of, countable, dims, inexact, positions, promoted, rank, sizes, tensor
from opreg.ops.numpy.reductions import max_, min_, sum_
from opreg.ops.numpy.shaping import expand_dims, matrix_transpose, moveaxis, ravel, reshape, squeeze, with_rank
from opreg.ops.numpy.table import implements, unsupported
from opreg.ops.numpy.ufuncs import apply
from opreg.shapes import dim_max, dim_min


def _contract(product: Callable[..., Dense], *values: TensorLike, dtype: DTypeLike = None) -> Dense:
    factors = promoted(*map(tensor, values), dtype=dtype)
    return tensor(product(*map(countable, factors)), factors[0].dtype)


@implements("matmul", "linalg.matmul")
def matmul(x1: TensorLike, x2: TensorLike, out: None = None, *, dtype: DTypeLike = None) -> Dense:
    return _contract(matrix_product, x1, x2, dtype=dtype)


@implements("matvec")
def matvec(x1: TensorLike, x2: TensorLike) -> Dense:
    return squeeze(matmul(x1, expand_dims(x2, -1)), -1)


@implements("vecmat")
def vecmat(x1: TensorLike, x2: TensorLike) -> Dense:
    return squeeze(matmul(expand_dims(conj(tensor(x1)), -2), x2), -2)


@implements("vecdot", "linalg.vecdot")
def vecdot(x1: TensorLike, x2: TensorLike, *, axis: int = -1) -> Dense:
    return einsum("...i,...i->...", conj(moveaxis(x1, axis, -1)), moveaxis(x2, axis, -1))


@implements("tensordot", "linalg.tensordot")
def tensordot(a: TensorLike, b: TensorLike, axes: Any = 2) -> Dense:
    return _contract(lambda x, y: linalg.tensordot(x, y, axes), a, b)


@implements("dot")
def dot(a: TensorLike, b: TensorLike, out: None = None) -> Dense:
    x, y = tensor(a), tensor(b)
    if rank(x) == 0 or rank(y) == 0:
        return apply("multiply", x, y)
    return matmul(x, y) if y.ndim <= 2 else tensordot(x, y, [[-1], [-2]])


@implements("inner")
def inner(a: TensorLike, b: TensorLike) -> Dense:
    x, y = tensor(a), tensor(b)
    return tensordot(x, y, [[-1], [-1]]) if rank(x) and rank(y) else apply("multiply", x, y)


@implements("vdot")
def vdot(a: TensorLike, b: TensorLike) -> Dense:
    return matmul(conj(ravel(a)), ravel(b))


@implements("outer", "linalg.outer")
def outer(a: TensorLike, b: TensorLike, out: None = None) -> Dense:
    return apply("multiply", ravel(a)[:, None], ravel(b)[None, :])


@implements("kron")
def kron(a: TensorLike, b: TensorLike) -> Dense:
    count = max(rank(tensor(a)), rank(tensor(b)))
    x, y = with_rank(a, count), with_rank(b, count)
    blocks = apply("multiply", expand_dims(x, range(1, 2 * count, 2)), expand_dims(y, range(0, 2 * count, 2)))
    return reshape(blocks, [m * n for m, n in zip(dims(x), dims(y), strict=True)])


@implements("cross", "linalg.cross")
def cross(a: TensorLike, b: TensorLike, *, axis: int = -1) -> Dense:
    (x0, x1, x2), (y0, y1, y2) = (raw.Unpack(x, num=3, axis=axis) for x in promoted(tensor(a), tensor(b)))
    return raw.Pack([x1 * y2 - x2 * y1, x2 * y0 - x0 * y2, x0 * y1 - x1 * y0], axis=axis)


def _labels(sublist: Sequence[Any]) -> str:
    letters = string.ascii_uppercase + string.ascii_lowercase
    return "".join("..." if item is ... else letters[item] for item in sublist)


@implements("einsum")
def einsum(*operands: Any, out: None = None, dtype: DTypeLike = None, optimize: object = False) -> Dense:
    """The order of contraction is always chosen for speed, so `optimize` makes no difference."""
    if isinstance(operands[0], str):
        equation, values = operands[0].replace(" ", ""), operands[1:]
    else:
        equation, values = ",".join(map(_labels, operands[1::2])), operands[:-1:2]
        equation += f"->{_labels(operands[-1])}" if len(operands) % 2 else ""
    return _contract(lambda *factors: linalg.einsum(equation, *factors), *values, dtype=dtype)


@implements("linalg.multi_dot")
def multi_dot(arrays: Sequence[TensorLike]) -> Dense:
    return reduce(dot, map(tensor, arrays))


@implements("convolve")
def convolve(a: TensorLike, v: TensorLike, mode: str = "full") -> Dense:
    x, kernel = promoted(with_rank(a, 1), with_rank(v, 1))
    if x.ndim != 1 or kernel.ndim != 1:
        raise ShapeError(f"it takes vectors, got the shapes {x.shape} and {kernel.shape}")
    width = kernel.shape[0]
    shorter, longer = dim_min(x.shape[0], width), dim_max(x.shape[0], width)
    spans = {"full": (0, x.shape[0] + width - 1), "same": ((shorter - 1) // 2, longer)}
    start, count = spans.get(choice("mode", mode, ("full", "same", "valid")), (shorter - 1, longer - shorter + 1))
    padded = raw.Pad(x, raw.Pack([sizes([width - 1, width - 1])]))
    windows = raw.GatherV2(padded, positions(start, start + count)[:, None] + positions(0, width), 0)
    return matmul(windows, kernel[::-1])


@implements("linalg.vector_norm")
def vector_norm(x: TensorLike, *, axis: Axes = None, keepdims: bool = False, ord: float = 2) -> Dense:
    x = inexact(x)
    if isinstance(ord, str):
        raise InvalidArgumentError(f"the norm {ord!r} is not one of vectors")
    if ord == 2:
        return root(sum_(squared_modulus(x), axis, keepdims=keepdims), 2)
    lengths = abs(x)
    if ord == math.inf:
        return max_(lengths, axis, keepdims=keepdims, initial=0)
    if ord == -math.inf:
        return min_(lengths, axis, keepdims=keepdims)
    if ord in (0, 1):
        return sum_(lengths if ord else raw.NotEqual(lengths, 0), axis, lengths.dtype, keepdims=keepdims)
    total = sum_(lengths**ord, axis, keepdims=keepdims)
    return root(total, ord) if ord > 0 else total ** (1 / ord)


def _matrix_norm(x: Dense, ord: float | str, axes: list[int], keepdims: bool) -> Dense:
    if ord in ("fro", "f"):
        return vector_norm(x, axis=axes, keepdims=keepdims)
    if isinstance(ord, str) or abs(ord) not in (1, math.inf):
        raise unsupported(f"the matrix norm ord={ord!r}", "use 'fro', 1, -1, inf or -inf")
    totals = sum_(abs(x), axes[0] if abs(ord) == 1 else axes[1], keepdims=True)
    return (max_ if ord > 0 else min_)(totals, axes, keepdims=keepdims)


@implements("linalg.matrix_norm")
def matrix_norm(x: TensorLike, *, keepdims: bool = False, ord: float | str = "fro") -> Dense:
    return norm(x, ord, (-2, -1), keepdims)


@implements("linalg.norm")
def norm(x: TensorLike, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Dense:
    x = inexact(x)
    if ord is None:
        return vector_norm(x, axis=axis, keepdims=keepdims)
    axes = axes_of(axis, rank(x))
    if len(axes) not in (1, 2):
        raise ShapeError(f"a norm takes one axis or two, but there are {len(axes)}")
    return (
        _matrix_norm(x, ord, axes, keepdims)
        if len(axes) == 2
        else vector_norm(x, axis=axes, keepdims=keepdims, ord=ord)
    )


@implements("linalg.inv")
def inv(a: TensorLike) -> Dense:
    return raw.MatrixInverse(inexact(a))


@implements("linalg.det")
def det(a: TensorLike) -> Dense:
    return raw.MatrixDeterminant(inexact(a))


@implements("linalg.solve")
def solve(a: TensorLike, b: TensorLike) -> Dense:
    matrix, rhs = promoted(inexact(a), inexact(b))
    return squeeze(raw.MatrixSolve(matrix, rhs[:, None]), -1) if rhs.ndim == 1 else raw.MatrixSolve(matrix, rhs)


@implements("linalg.cholesky")
def cholesky(a: TensorLike, *, upper: bool = False) -> Dense:
    return matrix_transpose(raw.Cholesky(matrix_transpose(inexact(a)))) if upper else raw.Cholesky(inexact(a))


@implements("linalg.matrix_power")
def matrix_power(a: TensorLike, n: int) -> Dense:
    x = inv(a) if n < 0 else tensor(a)
    x = raw.CheckShape(x, sizes([*dims(x)[:-1], x.shape[-2]]))
    if n == 0:
        return raw.BroadcastTo(eye(x.shape[-1], dtype=x.dtype), sizes_of(x))
    result = x
    for bit in np.binary_repr(abs(n))[1:]:
        result = matmul(result, result)
        result = matmul(result, x) if bit == "1" else result
    return result
