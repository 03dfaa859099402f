"""Ragged forms of the functions that work on flat values, and leave the partitions as they are."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from opreg.errors import InvalidArgumentError, ShapeError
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
from opreg.ops.ragged.broadcasting import broadcast
from opreg.ops.ragged.levels import align, as_tensor, flat_of, fold, is_ragged, nest, partitions_of, rank, with_count
from opreg.ops.ragged.naming import positional_names, ragged_form
from opreg.ops.ragged.sizes import size_of, static_axis


def _register(dense: Callable[..., Any], operands: int, has_result: bool = True) -> None:
    names = positional_names(dense)
    keywords, others = names[:operands], names[operands:]

    @ragged_form(dense)
    def function(*args: Any, **kwargs: Any) -> Any:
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


def map_flat_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Calls `op` with each ragged argument replaced by its flat values, and gives the result their partitions.

    The ragged arguments, which may be inside lists and dicts, must have the same partitions.
    """
    found: list[Any] = []
    map_values(lambda x: found.append(x) if is_ragged(x) else None, (args, kwargs))
    if not found:
        return op(*args, **kwargs)
    if len(depths := {len(partitions_of(x)) for x in found}) > 1:
        raise ShapeError(f"the ragged arguments must have one ragged rank, got {sorted(depths)}")
    nested, flats = align(found, depths.pop())
    remaining = iter(flats)
    args, kwargs = map_values(lambda x: next(remaining) if is_ragged(x) else x, (args, kwargs))
    result = as_tensor(op(*args, **kwargs))
    if result.ndim == 0:
        raise ShapeError("map_flat_values needs one result for each flat value, got a scalar")
    return nest(nested, with_count(result, size_of(flats[0]), "results, one for each flat value"))


@ragged_form(elementwise.add_n)
def add_n(inputs: Any, name: str | None = None) -> Any:
    tensors = [as_tensor(x) for x in inputs]
    if len(set(map(rank, tensors))) > 1:
        raise ShapeError(f"add_n needs tensors of one shape, got {', '.join(str(x.shape) for x in tensors)}")
    nested, flats = align(tensors, max(len(partitions_of(x)) for x in tensors))
    return nest(nested, elementwise.add_n(flats))


@ragged_form(generating.one_hot)
def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Any:
    nested = partitions_of(indices)
    if axis is not None and (axis := static_axis(axis, rank(indices) + 1) - len(nested)) < 1:
        raise ShapeError(f"the new axis must come after the ragged ones of {indices.shape}")
    return nest(nested, inspect.unwrap(generating.one_hot)(flat_of(indices), depth, on_value, off_value, axis, dtype))


def _no_noise_shape(noise_shape: Any) -> None:
    if noise_shape is not None:
        raise InvalidArgumentError("dropout takes no noise_shape for a ragged tensor")


@ragged_form(random.dropout)
def dropout(x: Any, rate: Any, noise_shape: Any = None, seed: int | None = None, name: str | None = None) -> Any:
    _no_noise_shape(noise_shape)
    return map_flat_values(random.dropout, x, rate, seed=seed)


@ragged_form(random.stateless_dropout)
def stateless_dropout(x: Any, rate: Any, seed: Any, noise_shape: Any = None, name: str | None = None) -> Any:
    _no_noise_shape(noise_shape)
    return map_flat_values(random.stateless_dropout, x, rate, seed)


@ragged_form(linalg.matmul)
def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Any:
    """Matrices that lie within the flat values take one dense product. Others are multiplied out and summed."""
    hint = (a if is_ragged(a) else b).dtype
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
        raise InvalidArgumentError("only one operand of a ragged matmul can be transposed")
    # The new axes of `a` and of `b`, and the one that is summed.
    new_a, new_b, inner = (-1, -2, -3) if transpose_a else (-2, -3, -1) if transpose_b else (-1, -3, -2)
    nested, flats = broadcast([shaping.expand_dims(a, new_a), shaping.expand_dims(b, new_b)], exact_axis=inner)
    return fold(reduction.reduce_sum(nest(nested, elementwise.multiply(*flats)), inner))


@ragged_form(nn.sparse_softmax_cross_entropy_with_logits)
def sparse_softmax_cross_entropy_with_logits(labels: Any, logits: Any, name: str | None = None) -> Any:
    labels, logits = as_tensor(labels), as_tensor(logits)
    if rank(labels) != rank(logits) - 1:
        raise ShapeError(f"labels must have one axis fewer than logits, got {labels.shape} and {logits.shape}")
    nested, (labels, logits) = align([labels, logits], rank(labels) - 1)
    if is_ragged(logits):
        return nest(nested, -gather.gather(nn.log_softmax(logits), labels, batch_dims=1))
    return nest(nested, nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
