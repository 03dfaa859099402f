"""The elementwise functions that keep `IndexedSlices` sparse, as its operators do."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from opreg import builtin_ops as raw
from opreg.graph import Dense, IndexedSlices, TensorLike, convert_to_tensor
from opreg.ops.array_tools import constant_of
from opreg.ops.dispatch import sparse_form
from opreg.ops.math import elementwise


def _like_operator(function: Callable[..., object], apply: Callable[[Any, Any], Dense | IndexedSlices]) -> None:
    @sparse_form(function)
    def form(x: TensorLike, y: TensorLike, name: str | None = None) -> Dense | IndexedSlices:
        dtype = (x if isinstance(x, IndexedSlices) else y).dtype  # type: ignore[union-attr]
        x, y = (z if isinstance(z, IndexedSlices) else convert_to_tensor(z, dtype) for z in (x, y))
        result = apply(x, y)
        return result if isinstance(result, IndexedSlices) else convert_to_tensor(result, name=name)


_like_operator(elementwise.add, operator.add)
_like_operator(elementwise.subtract, operator.sub)
_like_operator(elementwise.multiply, operator.mul)
_like_operator(elementwise.divide, operator.truediv)
_like_operator(elementwise.realdiv, operator.truediv)


@sparse_form(elementwise.negative)
def negative(x: IndexedSlices, name: str | None = None) -> IndexedSlices:
    return x._with_values(raw.Neg(x.values, name=name))


@sparse_form(elementwise.add_n)
def add_n(inputs: Sequence[TensorLike], name: str | None = None) -> Dense | IndexedSlices:
    slices = [x for x in inputs if isinstance(x, IndexedSlices)]
    if len(slices) == len(inputs) and all(x.shape.is_compatible_with(slices[0].shape) for x in slices):
        return functools.reduce(IndexedSlices._joined, slices)
    return raw.AddN(inputs, name=name)


@sparse_form(elementwise.clip_by_value)
def clip_by_value(
    t: TensorLike, clip_value_min: TensorLike, clip_value_max: TensorLike, name: str | None = None
) -> Dense | IndexedSlices:
    """Only bounds that are known to enclose 0 leave the other rows alone."""
    if isinstance(t, IndexedSlices):
        low, high = (constant_of(convert_to_tensor(x, t.dtype)) for x in (clip_value_min, clip_value_max))
        if isinstance(low, int | float) and isinstance(high, int | float) and low <= 0 <= high:
            summed = t._summed()
            return summed._with_values(raw.ClipByValue(summed.values, low, high, name=name))
    return raw.ClipByValue(t, clip_value_min, clip_value_max, name=name)
