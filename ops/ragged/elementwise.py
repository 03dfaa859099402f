"""Ragged forms of the functions that work on flat values, and leave the partitions as they are."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, cast

from opreg.errors import InvalidArgumentError, ShapeError
from opreg.graph import DTypeLike, TensorLike
from opreg.graph.composite import map_values
from opreg.ops.array import (
    gather,
    generating,
)
from opreg.ops.control import debugging
from opreg.ops.dispatch import ELEMENTWISE
from opreg.ops.math import (
    derived,  # noqa: F401
    elementwise,
    random,
)
from opreg.ops.nn import activations as nn
from opreg.ops.ragged.assembly import align, as_selector, nest
from opreg.ops.ragged.broadcasting import broadcast
from opreg.ops.ragged.levels import (
    AnyTensor,
    as_tensor,
    axis_of,
    flat_of,
    is_ragged,
    partitions_of,
    ragged_rank,
    rank,
    with_count,
)
from opreg.ops.ragged.naming import positional_names, ragged_form
from opreg.ops.ragged.sizes import size_of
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


@ragged_form(nn.sparse_softmax_cross_entropy_with_logits)
def sparse_softmax_cross_entropy_with_logits(labels: Operand, logits: Operand, name: str | None = None) -> AnyTensor:
    labels, logits = as_selector(labels, "int32"), as_tensor(logits)
    if rank(labels) != rank(logits) - 1:
        raise ShapeError(f"labels must have one axis fewer than logits, got {labels.shape} and {logits.shape}")
    nested, (labels, logits) = align([labels, logits], rank(labels) - 1)
    if is_ragged(logits):
        return nest(nested, -gather.gather(nn.log_softmax(logits), labels, batch_dims=1))
    return nest(nested, nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
