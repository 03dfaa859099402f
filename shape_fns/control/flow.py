"""Branches and loops, as TensorFlow's graphs have them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from opreg.errors import DTypeError, InvalidArgumentError
from opreg.registry import shape_fn
from opreg.schema import dtype_name
from opreg.shapes import InferenceContext, Shape, TensorSpec, Truth, equal, is_provably_equal

_MOST_INNER_LOOPS = 4  # Each level of loops multiplies the rounds of inference.


def _shared(first: Shape, *others: Shape) -> Shape:
    """What is true of every one of the shapes."""
    if first.rank is None or any(other.rank != first.rank for other in others):
        return Shape(None)
    return Shape(
        [dim if all(is_provably_equal(dim, o[axis]) for o in others) else None for axis, dim in enumerate(first)]
    )


def _results(c: InferenceContext, body: Any, inputs: Sequence[TensorSpec], dtypes: Any, runs: Truth) -> list[Shape]:
    specs = c.infer_body(body, inputs, runs)
    if len(specs) != len(dtypes):
        raise InvalidArgumentError(f"a body must give {len(dtypes)} results, got {len(specs)}")
    for spec, dtype in zip(specs, dtypes, strict=True):
        if spec.dtype is not None and dtype is not None and spec.dtype != dtype:
            raise DTypeError(f"a body must give {dtype_name(dtype)}, got {dtype_name(spec.dtype)}")
    return [spec.shape for spec in specs]


def _one_of(c: InferenceContext, branches: Sequence[Any], runs: Sequence[Truth]) -> list[Shape]:
    results = [_results(c, body, c.specs[1], c.attr("Tout"), sure) for body, sure in zip(branches, runs, strict=True)]
    taken = [shapes for shapes, sure in zip(results, runs, strict=True) if sure is True] or results
    return [_shared(*shapes) for shapes in zip(*taken, strict=True)]


@shape_fn("If")
def if_shape(c: InferenceContext) -> list[Shape]:
    value = c.hint("cond")
    is_known = value is not None and value.dtype.kind == "b" and value.ndim == 0
    runs = [bool(value), not value] if is_known else [False, False]
    return _one_of(c, [c.attr("then_branch"), c.attr("else_branch")], runs)


@shape_fn("Case")
def case_shape(c: InferenceContext) -> list[Shape]:
    c.with_rank(c.input("branch_index"), 0)
    branches, value = c.attr("branches"), c.hint("branch_index")
    runs = [value is not None and equal(value.item(), number) for number in range(len(branches))]
    return _one_of(c, branches, runs)


@shape_fn("While")
def while_shape(c: InferenceContext) -> list[Shape]:
    """Forgets each dim that a round changes, until no round changes any."""
    shapes, dtypes = c.input("input"), c.attr("T")
    body = c.attr("body")
    if sum(inner.type == "While" for node in body.nodes for inner in body.with_inner_nodes(node)) > _MOST_INNER_LOOPS:
        shapes = [Shape(None) for _ in shapes]
    while True:
        warnings = len(c.warnings)
        shapes = [c.symbols.declare_wildcards(shape) for shape in shapes]
        specs = [TensorSpec.of(shape, dtype) for shape, dtype in zip(shapes, dtypes, strict=True)]
        results = _results(c, body, specs, dtypes, False)
        wider = [_widened(*parts) for parts in zip(c.input("input"), shapes, results, strict=True)]
        if all(new is old for new, old in zip(wider, shapes, strict=True)):
            _results(c, c.attr("cond"), specs, [None], False)
            return list(shapes)
        shapes = wider
        del c.warnings[warnings:]


def _widened(initial: Shape, assumed: Shape, result: Shape) -> Shape:
    """`assumed` itself, if `result` keeps each dim that is still taken to be the initial one."""
    if assumed.rank is None or result.rank != assumed.rank:
        return assumed if assumed.rank is None else Shape(None)
    is_lost = [a == i and not is_provably_equal(a, r) for i, a, r in zip(initial, assumed, result, strict=True)]
    return (
        Shape([None if lost else dim for dim, lost in zip(assumed, is_lost, strict=True)]) if any(is_lost) else assumed
    )


@shape_fn("PreventGradient", moves=["input"])
def prevent_gradient_shape(c: InferenceContext) -> Any:
    return c.input("input")
