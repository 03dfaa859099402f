"""Ragged forms of the reductions, and of what is built on them: softmax, running sums and segment reductions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from opreg import raw_ops
from opreg.errors import DTypeError
from opreg.ops import reduction
from opreg.ops.dispatch import ragged_form
from opreg.ops.ragged.groups import Groups
from opreg.ops.ragged.levels import (
    flat_of,
    rank,
)
from opreg.ops.ragged.sizes import static_axes
from opreg.schema.dtypes import dtype_name

Rule = Callable[[Groups, Any], Any]


def _as_floats(flat: Any) -> Any:
    """Integers are divided as `/` divides them."""
    if flat.dtype.kind not in "iu":
        return flat
    return raw_ops.Cast(flat, DstT="float32" if flat.dtype.itemsize <= 2 else "float64")


def _reduction(dense: Callable[..., Any]) -> Callable[[Rule], Rule]:
    """Registers a rule from the groups and the flat values to one entry per group."""

    def register(rule: Rule) -> Rule:
        @ragged_form(dense)
        def function(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Any:
            flat, ndim = flat_of(input_tensor), input_tensor.ndim
            if axis is None:
                result = dense(_as_floats(flat) if dense is reduction.reduce_mean else flat, name=name)
                return raw_ops.Reshape(result, [1] * rank(input_tensor)) if keepdims else result
            groups = Groups(input_tensor, static_axes(axis, rank(input_tensor)))
            return groups.finish(rule(groups, flat), keepdims)

        return rule

    return register


def _logical(op: str, groups: Groups, flat: Any) -> Any:
    if flat.dtype != bool:
        raise DTypeError(f"expected bool, got {dtype_name(flat.dtype)}")
    return groups.reduce(op, raw_ops.Cast(flat, DstT="int32")) > 0


_reduction(reduction.reduce_sum)(lambda groups, flat: groups.reduce("Sum", flat))
_reduction(reduction.reduce_prod)(lambda groups, flat: groups.reduce("Prod", flat))
_reduction(reduction.reduce_min)(lambda groups, flat: groups.reduce("Min", flat))
_reduction(reduction.reduce_max)(lambda groups, flat: groups.reduce("Max", flat))
_reduction(reduction.reduce_mean)(lambda groups, flat: groups.reduce("Mean", _as_floats(flat)))
_reduction(reduction.reduce_all)(lambda groups, flat: _logical("Min", groups, flat))
_reduction(reduction.reduce_any)(lambda groups, flat: _logical("Max", groups, flat))
