"""`while_loop`, and the tracing of a body whose results come back as its inputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar, cast

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, InvalidArgumentError, ShapeError
from opreg.graph import Composite, Dense, Graph, Tensor, TensorLike, convert_to_tensor
from opreg.graph.conversion import graph_for
from opreg.graph.scopes import within
from opreg.ops.array_tools import as_int64
from opreg.ops.control.branches import as_predicate, check_callable
from opreg.ops.control.nests import Layout, Nest, as_tensors, values_of, with_values
from opreg.shapes import Condition, DimLike, Shape, ShapeLike, TensorSpec, Truth, equal
from opreg.shapes.dim import is_same, wildcard
from opreg.shapes.forcing import TRACING
from opreg.shapes.shape import is_wildcard
from opreg.transforms import trace_body

__all__ = ["while_loop"]

V = TypeVar("V", bound=Sequence[object])


def trace_loop(
    one_round: Callable[..., Sequence[TensorLike]],
    state: Sequence[TensorSpec],
    others: Sequence[TensorSpec] = (),
    first_result: int = 0,
) -> Graph:
    """A body that takes the state and the `others`, and gives the next state from `first_result` on.

    It is traced again, with a `?` for each size that a round changes, until its shapes hold for every round.
    """
    shapes = [spec.shape for spec in state]
    while True:
        specs = [TensorSpec(shape, spec.dtype) for shape, spec in zip(shapes, state, strict=True)]
        body = trace_body(one_round, [*specs, *others])
        results = body.outputs[first_result : first_result + len(state)]
        wider = list(map(_widened, shapes, results))
        if all(new is old for new, old in zip(wider, shapes, strict=True)):
            body.outputs[first_result : first_result + len(state)] = map(within(body, _pinned), shapes, results)
            return body
        shapes = wider


def _sameness(size: DimLike, result: Tensor, axis: int) -> bool | Condition:
    """Whether a round keeps this size: True, False, or a condition that the call being traced meets."""
    truth = is_wildcard(size) or result.spec.facts.reduce(equal(size, result.shape[axis]))
    if isinstance(truth, bool):
        return truth
    tracing = TRACING.get()
    is_met = tracing is not None and truth.symbols <= tracing.sizes.keys() and truth.holds(tracing.sizes)
    return truth if is_met else False


def _widened(shape: Shape, result: Tensor) -> Shape:
    """`shape` itself, if it covers the result."""
    if shape.rank is None or shape.rank != result.ndim:
        return shape if shape.rank is None else Shape(None)
    is_kept = [_sameness(size, result, axis) is not False for axis, size in enumerate(shape)]
    return shape if all(is_kept) else Shape([size if kept else None for size, kept in zip(shape, is_kept, strict=True)])


def _pinned(shape: Shape, result: Tensor) -> Tensor:
    """Each argument of a traced function has symbols of its own, so `h @ w` is not provably as wide as `h`.

    Where the call has them equal, the trace is kept for such calls, and the result says so.
    """
    sizes: list[DimLike] = []
    for axis, size in enumerate(shape.dims or ()):
        truth, tracing = _sameness(size, result, axis), TRACING.get()
        if isinstance(truth, Condition) and tracing is not None:
            tracing.guard(truth)
        sizes.append(size if isinstance(truth, Condition) else -1)
    return result if all(is_same(size, -1) for size in sizes) else raw.CheckShape(result, sizes)


def _invariants(loop_vars: Nest, given: Nest) -> list[Shape]:
    """One for each of the `values_of` the loop's variables. A ragged tensor may change in any way."""
    if isinstance(loop_vars, dict) and isinstance(given, dict) and loop_vars.keys() == given.keys():
        return [shape for key, item in loop_vars.items() for shape in _invariants(item, given[key])]
    if isinstance(loop_vars, list | tuple) and isinstance(given, list | tuple) and len(loop_vars) == len(given):
        return [shape for pair in zip(loop_vars, given, strict=True) for shape in _invariants(*pair)]
    if given is None or loop_vars is None or isinstance(loop_vars, Composite):
        return [Shape(None) for _ in values_of(loop_vars)]
    if isinstance(loop_vars, list | tuple | dict):
        raise InvalidArgumentError(f"shape_invariants must have the structure of loop_vars, got {given!r:.200}")
    return [given.shape if isinstance(given, TensorSpec) else Shape(cast(ShapeLike, given))]


def _within(value: Dense, invariant: Shape) -> Dense:
    """`value`, held to the numbers in its invariant."""
    if invariant.rank is None:
        return value
    fixed = Shape(invariant.as_list())
    if not fixed.is_compatible_with(value.shape):
        raise ShapeError(f"a loop variable has the shape {Shape(value.shape)}, but its invariant is {invariant}")
    if not isinstance(value, Tensor):
        return value
    return raw.CheckShape(value, np.array([-1 if size is None else size for size in fixed.as_list()], np.int64))


def first_spec(tensor: Dense, invariant: Shape) -> TensorSpec:
    """An axis that starts empty is there to grow, and its body may not be traceable for the size 0."""
    free = [size is None for size in invariant.as_list()] if invariant.rank else [False] * (tensor.ndim or 0)
    if tensor.ndim is None:
        return TensorSpec(None, tensor.dtype)
    sizes = [
        wildcard() if is_free or is_same(size, 0) else size for size, is_free in zip(tensor.shape, free, strict=True)
    ]
    return TensorSpec(sizes, tensor.dtype)


class _While:
    def __init__(
        self, cond: Callable[..., TensorLike | Truth], body: Callable[..., Nest], loop_vars: Nest, invariants: Nest
    ) -> None:
        self._cond, self._body = cond, body
        loop_vars = as_tensors(loop_vars)
        self._invariants = _invariants(loop_vars, invariants)
        self.layout = Layout(self._checked(loop_vars))

    def _checked(self, nest: Nest) -> Nest:
        return with_values(nest, map(_within, values_of(nest), self._invariants))

    def test(self, state: Nest) -> Dense:
        return as_predicate(self._cond(*cast(Sequence[Nest], state)), "the result of cond")

    def step(self, state: Nest) -> Nest:
        variables = cast(Sequence[Nest], state)
        result = self._body(*variables)
        if len(variables) == 1 and not (isinstance(result, list | tuple) and len(result) == 1):
            result = [result]
        return self._checked(self.layout.match(result, "loop_vars and the results of body must agree").nest)

    def run(self, limit: Dense | None) -> Nest:
        state, rounds = self.layout.nest, 0
        while self.test(state) and (limit is None or rounds < limit):
            state, rounds = self.step(state), rounds + 1
        return state

    def trace(self, limit: Dense | None, name: str | None) -> Nest:
        def one_round(*tensors: Tensor) -> list[Dense]:
            state = self.step(self.layout.rebuild(tensors))
            return [self.test(state), *Layout(state).tensors]

        specs = [
            first_spec(convert_to_tensor(tensor), invariant)
            for value, invariant in zip(values_of(self.layout.nest), self._invariants, strict=True)
            for tensor in Layout(value).tensors
        ]
        starts, body = self.test(self.layout.nest), trace_loop(one_round, specs, first_result=1)
        final, _ = raw.Loop(limit, starts, self.layout.tensors, body=body, name=name)
        return self.layout.rebuild(final)


def without_gradient(nest: Nest) -> Nest:
    layout = Layout(nest)
    return layout.rebuild(list(map(raw.StopGradient, layout.tensors)))


def _as_limit(maximum_iterations: TensorLike) -> Dense:
    limit = convert_to_tensor(maximum_iterations, dtype_hint=np.int64)
    if limit.ndim not in (0, None) or (limit.dtype is not None and limit.dtype.kind not in "iu"):
        raise DTypeError(f"maximum_iterations must be an integer scalar, got {TensorSpec(limit.shape, limit.dtype)}")
    return as_int64(limit)


def while_loop(
    cond: Callable[..., TensorLike | Truth],
    body: Callable[..., Nest],
    loop_vars: V,
    shape_invariants: Nest = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    maximum_iterations: TensorLike | None = None,
    name: str | None = None,
) -> V:
    """Does `loop_vars = body(*loop_vars)` while `cond(*loop_vars)` holds, and at most `maximum_iterations` times.

    The variables keep their structure and dtypes. Their shapes may change, within `shape_invariants` if those are
    given. `parallel_iterations` and `swap_memory` are ignored.
    """
    check_callable(cond=cond, body=body)
    if not isinstance(loop_vars, list | tuple) or not loop_vars:
        raise DTypeError(f"loop_vars must be a list or a tuple that is not empty, got {loop_vars!r:.100}")
    graph = graph_for([Layout(loop_vars).tensors, maximum_iterations])

    def build() -> Nest:
        loop = _While(cond, body, loop_vars, shape_invariants)
        limit = None if maximum_iterations is None else _as_limit(maximum_iterations)
        result = loop.run(limit) if graph is None else loop.trace(limit, name)
        return result if back_prop else without_gradient(result)

    return cast(V, within(graph, build)())
