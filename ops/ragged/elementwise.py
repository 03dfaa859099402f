"""Ragged forms of the functions that work on flat values, and leave the partitions as they are."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, cast

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError, ShapeError
from opreg.graph import DTypeLike, TensorLike
from opreg.graph.composite import map_values
from opreg.ops.array import (
    gather,
    generating,
    shaping,
)
from opreg.ops.control import debugging
from opreg.ops.dispatch import ELEMENTWISE
from opreg.ops.math import (
    derived,  # noqa: F401
    elementwise,
    linalg,
    random,
    reduction,
)
from opreg.ops.nn import activations as nn
from opreg.ops.ragged.assembly import align, as_selector, fold, nest, select
from opreg.ops.ragged.broadcasting import broadcast
from opreg.ops.ragged.levels import (
    AnyTensor,
    after,
    as_tensor,
    axis_of,
    flat_of,
    is_ragged,
    partitions_of,
    peel,
    ragged_rank,
    rank,
    splits_dtype,
    with_count,
)
from opreg.ops.ragged.naming import positional_names, ragged_form
from opreg.ops.ragged.partitions import Partition, Splits, Uniform, compose, merge
from opreg.ops.ragged.sizes import pick, size_of
from opreg.ops.types import Operand, RaggedOrDense


def _register(dense: Callable[..., Any], operands: int, has_result: bool = True) -> None:
    names = positional_names(dense)
    keywords, others = names[:operands], names[operands:]

    @ragged_form(dense)
    def function(*args: Any, **kwargs: Any) -> object:
        if len(args) > len(names) or not kwargs.keys().isdisjoint(names[: len(args)]):
            return inspect.unwrap(dense)(*args, **kwargs)  # For Python's own error.
        given = {**dict(zip(names, args, strict=False)), **kwargs, "name": None}
        values = [given.pop(keyword, None) for keyword in keywords]
        if "name" not in others:
            del given["name"]
        if not any(map(is_ragged, values)):
            return inspect.unwrap(dense)(*values, **given)
        nested, flats = broadcast(values)
        result = inspect.unwrap(dense)(*flats, **given)
        return nest(nested, result) if has_result else result


for _function, _operands in ELEMENTWISE:
    _register(_function, _operands)
_register(debugging.check_numerics, 1)
for _claim in ("equal", "none_equal", "less", "less_equal", "greater", "greater_equal", "near"):
    _register(getattr(debugging, f"assert_{_claim}"), 2, has_result=False)
for _claim in ("positive", "negative", "non_positive", "non_negative"):
    _register(getattr(debugging, f"assert_{_claim}"), 1, has_result=False)


def map_flat_values(op: Callable[..., Operand], *args: Any, **kwargs: Any) -> RaggedOrDense:
    """Calls `op` with each ragged argument replaced by its flat values, and gives the result their partitions.

    The ragged arguments, which may be inside lists and dicts, must have the same partitions.
    """
    found: list[AnyTensor] = []
    map_values(lambda x: found.append(x) if is_ragged(x) else None, (args, kwargs))
    if not found:
        return cast("RaggedOrDense", op(*args, **kwargs))
    if len(depths := {ragged_rank(x) for x in found}) > 1:
        raise ShapeError(f"the ragged arguments must have one ragged rank, got {sorted(depths)}")
    nested, flats = align(found, depths.pop())
    remaining = iter(flats)
    args, kwargs = map_values(lambda x: next(remaining) if is_ragged(x) else x, (args, kwargs))
    result = as_tensor(op(*args, **kwargs))
    if result.ndim == 0:
        raise ShapeError("map_flat_values needs one result for each flat value, got a scalar")
    return nest(nested, with_count(result, size_of(flats[0]), "results, one for each flat value"))


@ragged_form(elementwise.add_n)
def add_n(inputs: Sequence[Operand], name: str | None = None) -> AnyTensor:
    tensors = [as_tensor(x) for x in inputs]
    if len(set(map(rank, tensors))) > 1:
        raise ShapeError(f"add_n needs tensors of one shape, got {', '.join(str(x.shape) for x in tensors)}")
    nested, flats = align(tensors, max(ragged_rank(x) for x in tensors))
    return nest(nested, elementwise.add_n(flats))


@ragged_form(generating.one_hot)
def one_hot(
    indices: AnyTensor,
    depth: TensorLike,
    on_value: TensorLike | None = None,
    off_value: TensorLike | None = None,
    axis: int | None = None,
    dtype: DTypeLike = None,
    name: str | None = None,
) -> AnyTensor:
    indices = as_selector(indices, "int32")
    nested = partitions_of(indices)
    if axis is not None and (axis := axis_of(indices, axis, added=1) - len(nested)) < 1:
        raise ShapeError(f"the new axis must come after the ragged ones of {indices.shape}")
    return nest(nested, inspect.unwrap(generating.one_hot)(flat_of(indices), depth, on_value, off_value, axis, dtype))


def _no_noise_shape(noise_shape: object) -> None:
    if noise_shape is not None:
        raise InvalidArgumentError("dropout takes no noise_shape for a ragged tensor")


@ragged_form(random.dropout)
def dropout(
    x: AnyTensor,
    rate: TensorLike,
    noise_shape: TensorLike | None = None,
    seed: int | None = None,
    name: str | None = None,
) -> AnyTensor:
    _no_noise_shape(noise_shape)
    return map_flat_values(random.dropout, x, rate, seed=seed)


@ragged_form(random.stateless_dropout)
def stateless_dropout(
    x: AnyTensor, rate: TensorLike, seed: TensorLike, noise_shape: TensorLike | None = None, name: str | None = None
) -> AnyTensor:
    _no_noise_shape(noise_shape)
    return map_flat_values(random.stateless_dropout, x, rate, seed)


def _transposed(x: AnyTensor) -> RaggedOrDense:
    """`x` with its last two axes swapped. The rows of each matrix must have one length."""
    if rank(flat_of(x)) > 2 or not is_ragged(x):
        return nest(partitions_of(x), shaping.matrix_transpose(flat_of(x)))
    dtype, is_single = splits_dtype(x), rank(x) == 2
    stack = shaping.expand_dims(as_tensor(x), 0) if is_single else x
    (*outer, heights, widths), values = peel(stack, rank(stack) - 1, dtype)
    matrices = compose([heights, widths])
    # Each matrix becomes as many rows as it had columns, each as long as it had rows.
    if isinstance(widths, Uniform):
        columns: Partition = Uniform.of(heights.nrows, widths.width, dtype)
    else:
        columns = Splits.of_lengths(matrices.lengths() // raw.Maximum(heights.lengths(), 1), dtype)
        lengths = pick(columns.lengths(), heights.row_ids(widths.nrows))
        values = after([merge(widths, Splits.of_lengths(lengths, dtype))], values)
    owner = columns.row_ids(columns.total())
    starts, step = pick(matrices.starts(), owner) + columns.columns(owner), pick(columns.lengths(), owner)
    rows = select(values, starts, starts + step * pick(heights.lengths(), owner), step, dtype)
    return rows if is_single else nest([*outer, columns], rows)


@ragged_form(linalg.matmul)
def matmul(
    a: Operand,
    b: Operand,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> AnyTensor:
    """Matrices that lie within the flat values take one dense product. Others are multiplied out and summed."""
    hint = next(x.dtype for x in (a, b) if is_ragged(x))
    a, b = as_tensor(a, hint), as_tensor(b, hint)
    if min(rank(a), rank(b)) < 2:
        raise ShapeError(f"matmul needs tensors of rank at least 2, got {a.shape} and {b.shape}")
    if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
        raise InvalidArgumentError("an operand is either transposed or adjoint")
    a, b = elementwise.conj(a) if adjoint_a else a, elementwise.conj(b) if adjoint_b else b
    transpose_a, transpose_b = transpose_a or adjoint_a, transpose_b or adjoint_b
    if not is_ragged(b) and rank(b) == 2 and rank(flat_of(a)) >= 2 + transpose_a:
        return map_flat_values(linalg.matmul, a, b, transpose_a, transpose_b)
    if transpose_a and transpose_b:
        b, transpose_b = _transposed(b), False
    # The new axes of `a` and of `b`, and the one that is summed.
    new_a, new_b, inner = (-1, -2, -3) if transpose_a else (-2, -3, -1) if transpose_b else (-1, -3, -2)
    nested, factors = broadcast([shaping.expand_dims(a, new_a), shaping.expand_dims(b, new_b)], exact_axis=inner)
    return fold(reduction.reduce_sum(nest(nested, elementwise.multiply(factors[0], factors[1])), inner))


@ragged_form(nn.sparse_softmax_cross_entropy_with_logits)
def sparse_softmax_cross_entropy_with_logits(labels: Operand, logits: Operand, name: str | None = None) -> AnyTensor:
    labels, logits = as_selector(labels, "int32"), as_tensor(logits)
    if rank(labels) != rank(logits) - 1:
        raise ShapeError(f"labels must have one axis fewer than logits, got {labels.shape} and {logits.shape}")
    nested, (labels, logits) = align([labels, logits], rank(labels) - 1)
    if is_ragged(logits):
        return nest(nested, -gather.gather(nn.log_softmax(logits), labels, batch_dims=1))
    return nest(nested, nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
