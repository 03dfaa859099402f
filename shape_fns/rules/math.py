"""The shapes of reductions and contractions."""

from __future__ import annotations

import re
from collections.abc import Sequence

from opreg.errors import InvalidArgumentError, ShapeError
from opreg.shape_fns.rules.array import distinct_axes
from opreg.shapes import (
    DimLike,
    InferenceContext,
    Shape,
    all_of,
    equal,
)
from opreg.shapes.dim import is_same
from opreg.shapes.einsum import split_equation


def reduced_shape(c: InferenceContext, shape: Shape, axes: Sequence[DimLike] | None, keep_dims: bool) -> Shape:
    """`shape` after a reduction. `axes` may hold symbols, and is None if even their number is unknown."""
    if shape.dims is None:
        return shape
    rank = len(shape.dims)
    fixed = distinct_axes(c, [axis for axis in axes or () if isinstance(axis, int)], rank)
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
    terms, output = split_equation(equation)
    for term in [*terms, output]:
        if not re.fullmatch(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*", term):
            raise InvalidArgumentError(f"{term!r} in {equation!r} must be letters, with at most one `...`")
    if len(terms) != count:
        raise InvalidArgumentError(f"{equation!r} has subscripts for {len(terms)} operands, got {count}")
    for label in filter(str.isalpha, output):
        if output.count(label) > 1 or label not in "".join(terms):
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
