"""What the array families' functions, gradient makers and rewrites share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, InvalidArgumentError, ShapeError
from opreg.graph import Dense, DTypeLike, Node, Tensor, TensorLike, TensorOrArray, convert_to_tensor
from opreg.shapes import Dim, Shape
from opreg.shapes.atoms import INPUT


def raw_op(name: str) -> Callable[..., Dense]:
    """The function of a built-in op with one output."""
    function: Callable[..., Dense] = getattr(raw, name)
    return function


def sizes_of(x: TensorLike) -> Dense:
    """The shape of `x` as a tensor that no size overflows."""
    return raw.Shape(x, out_type="int64")


def size_of(x: TensorOrArray, axis: int) -> int | Dense:
    """One size of `x`: an int where it is known, and otherwise an int64 tensor."""
    size = Shape(x.shape)[axis]
    return size if isinstance(size, int) else sizes_of(x)[axis]


def rank_of(x: TensorOrArray, user: str) -> int:
    if x.ndim is None:
        raise ShapeError(f"{user} needs to know the rank of its input; declare it with opreg.ensure_shape")
    return int(x.ndim)


def resolve_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ShapeError(f"axis {axis} is not in [{-rank}, {rank})")
    return axis % rank


def as_dtype_of(x: TensorLike, dtype: DTypeLike) -> Dense:
    """`x` as a tensor of `dtype`, cast if it has another."""
    x = convert_to_tensor(x, dtype_hint=dtype)
    return x if x.dtype is not None and x.dtype == dtype else raw.Cast(x, DstT=dtype)


def as_int64(x: TensorLike) -> Dense:
    return as_dtype_of(x, np.dtype(np.int64))


def as_sizes(shape: TensorLike) -> TensorLike:
    """A shape argument as ops take it. It may be a string, or one size for a vector."""
    if isinstance(shape, str):
        return Shape(shape)
    return [shape] if isinstance(shape, int | Dim) or getattr(shape, "ndim", None) == 0 else shape


def constant_of(x: TensorOrArray) -> Any:
    """The value of a tensor or an array as Python data, or None if only a run will tell."""
    if isinstance(x, Tensor):
        return x.spec.value.tolist() if x.spec.is_constant and x.spec.value is not None else None
    return x.tolist()


def constant_int(x: TensorLike, what: str) -> int:
    """An argument that must be known as the graph is built, such as an axis that decides a rank."""
    value = x if type(x) is int else constant_of(convert_to_tensor(x))
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if type(value) is not int:
        raise DTypeError(f"{what} must be a constant integer, got {x!r:.100}")
    return value


def constant_ints(x: TensorLike, what: str) -> list[int]:
    """`constant_int` for one integer or a list of them."""
    if isinstance(x, Tensor | np.ndarray) and x.ndim == 1 and (known := constant_of(x)) is not None:
        x = known
    return [constant_int(item, what) for item in (x if isinstance(x, list | tuple | range) else [x])]


def choice(name: str, value: str, allowed: tuple[str, ...]) -> str:
    if value not in allowed:
        raise InvalidArgumentError(f"{name} must be one of {', '.join(map(repr, allowed))}, got {value!r}")
    return value


def reshape_like(grad: Tensor, x: Tensor) -> Tensor:
    return grad if grad.shape.is_provably_equal(x.shape) else raw.Reshape(grad, sizes_of(x))


def with_dims_of(grad: Tensor, x: Tensor) -> Tensor:
    """A gradient under the dims of `x`, which inference found in another form or not at all."""
    return grad if x.ndim is None or grad.shape.is_provably_equal(x.shape) else raw.CheckShape(grad, sizes_of(x))


def cannot_fail(op: Node) -> bool:
    """Whether inference settled every check of an op whose first input is data and whose others are sizes or axes."""
    data, *others = op.flat_inputs
    if op.requirements or data.ndim is None or op.flat_outputs[0].ndim is None:
        return False
    return all(x.spec.value is not None and all(s.role == INPUT for s in x.spec.value_symbols) for x in others)


def skip_if_shape_is_kept(op: Node) -> Tensor | None:
    """The rewrite for ops that change nothing unless they change the shape."""
    x = op.flat_inputs[0]
    return x if cannot_fail(op) and x.shape.is_provably_equal(op.flat_outputs[0].shape) else None
