"""Symbolic values of arithmetic, and the shapes of reductions and contractions."""

from __future__ import annotations

import functools
import math
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opreg.errors import InvalidArgumentError, ShapeError
from opreg.limits import MAX_VALUE_SIZE
from opreg.schema.arrays import Array
from opreg.shapes import (
    Dim,
    DimLike,
    InferenceContext,
    Shape,
    TensorSpec,
    all_of,
    dim_max,
    dim_min,
    equal,
    negate,
    prove,
)
from opreg.shapes.dim import is_same

# From the elements of the operands to an element of the result, or to None where that is not known.
ValueRule = Callable[..., Any]


def _stands_for_data(element: DimLike) -> bool:
    """Whether it depends on an unknown integer, which may be anything, rather than on sizes alone."""
    return isinstance(element, Dim) and any(symbol.low < 0 for symbol in element.symbols)


def _unless_wrapped(rule: ValueRule) -> ValueRule:
    """Sums and products of data may wrap around, as hashes do, after which their order and remainders are unknown."""

    def guarded(*elements: Any) -> Any:
        return None if any(_stands_for_data(x) and x.as_symbol is None for x in elements) else rule(*elements)

    return guarded


def _dividing(c: InferenceContext, rule: ValueRule) -> ValueRule:
    def divide(x: DimLike, y: DimLike) -> Any:
        if _stands_for_data(y):
            return None
        c.require(negate(equal(y, 0)), "integer division by zero")
        return rule(x, y)

    return divide


def _truncated_quotient(x: DimLike, y: DimLike) -> DimLike | None:
    signs = [1 if prove(v >= 0) else -1 if prove(v <= 0) else 0 for v in (x, y)]
    return signs[0] * signs[1] * ((signs[0] * x) // (signs[1] * y)) if all(signs) else None


def _truncated_remainder(x: DimLike, y: DimLike) -> DimLike | None:
    quotient = _truncated_quotient(x, y)
    return None if quotient is None else x - y * quotient


_RING_RULES: dict[str, ValueRule] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negative": operator.neg,
    "square": lambda x: x * x,
}
_DIVISIONS: dict[str, ValueRule] = {
    "floor_divide": operator.floordiv,
    "floor_mod": operator.mod,
    "truncate_divide": _truncated_quotient,
    "truncate_mod": _truncated_remainder,
}
_ORDER_RULES: dict[str, ValueRule] = {
    "abs": lambda x: dim_max(x, -x),
    "maximum": dim_max,
    "minimum": dim_min,
    "equal": lambda x, y: prove(equal(x, y)),
    "not_equal": lambda x, y: prove(negate(equal(x, y))),
    "less": lambda x, y: prove(x < y),
    "less_equal": lambda x, y: prove(x <= y),
    "greater": lambda x, y: prove(x > y),
    "greater_equal": lambda x, y: prove(x >= y),
}


def _value_rule(c: InferenceContext, name: str) -> ValueRule:
    if name in _RING_RULES:
        return _RING_RULES[name]
    return _unless_wrapped(_dividing(c, _DIVISIONS[name]) if name in _DIVISIONS else _ORDER_RULES[name])


def _is_small(shape: Sequence[int]) -> bool:
    return math.prod(size or 1 for size in shape) <= MAX_VALUE_SIZE


def _holds_sizes(spec: TensorSpec) -> bool:
    return spec.dtype is not None and spec.dtype.kind == "i" and spec.dtype.itemsize >= 4


def _as_value(elements: list[Any], shape: Sequence[int]) -> Array | None:
    if any(element is None for element in elements):
        return None
    value = np.empty(len(elements), object)
    value[:] = elements
    return value.reshape(shape)


def elementwise_value(c: InferenceContext, rule: str, operands: Sequence[TensorSpec]) -> Array | None:
    """The symbolic value of an op on small int32 or int64 operands that broadcast; None in a run, or if unknown.

    `rule` is a key of the three tables above. An operand of unknown value gets symbols if another one is known.
    """
    if c.is_run or all(spec.value is None for spec in operands) or not all(map(_holds_sizes, operands)):
        return None
    shapes: list[Any] = [spec.shape.dims for spec in operands]
    if not all(spec.shape.is_fully_defined() for spec in operands) or not all(map(_is_small, shapes)):
        return None
    shape = np.broadcast_shapes(*shapes)
    if not _is_small(shape):
        return None
    values: list[Any] = [c.invent_value(spec) if spec.value is None else spec.value for spec in operands]
    columns = [(x if x.shape == shape else np.broadcast_to(x, shape)).ravel().tolist() for x in values]
    return _as_value(list(map(_value_rule(c, rule), *columns)), shape)


def elementwise(c: InferenceContext, rule: str | None = None) -> TensorSpec:
    """The result of an op whose inputs all broadcast, with its value under `rule`. A list input is folded."""
    specs = [spec for arg in c.specs for spec in (arg if isinstance(arg, list) else [arg]) if spec is not None]
    shape = c.broadcast(*[spec.shape for spec in specs]) if len(specs) > 1 else specs[0].shape
    if rule is None or c.is_run:
        return TensorSpec.of(shape, None)
    if not isinstance(c.specs[0], list):
        return TensorSpec.of(shape, None, elementwise_value(c, rule, specs))

    def combine(a: TensorSpec, b: TensorSpec) -> TensorSpec:
        value = elementwise_value(c, rule, [a, b])
        return TensorSpec.of(Shape.of(None if value is None else value.shape), a.dtype, value)

    return TensorSpec.of(shape, None, functools.reduce(combine, specs).value)


def normalise_axes(c: InferenceContext, axes: Sequence[int], rank: int) -> list[int]:
    """The axes counted from the front. None may be named twice."""
    positions = [c.axis(axis, rank) for axis in axes]
    if len(set(positions)) != len(positions):
        raise ShapeError(f"the axes {list(axes)} name an axis twice, for rank {rank}")
    return positions


def reduced_shape(c: InferenceContext, shape: Shape, axes: Sequence[DimLike] | None, keep_dims: bool) -> Shape:
    """`shape` after a reduction. `axes` may hold symbols, and is None if even their number is unknown."""
    if shape.dims is None:
        return shape
    rank = len(shape.dims)
    fixed = normalise_axes(c, [axis for axis in axes or () if isinstance(axis, int)], rank)
    if axes is not None:
        c.require(len(axes) <= rank, f"cannot reduce {len(axes)} axes of {shape}")
        symbolic = [axis for axis in axes if not isinstance(axis, int)]
        for position, axis in enumerate(symbolic):
            c.require(all_of(axis >= -rank, axis < rank), f"axis {axis} is not in [{-rank}, {rank})")
            for other in [*fixed, *symbolic[:position]]:
                c.require((axis - other) % rank != 0, f"the axes {list(axes)} name an axis twice, for rank {rank}")
        if len(axes) in (len(fixed), rank):
            reduced = fixed if len(axes) == len(fixed) else range(rank)
            kept = [1 if axis in reduced else dim for axis, dim in enumerate(shape) if keep_dims or axis not in reduced]
            return Shape.of(tuple(kept))
    if keep_dims:
        return Shape([1 if axis in fixed or is_same(dim, 1) else None for axis, dim in enumerate(shape)])
    return Shape.unknown(0 if rank == 0 else None if axes is None else rank - len(axes))


def reduced_value(
    c: InferenceContext, rule: str, spec: TensorSpec, axes: Sequence[DimLike] | None, keep_dims: bool
) -> Array | None:
    """The symbolic value of a reduction by "add", "multiply", "maximum" or "minimum", over axes already checked."""
    value = spec.value
    if c.is_run or value is None or axes is None or not _holds_sizes(spec) or not _is_small(value.shape):
        return None
    reduced = [axis % value.ndim for axis in axes if isinstance(axis, int)]
    if len(reduced) != len(axes):
        return None
    kept = [axis for axis in range(value.ndim) if axis not in reduced]
    sizes = [[value.shape[axis] for axis in group] for group in (kept, reduced)]
    rows = value.transpose(kept + reduced).reshape([math.prod(group) for group in sizes]).tolist()
    step, empty = _value_rule(c, rule), {"add": 0, "multiply": 1}.get(rule)
    totals = [functools.reduce(lambda a, b: a if a is None else step(a, b), row) if row else empty for row in rows]
    ones = [1 if axis in reduced else size for axis, size in enumerate(value.shape)]
    return _as_value(totals, ones if keep_dims else sizes[0])


def matmul_shape(
    c: InferenceContext, a: Shape, b: Shape, transpose_a: bool = False, transpose_b: bool = False
) -> Shape:
    """`[..., m, k]` by `[..., k, n]` is `[..., m, n]`, where the leading dims broadcast."""
    a, b = c.with_rank_at_least(a, 2), c.with_rank_at_least(b, 2)
    rows, inner_a = (a[-1], a[-2]) if transpose_a else (a[-2], a[-1])
    inner_b, columns = (b[-1], b[-2]) if transpose_b else (b[-2], b[-1])
    if a.rank is not None and b.rank is not None:
        c.merge(inner_a, inner_b, f"to multiply {a} by {b}, the inner sizes")
    return c.broadcast(a[:-2], b[:-2]) + [rows, columns]


def numpy_matmul_shape(c: InferenceContext, a: Shape, b: Shape) -> Shape:
    """`matmul_shape`, but an operand may be a vector, whose axis then leaves the result."""
    a, b = c.with_rank_at_least(a, 1), c.with_rank_at_least(b, 1)
    if a.rank is None or b.rank is None:
        return Shape(None)
    if a.rank > 1 and b.rank > 1:
        return matmul_shape(c, a, b)
    c.merge(a[-1], b[-min(b.rank, 2)], f"to multiply {a} by {b}, the inner sizes")
    return a[:-1] if b.rank == 1 else b[:-2] + b[-1:]


def _parse_einsum(equation: str, count: int) -> tuple[list[str], str]:
    """The subscripts of the operands and of the result, with one `.` for an ellipsis."""
    left, arrow, output = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    for term in [*terms, output]:
        if not re.fullmatch(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*", term):
            raise InvalidArgumentError(f"{term!r} in {equation!r} must be letters, with at most one `...`")
    if len(terms) != count:
        raise InvalidArgumentError(f"{equation!r} has subscripts for {len(terms)} operands, got {count}")
    if not arrow:
        output = "..." * ("." in left) + "".join(sorted(x for x in left if x.isalpha() and left.count(x) == 1))
    for label in filter(str.isalpha, output):
        if output.count(label) > 1 or label not in left:
            raise InvalidArgumentError(f"in {equation!r}, {label} must label an operand's axis, and the result's once")
    return [term.replace("...", ".") for term in terms], output.replace("...", ".")


def einsum_shape(c: InferenceContext, equation: str, shapes: Sequence[Shape], labels_broadcast: bool = False) -> Shape:
    """Dims under an ellipsis broadcast. Those with one label are equal, unless `labels_broadcast` across operands."""
    terms, output = _parse_einsum(equation, len(shapes))
    sizes: dict[str, DimLike] = {}
    batch = Shape(())
    for term, shape in zip(terms, shapes, strict=True):
        before, ellipsis, after = term.partition(".")
        labels = before + after
        shape = c.with_rank_at_least(shape, len(labels)) if ellipsis else c.with_rank(shape, len(labels))
        if shape.rank is None:
            batch = Shape(None)
            continue
        end = shape.rank - len(after)
        batch = c.broadcast(batch, shape[len(before) : end])
        own = {} if labels_broadcast else sizes
        for label, dim in zip(labels, shape[: len(before)] + shape[end:], strict=True):
            own[label] = c.merge(own.get(label, dim), dim, f"in {equation!r}, the sizes of {label}")
        if labels_broadcast:
            sizes |= {label: c.broadcast(sizes.get(label, 1), dim) for label, dim in own.items()}
    if labels_broadcast:  # An operand of unknown rank may stretch any size that could be 1.
        hidden = "".join(term for term, shape in zip(terms, shapes, strict=True) if "." in term and shape.rank is None)
        sizes = {label: dim for label, dim in sizes.items() if label not in hidden or equal(dim, 1) is False}
    before, ellipsis, after = output.partition(".")
    if batch.rank and not ellipsis:
        raise ShapeError(f"the result of {equation!r} needs a `...` for the dims {batch}")
    return Shape(map(sizes.get, before)) + (batch if ellipsis else ()) + Shape(map(sizes.get, after))
