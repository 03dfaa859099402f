"""The values of arithmetic, casts, choices and reductions on small tensors; None in a run, or where unknown.

`assumes` says whether a check may state assumptions to follow them further. Exported models need that. Traced code
must do without, since it may go on to compute with the dims.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from opreg.isolation import quietly
from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType
from opreg.shape_fns.values import reals
from opreg.shape_fns.values.elements import Arithmetic, Element
from opreg.shape_fns.values.tensors import followed_value, holds_sizes, is_plain, object_array, sizes_of
from opreg.shapes import DimLike, InferenceContext, Shape, TensorSpec
from opreg.shapes.spec import is_small

_IDENTITIES = {"add": 0, "multiply": 1}


def _operands(c: InferenceContext, specs: Sequence[TensorSpec], shape: Shape) -> list[Array] | None:
    """An operand of unknown value gets symbols only if another one is known."""
    if c.is_run or all(spec.value is None for spec in specs) or not is_small(shape):
        return None
    values = [value for spec in specs if (value := followed_value(c, spec)) is not None]
    return values if len(values) == len(specs) else None


def _mapped(function: Callable[..., Element | None], values: Sequence[Array], shape: Shape) -> Array | None:
    sizes = tuple(sizes_of(shape))
    columns = [(x if x.shape == sizes else np.broadcast_to(x, sizes)).ravel().tolist() for x in values]
    return object_array(list(map(function, *columns)), sizes)


def elementwise_value(
    c: InferenceContext, rule: str, specs: Sequence[TensorSpec], shape: Shape, assumes: bool = False
) -> Array | None:
    """`rule` names an operation of `Arithmetic`, and `shape` is what the operands broadcast to."""
    dtype = specs[0].dtype
    if dtype is None or (values := _operands(c, specs, shape)) is None:
        return None
    if not holds_sizes(dtype) and all(spec.is_constant for spec in specs):
        return None  # NumPy knows best how these round and wrap.
    operation = Arithmetic(c, dtype, assumes).operation(rule)
    return None if operation is None else _mapped(operation, values, shape)


def where_value(c: InferenceContext, specs: Sequence[TensorSpec], shape: Shape, assumes: bool = False) -> Array | None:
    """`specs` are the condition and the two choices."""
    dtype = specs[1].dtype
    if dtype is None or specs[0].value is None or (values := _operands(c, specs, shape)) is None:
        return None
    if all(spec.is_constant for spec in specs):
        return np.where(*values)
    return _mapped(Arithmetic(c, dtype, assumes).where, values, shape) if is_plain(dtype) else None


def cast_value(c: InferenceContext, spec: TensorSpec, target: DType | None, assumes: bool = False) -> Array | None:
    source = spec.dtype
    if source is None or target is None or not (is_plain(source) and is_plain(target)):
        return None
    if (value := followed_value(c, spec)) is None or target == source:
        return value
    if not is_small(spec.shape):
        return None
    if spec.is_constant:
        return quietly(value.astype)(target)
    return _mapped(functools.partial(Arithmetic(c, source, assumes).cast, target), [value], spec.shape)


def _step(c: InferenceContext, rule: str, spec: TensorSpec, assumes: bool) -> Callable[..., Element | None] | None:
    """How a total takes in one more element, if the result does not depend on their order."""
    if c.is_run or spec.value is None or spec.dtype is None or not is_small(spec.shape):
        return None
    if not (holds_sizes(spec.dtype) or (reals.is_followed(spec.dtype) and rule not in _IDENTITIES)):
        return None
    operation = Arithmetic(c, spec.dtype, assumes).operation(rule)
    return operation and (lambda total, item: None if total is None else operation(total, item))


def reduced_value(
    c: InferenceContext,
    rule: str,
    spec: TensorSpec,
    axes: Sequence[DimLike] | None,
    shape: Shape,
    assumes: bool = False,
) -> Array | None:
    """A reduction by "add", "multiply", "maximum" or "minimum", over axes already checked, that has this `shape`."""
    value, step = spec.value, _step(c, rule, spec, assumes)
    if value is None or step is None or axes is None:
        return None
    reduced = [axis % value.ndim for axis in axes if isinstance(axis, int)]
    if len(reduced) != len(axes):
        return None
    if spec.is_constant and not holds_sizes(spec.dtype):
        extremum = np.max if rule == "maximum" else np.min
        return np.reshape(extremum(value, tuple(reduced)), sizes_of(shape)) if value.size else None
    kept = [axis for axis in range(value.ndim) if axis not in reduced]
    table = [math.prod(value.shape[axis] for axis in group) for group in (kept, reduced)]
    rows = value.transpose(kept + reduced).reshape(table).tolist()
    return object_array(
        [functools.reduce(step, row) if row else _IDENTITIES.get(rule) for row in rows], sizes_of(shape)
    )


def running_value(c: InferenceContext, rule: str, spec: TensorSpec) -> Array | None:
    """The running totals of a vector, by "add" or "multiply"."""
    value, step = spec.value, _step(c, rule, spec, assumes=False)
    if value is None or step is None or value.ndim != 1:
        return None
    return object_array(list(itertools.accumulate(value.tolist(), step)), value.shape)


def range_value(start: DimLike, delta: DimLike, shape: Shape) -> Array | None:
    if not is_small(shape):
        return None
    (length,) = sizes_of(shape)
    return object_array([start + i * delta for i in range(length)], length)
