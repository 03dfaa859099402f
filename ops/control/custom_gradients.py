"""`custom_gradient`. The gradient function is traced into a body at once, so copies and files keep it."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import ParamSpec, TypeVar, overload

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, InvalidArgumentError, NotFoundError, ShapeError
from opreg.graph import Composite, Dense, Graph, Node, Tensor, convert_to_tensor, core_ops
from opreg.graph.composite import leaves_of
from opreg.graph.conversion import as_dense, graph_for
from opreg.graph.copying import ancestors
from opreg.graph.scopes import within
from opreg.isolation import with_settings
from opreg.ops.array_tools import with_dims_of
from opreg.ops.control.branches import check_callable
from opreg.ops.control.nests import Nest, as_tensors, values_of, with_values
from opreg.ops.ragged.levels import flat_of, is_ragged
from opreg.ops.types import Gradient, Gradients
from opreg.registry import declare_op, gradient
from opreg.transforms import call_body, decomposition, gradients, trace_body
from opreg.transforms.bodies import copy_nodes
from opreg.transforms.gradients import is_differentiable, is_wanted, may_differ_between_runs, reached_from

__all__ = ["custom_gradient"]

P = ParamSpec("P")
R = TypeVar("R")
_MOST_ORDERS = 4  # Of gradient functions that call functions with gradient functions, which need never end.
_ORDER: ContextVar[int] = ContextVar("opreg_custom_gradient_order", default=0)

declare_op(
    "CustomGradient",
    ["results: T", "arguments: Targuments", "others: Tothers  # What else `results` were computed from."],
    ["output: T"],
    [
        "T: list(type) >= 1",
        "Targuments: list(type) >= 0",
        "Tothers: list(type) >= 0",
        "backward: func  # From the gradients of `results` to those of `arguments`.",
        "problem: string = ''  # Why `backward` is not the gradient, which is then an error to ask for.",
    ],
    doc="Its `results`, whose gradient reaches `arguments` through `backward`, and `others` in the ordinary way.",
)


@decomposition("CustomGradient")
def results_alone(op: Node) -> list[Tensor]:
    return list(op.inputs[0])


@gradient("CustomGradient")
def custom_grad(op: Node, grads: Sequence[Tensor]) -> Gradients:
    _, arguments, others = op.inputs
    found: list[Tensor] | None = None
    if any(map(is_wanted, arguments)):
        if op.attr("problem"):
            raise op.locate(NotFoundError(f"the custom gradient cannot be used: {op.attr('problem')}"))
        found = list(map(with_dims_of, call_body(op.attr("backward"), grads, op.captures), arguments))
    ordinary = _ordinary_gradients(op, grads, [x for x in dict.fromkeys(others) if is_wanted(x)])
    return None, found, [ordinary.pop(x, None) for x in others], [None] * len(op.captures)


def nodes_from_closure(op: Node, sources: Sequence[Tensor]) -> list[Node]:
    """The function's nodes that depend on `sources`, which are among the tensors that it closes over."""
    results, arguments, others = op.inputs
    outside = {tensor.op for tensor in (*arguments, *others)}
    inside = [node for node in ancestors([tensor.op for tensor in results], outside) if node not in outside]
    reached = reached_from(sources, inside)
    return [node for node in inside if not reached.isdisjoint(node.flat_inputs)]


def _ordinary_gradients(op: Node, grads: Sequence[Tensor], wanted: Sequence[Tensor]) -> dict[Tensor, Gradient | None]:
    """Differentiates a copy of the function's nodes, since its arguments may depend on `wanted` as well."""
    if not wanted:
        return {}
    results, nodes = op.inputs[0], nodes_from_closure(op, wanted)
    if any(map(may_differ_between_runs, nodes)):
        raise op.locate(
            NotFoundError("no gradient reaches what a stateful function with a custom gradient closes over")
        )
    copied = {tensor for node in nodes for tensor in node.flat_outputs}
    given = {x: x for x in (*results, *(x for node in nodes for x in node.flat_inputs)) if x not in copied}
    sources = {x: raw.Identity(x) for x in wanted}
    copies = copy_nodes(nodes, given | sources)
    return dict(zip(wanted, gradients([copies[y] for y in results], list(sources.values()), list(grads)), strict=True))


def _is_tensor(value: object) -> bool:
    return isinstance(value, Tensor | Composite | np.ndarray | np.generic)


def _with_flat(value: Dense, flat: Tensor) -> Dense:
    return as_dense(value._as_gradient(flat) if is_ragged(value) else flat)


def _split_answer(answer: object) -> tuple[Nest, Callable[..., Nest]]:
    if not isinstance(answer, list | tuple) or len(answer) != 2 or not callable(answer[1]):
        raise DTypeError("a function with a custom gradient must return its result and a gradient function")
    return answer[0], answer[1]


def _trace_call(graph: Graph, f: Callable[..., object], call: inspect.BoundArguments) -> Nest:
    def own(value: Dense) -> Dense:
        """A tensor of its own, which tells the argument from the same tensor in a closure."""
        if not _is_tensor(value):
            return value
        value = as_tensors(value)
        return _with_flat(value, raw.Identity(flat_of(value)))

    leaves = list(map(own, values_of(call.args)))
    start = len(graph._nodes)
    result, grad_fn = _split_answer(f(*with_values(call.args, leaves), **call.kwargs))
    result = as_tensors(result)
    values = values_of(result)
    floats = {i: raw.Identity(flat_of(y)) for i, y in enumerate(values) if y is not None and is_differentiable(y)}
    if not floats:
        return result
    arguments: list[Tensor] = [flat_of(x) for x in leaves if _is_tensor(x)]
    others = _closed_over(graph._nodes[start:], arguments)
    chosen: list[Tensor] = []

    def backward(*seeds: Tensor) -> list[Tensor]:
        by_position = dict(zip(floats, seeds, strict=True))
        answer = grad_fn(*[_with_flat(y, by_position[i]) if i in floats else None for i, y in enumerate(values)])
        pairs = [
            (x, grad) for x, grad in _paired(leaves, values_of(answer)) if grad is not None and is_differentiable(x)
        ]
        chosen.extend(x for x, _ in pairs)
        return [_as_gradient_of(x, grad) for x, grad in pairs]

    specs, problem = [y.spec for y in floats.values()], ""
    try:
        if _ORDER.get() >= _MOST_ORDERS:
            raise InvalidArgumentError(f"gradient functions call each other more than {_MOST_ORDERS} deep")
        body = with_settings(((_ORDER, _ORDER.get() + 1),), trace_body)(backward, specs)
    except Exception as error:  # As in TensorFlow, it matters only once a gradient is asked for.
        problem, chosen = f"{type(error).__name__}: {error}", arguments
        body = trace_body(lambda *_: arguments, specs)
    outputs = raw.CustomGradient(list(floats.values()), chosen, others, backward=body, problem=problem)
    by_position = dict(zip(floats, outputs, strict=True))
    return with_values(result, [_with_flat(y, by_position[i]) if i in floats else y for i, y in enumerate(values)])


def _closed_over(nodes: Sequence[Node], arguments: Sequence[Tensor]) -> list[Tensor]:
    inside = {node for node in nodes if node.type != core_ops.PLACEHOLDER}.union(x.op for x in arguments)
    read = dict.fromkeys(x for node in nodes for x in node.flat_inputs)
    return [x for x in read if x.op not in inside and is_differentiable(x)]


def _paired(leaves: Sequence[Dense], grads: Sequence[Dense]) -> list[tuple[Tensor, Dense]]:
    """The gradient function answers for each argument, or for each that is a tensor."""
    tensors = list(filter(_is_tensor, leaves))
    if len(grads) not in (len(leaves), len(tensors)):
        raise InvalidArgumentError(f"the gradient function must return {len(tensors)} gradients, got {len(grads)}")
    pairs = zip(leaves if len(grads) == len(leaves) else tensors, grads, strict=True)
    return [(flat_of(x), grad) for x, grad in pairs if _is_tensor(x)]


def _as_gradient_of(x: Tensor, grad: Dense) -> Tensor:
    tensor: Tensor = convert_to_tensor(flat_of(grad), x.dtype)
    if not x.shape.is_compatible_with(tensor.shape):
        raise ShapeError(f"the gradient function gave the shape {tensor.shape} for an argument of shape {x.shape}")
    return tensor


@overload
def custom_gradient(f: Callable[P, tuple[R, Callable[..., object]]]) -> Callable[P, R]: ...
@overload
def custom_gradient(f: None = None) -> Callable[[Callable[P, tuple[R, Callable[..., object]]]], Callable[P, R]]: ...
def custom_gradient(f: Callable[..., object] | None = None) -> Callable[..., object]:
    """Decorates a function that returns `(result, grad_fn)`, to give one that returns the result.

    `grad_fn` takes the gradient of each tensor in the result, and gives one, or None, for each positional argument.
    A tensor that the function closes over gets its ordinary gradient.
    """
    if f is None:
        return custom_gradient
    check_callable(f=f)
    signature = inspect.signature(f)

    @functools.wraps(f)
    def call(*args: object, **kwargs: object) -> Nest:
        graph = graph_for(leaves_of([args, kwargs]))
        if graph is None:
            return as_tensors(_split_answer(f(*args, **kwargs))[0])
        return within(graph, _trace_call)(graph, f, signature.bind(*args, **kwargs))

    return call
