"""Matrix products, contractions and norms."""

from __future__ import annotations

import math
import string
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, cast, overload

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError, ShapeError
from opreg.graph import Dense, IndexedSlices, Node, Tensor, TensorLike, convert_to_tensor
from opreg.graph.composite import leaves_of, map_values
from opreg.graph.records import is_record
from opreg.ops.array_tools import raw_op
from opreg.ops.dispatch import Ragged, dispatchable
from opreg.ops.math.broadcasting import shape_of, unbroadcast
from opreg.ops.math.elementwise import abs, conj, convert_together, kind_of, multiply
from opreg.ops.math.reduction import elements_for_norm, reduce, reduce_euclidean_norm, root, squared_modulus
from opreg.ops.types import Gradients, Operand, R, RaggedOrDense
from opreg.registry import declare_op, gradient
from opreg.schema.arrays import Array, is_python_value
from opreg.shapes.einsum import join_equation, split_equation, unused_letters

__all__ = ["clip_by_global_norm", "clip_by_norm", "einsum", "matmul", "norm", "tensordot"]

N = TypeVar("N")

_HINT = "bool = false  # Ignored; TensorFlow's graphs carry it."
declare_op(
    "MatMul",
    ["a: T", "b: T"],
    ["product: T"],
    ["transpose_a: bool = false", "transpose_b: bool = false", "T: numbertype", f"grad_a: {_HINT}", f"grad_b: {_HINT}"],
    doc="The product of two matrices, either of which may be transposed first.",
)
declare_op(
    "BatchMatMulV2",
    ["x: T  # `[..., m, k]`", "y: T  # `[..., k, n]`"],
    ["output: T"],
    ["T: numbertype", "adj_x: bool = false", "adj_y: bool = false", f"grad_x: {_HINT}", f"grad_y: {_HINT}"],
    doc="The products of two stacks of matrices, which broadcast. `adj_*` takes the conjugate transpose first.",
)
declare_op(
    "Einsum",
    ["inputs: N * T"],
    ["output: T"],
    ["equation: string  # Such as `...ij,jk->...ik`.", "N: int >= 1", "T: numbertype"],
    doc="Sums products over the labels that the result lacks. Dims under `...` broadcast; labelled ones do not.",
)


@gradient("MatMul")
@gradient("BatchMatMulV2")
def matmul_grad(op: Node, grad: Tensor) -> Gradients:
    flags = ("transpose_a", "transpose_b") if op.type == "MatMul" else ("adj_x", "adj_y")
    (a, b), (flip_a, flip_b) = op.inputs, map(op.attr, flags)

    def product(x: TensorLike, flip_x: bool, y: TensorLike, flip_y: bool) -> Dense:
        return raw_op(op.type)(x, y, **{flags[0]: flip_x, flags[1]: flip_y})

    d_a = product(b, flip_b, grad, True) if flip_a else product(grad, False, b, not flip_b)
    if b.ndim == 2 and (a.ndim or 0) > 2:  # One matrix serves the whole stack, so sum while multiplying.
        stack = string.ascii_uppercase[: a.ndim - 2]
        equation = f"{stack}{'km' if flip_a else 'mk'},{stack}mn->{'nk' if flip_b else 'kn'}"
        d_b = raw.Einsum([a, grad], equation=equation)
    else:
        d_b = product(grad, True, a, flip_a) if flip_b else product(a, not flip_a, grad, False)
    return (d_a, d_b) if op.type == "MatMul" else (unbroadcast(d_a, a), unbroadcast(d_b, b))


@gradient("Einsum")
def einsum_grad(op: Node, grad: Tensor) -> Gradients:
    terms, output = split_equation(op.attr("equation"))
    operands = list(zip(terms, op.inputs[0], strict=True))
    return [
        _einsum_operand_grad(term, x, [(output, grad), *operands[:i], *operands[i + 1 :]])
        for i, (term, x) in enumerate(operands)
    ]


def _einsum_operand_grad(term: str, x: Tensor, factors: list[tuple[str, Tensor]]) -> Tensor:
    """The contraction of the gradient and the other operands, onto the labels of `x`."""
    others = "".join(labels for labels, _ in factors)
    if set(term) - set(others):  # What was summed over `x` alone is repeated.
        factors.append((term, raw.OnesLike(x)))
    unused = iter(unused_letters(term + others))
    distinct = ""
    for position, label in enumerate(term):
        if label != "." and label in distinct:  # A diagonal was taken, so only the diagonal gets a gradient.
            steps = raw.Range(0, shape_of(x)[position - len(term) * ("." in distinct)], 1)
            identity = raw.Cast(raw.Equal(steps[:, None], steps), DstT=x.dtype)
            distinct += next(unused)
            factors.append((label + distinct[-1], identity))
        else:
            distinct += label
    terms, tensors = zip(*factors, strict=True)
    # Broadcasting is undone on leading axes, so the ellipsis goes first.
    leading = "..." * ("." in term + others) + distinct.replace("...", "")
    d_x: Tensor = raw.Einsum(list(tensors), equation=join_equation(terms, leading))
    if distinct.find(".") <= 0:
        return unbroadcast(d_x, x)
    d_x = unbroadcast(d_x, raw.Einsum([x], equation=f"{distinct}->{leading}"))
    return raw.Einsum([d_x], equation=f"{leading}->{distinct}")


@overload
def matmul(
    a: Ragged,
    b: Operand,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> RaggedOrDense: ...
@overload
def matmul(
    a: TensorLike,
    b: Ragged,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> RaggedOrDense: ...
@overload
def matmul(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Dense: ...
@dispatchable
def matmul(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Dense:
    """The matrix product over the last two axes; the others broadcast. `*_is_sparse` are hints, and ignored."""
    if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
        raise InvalidArgumentError("an operand may be transposed or adjoint, but not both")
    a, b = convert_together(a, b)
    flip_a, flip_b = bool(transpose_a or adjoint_a), bool(transpose_b or adjoint_b)
    if a.ndim == b.ndim == 2:
        a, b = conj(a) if adjoint_a else a, conj(b) if adjoint_b else b
        return raw.MatMul(a, b, transpose_a=flip_a, transpose_b=flip_b, name=name)
    a, b = conj(a) if transpose_a else a, conj(b) if transpose_b else b
    return raw.BatchMatMulV2(a, b, adj_x=flip_a, adj_y=flip_b, name=name)


def matvec(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Dense:
    """Matrices `[..., m, k]` times vectors `[..., k]`."""
    a, b = convert_together(a, b)
    product = matmul(a, raw.ExpandDims(b, -1), transpose_a=transpose_a, adjoint_a=adjoint_a)
    return raw.Squeeze(product, squeeze_dims=[-1], name=name)


@overload
def einsum(equation: str, *inputs: TensorLike, name: str | None = None, optimize: object = None) -> Dense: ...  # type: ignore[overload-overlap]
@overload
def einsum(equation: str, *inputs: Operand, name: str | None = None, optimize: object = None) -> RaggedOrDense: ...
@dispatchable
def einsum(equation: str, *inputs: TensorLike, name: str | None = None, optimize: object = None) -> Dense:
    """A contraction such as `"bij,bjk->bik"`. Without `->`, the result has the labels used once, in order.

    The order of contraction is always chosen for speed, so `optimize` is ignored.
    """
    if isinstance(equation, str) and "->" not in equation:
        equation += "->" + split_equation(equation)[1]
    return raw.Einsum(list(inputs), equation=equation, name=name)


def _contracted_axes(axes: int | Sequence[int | Sequence[int]] | Array, ranks: list[int]) -> list[list[int]]:
    if isinstance(axes, int | np.integer):
        if not 0 <= axes <= min(ranks):
            raise InvalidArgumentError(f"axes must be in [0, {min(ranks)}] for ranks {ranks}, got {axes}")
        return [list(range(ranks[0] - int(axes), ranks[0])), list(range(axes))]
    pair = [np.ravel(side).tolist() for side in axes]
    if len(pair) != 2 or len(pair[0]) != len(pair[1]):
        raise InvalidArgumentError(f"axes must be a number or two lists of one length, got {axes}")
    for side, rank in zip(pair, ranks, strict=True):
        if len({axis % rank for axis in side if -rank <= axis < rank}) != len(side):
            raise InvalidArgumentError(f"the axes {side} must be distinct and in [{-rank}, {rank})")
    return pair


def tensordot(
    a: TensorLike, b: TensorLike, axes: int | Sequence[int | Sequence[int]] | Array, name: str | None = None
) -> Dense:
    """Sums products over pairs of axes: two lists of them, or the last `axes` of `a` with the first of `b`."""
    a, b = convert_together(a, b)
    if a.ndim is None or b.ndim is None:
        raise ShapeError("tensordot needs operands of known rank; use set_shape, or einsum with `...`")
    first, second = list(string.ascii_letters[: a.ndim]), list(string.ascii_letters[a.ndim : a.ndim + b.ndim])
    for axis_a, axis_b in zip(*_contracted_axes(axes, [a.ndim, b.ndim]), strict=True):
        second[axis_b] = first[axis_a]
    kept = [label for label in first + second if not (label in first and label in second)]
    return raw.Einsum([a, b], equation=f"{''.join(first)},{''.join(second)}->{''.join(kept)}", name=name)


def norm(
    tensor: TensorLike,
    ord: str | float = "euclidean",
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
    name: str | None = None,
) -> Dense:
    """A vector norm along `axis` (all elements by default), or a matrix norm if `axis` is a pair.

    `ord` is "euclidean" or any positive number up to inf for vectors; "euclidean", "fro", 1 or inf for matrices.
    """
    x, keepdims = convert_to_tensor(elements_for_norm(tensor, axis), dtype_hint="float32"), bool(keepdims)
    is_matrix = isinstance(axis, list | tuple) and len(axis) == 2
    if ord in ("euclidean", "fro" if is_matrix else 2):
        return reduce_euclidean_norm(x, axis, keepdims, name)
    if isinstance(ord, str) or not (ord in (1, math.inf) if is_matrix else ord > 0):
        allowed = "'fro', 1 or inf for matrices" if is_matrix else "or a positive number for vectors"
        raise InvalidArgumentError(f"ord must be 'euclidean', {allowed}, got {ord!r}")
    sizes = abs(x)
    if is_matrix:
        result = reduce(
            "Max", reduce("Sum", sizes, cast(Sequence[int], axis)[0 if ord == 1 else 1], True), axis, keepdims
        )
    elif ord in (1, math.inf):
        result = reduce("Sum" if ord == 1 else "Max", sizes, axis, keepdims)
    else:
        result = root(reduce("Sum", raw.Pow(sizes, ord), axis, keepdims), ord)
    return raw.Cast(result, DstT=x.dtype, name=name)


def normalize(
    tensor: TensorLike, ord: str | float = "euclidean", axis: int | Sequence[int] | None = None, name: str | None = None
) -> tuple[Dense, Dense]:
    """`tensor` divided by its `norm`, and that norm with its axes kept."""
    x = convert_to_tensor(tensor, dtype_hint="float32")
    length = norm(x, ord, axis, keepdims=True)
    return raw.RealDiv(x, length, name=name), length


@overload
def l2_normalize(x: R, axis: TensorLike | None = None, epsilon: float = 1e-12, name: str | None = None) -> R: ...
@overload
def l2_normalize(
    x: TensorLike, axis: TensorLike | None = None, epsilon: float = 1e-12, name: str | None = None
) -> Dense: ...
@dispatchable
def l2_normalize(
    x: TensorLike, axis: TensorLike | None = None, epsilon: float = 1e-12, name: str | None = None
) -> Dense:
    """`x / sqrt(max(sum(abs(x)**2), epsilon))`, along `axis` or over all elements."""
    x = convert_to_tensor(x, dtype_hint="float32")
    scale = raw.Rsqrt(raw.Maximum(reduce("Sum", squared_modulus(x), axis, True), epsilon))
    return raw.Mul(x, raw.Cast(scale, DstT=x.dtype) if kind_of(x) == "c" else scale, name=name)


def clip_by_norm(
    t: TensorLike, clip_norm: TensorLike, axes: TensorLike | None = None, name: str | None = None
) -> Dense:
    """`t`, scaled down where its Euclidean norm over `axes` is above `clip_norm`. `IndexedSlices` stay sparse."""
    if isinstance(t, IndexedSlices) and convert_to_tensor(clip_norm).ndim == 0:
        summed = t._summed()
        return cast(Dense, summed._with_values(clip_by_norm(summed.values, clip_norm, axes, name)))
    t, clip_norm = convert_together(convert_to_tensor(t, dtype_hint="float32"), clip_norm)
    squares = reduce("Sum", raw.Square(t), axes, True)
    # The root of 0 has an infinite slope, so it is never taken.
    is_long = raw.Greater(squares, raw.Square(clip_norm))
    scale = raw.RealDiv(clip_norm, raw.Sqrt(raw.SelectV2(is_long, squares, 1)))
    return raw.Mul(t, raw.SelectV2(is_long, scale, 1), name=name)


def _map_tensors(function: Callable[[Any], object], nest: object) -> Any:
    """Over a nest in which None stays, and a list of numbers below the top is one tensor. A sequence gives a list."""

    def apply(item: object) -> object:
        if is_python_value(item):
            return function(item)
        return map_values(lambda t: None if t is None else function(t), item)

    if isinstance(nest, dict):
        return {key: apply(item) for key, item in nest.items()}
    return apply(nest) if is_record(nest) else list(map(apply, cast("Iterable[object]", nest)))


def global_norm(t_list: object, name: str | None = None) -> Dense:
    """The Euclidean norm of the elements of all the tensors in a list or another nest. None is skipped."""
    squares: list[Dense] = []

    def add(t: TensorLike | Ragged) -> None:
        elements = leaves_of(t)[0] if isinstance(t, Ragged) else elements_for_norm(t)
        squares.append(reduce("Sum", raw.Square(convert_to_tensor(elements))))

    _map_tensors(add, t_list)
    return raw.Sqrt(raw.AddN(squares or [0.0]), name=name)


@overload
def clip_by_global_norm(
    t_list: Sequence[TensorLike | None],
    clip_norm: TensorLike,
    use_norm: TensorLike | None = None,
    name: str | None = None,
) -> tuple[list[Dense | None], Dense]: ...
@overload
def clip_by_global_norm(
    t_list: N, clip_norm: TensorLike, use_norm: TensorLike | None = None, name: str | None = None
) -> tuple[N, Dense]: ...
def clip_by_global_norm(
    t_list: object, clip_norm: TensorLike, use_norm: TensorLike | None = None, name: str | None = None
) -> tuple[object, Dense]:
    """The tensors of a nest, scaled alike so that their `global_norm` is at most `clip_norm`; and that norm beforehand.

    `IndexedSlices` stay sparse.
    """
    total = global_norm(t_list, name) if use_norm is None else convert_to_tensor(use_norm)
    scale = raw.RealDiv(clip_norm, raw.Maximum(total, clip_norm))
    return _map_tensors(lambda t: multiply(t, scale), t_list), total
