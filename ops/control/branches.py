"""`cond`."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import TypeVar, cast

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, ShapeError
from opreg.graph import Dense, Graph, TensorLike, convert_to_tensor
from opreg.graph.conversion import graph_for
from opreg.graph.scopes import within
from opreg.ops.control.nests import Layout, Nest, arranged, as_tensors
from opreg.shapes import Condition, Shape, Truth
from opreg.shapes.atoms import INF
from opreg.shapes.conditions import Junction, Member, simplify
from opreg.shapes.dim import as_dim
from opreg.transforms.bodies import new_body

__all__ = ["cond"]

T = TypeVar("T")


def _holds(truth: Truth) -> Dense:
    """A comparison of dims as a tensor, so that one trace serves the sizes on both of its sides."""
    if isinstance(truth, Junction):
        return reduce(raw.LogicalAnd if truth.is_all else raw.LogicalOr, map(_holds, truth.parts))
    if not isinstance(truth, Member):
        return convert_to_tensor(bool(truth))
    size = convert_to_tensor(as_dim(truth.dim), np.int64)

    def lies_in(low: float, high: float) -> Dense:
        if low == -INF or high == INF:
            return size <= high if low == -INF else size >= low
        return raw.LogicalAnd(size >= low, size <= high)

    return reduce(raw.LogicalOr, [lies_in(*run) for run in truth.runs])


def as_predicate(value: TensorLike | Truth, what: str) -> Dense:
    """A bool scalar, from anything with one element."""
    tensor = _holds(simplify(value)) if isinstance(value, Condition) else convert_to_tensor(value)
    shape = Shape(tensor.shape)
    if not shape.is_compatible_with([1] * (shape.rank or 0)):
        raise ShapeError(f"{what} must be a scalar, got the shape {shape}; see opreg.reduce_any and opreg.where")
    if tensor.dtype is not None and tensor.dtype.kind not in "biuf":
        raise DTypeError(f"{what} must be a bool or a number")
    tensor = tensor if shape.rank == 0 else raw.Reshape(tensor, np.zeros(0, np.int64))
    return tensor if tensor.dtype == np.bool_ else raw.Cast(tensor, DstT="bool")


def check_callable(**functions: object) -> None:
    for name, function in functions.items():
        if not callable(function):
            raise DTypeError(f"{name} must be a function, got a {type(function).__name__}")


def cond(
    pred: TensorLike | Truth,
    true_fn: Callable[[], T] | None = None,
    false_fn: Callable[[], T] | None = None,
    name: str | None = None,
) -> T:
    """`true_fn() if pred else false_fn()`. In a graph both are traced, and only the one that is chosen runs.

    They must give nests of one structure and the same dtypes. Shapes may differ.
    """
    check_callable(true_fn=true_fn, false_fn=false_fn)
    assert true_fn is not None and false_fn is not None
    graph = graph_for(pred)
    if graph is None or isinstance(pred, bool):
        holds = pred if isinstance(pred, bool) else as_predicate(pred, "pred")
        return as_tensors(true_fn() if holds else false_fn())
    return cast(T, within(graph, _trace_branches)(pred, true_fn, false_fn, name))


def _trace_branches(
    pred: TensorLike | Truth, true_fn: Callable[[], Nest], false_fn: Callable[[], Nest], name: str | None
) -> Nest:
    choice = as_predicate(pred, "pred")
    then_branch, else_branch = new_body(), new_body()
    when_true, when_false = within(then_branch, true_fn)(), within(else_branch, false_fn)()
    first = Layout(within(then_branch, as_tensors)(when_true, arranged(when_false, when_true)))
    second = within(else_branch, first.match)(when_false, "the branches must agree")
    for body, layout in ((then_branch, first), (else_branch, second)):
        _set_outputs(body, layout)
    dtypes = [tensor.dtype for tensor in then_branch.outputs]
    return first.rebuild(raw.If(choice, [], Tout=dtypes, then_branch=then_branch, else_branch=else_branch, name=name))


def _set_outputs(body: Graph, layout: Layout) -> None:
    body.outputs = list(map(within(body, convert_to_tensor), layout.tensors))
