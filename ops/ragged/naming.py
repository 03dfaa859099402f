"""The `name` argument of ragged functions. It names the result as a whole, which takes several nodes to compute."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeGuard, TypeVar, cast

from opreg import builtin_ops as raw
from opreg.graph import Graph, Tensor, current_graph
from opreg.ops import dispatch
from opreg.ops.ragged.levels import flat_of, is_ragged, partitions_of
from opreg.ops.ragged.partitions import SPLITS_SUFFIX, Splits

F = TypeVar("F", bound=Callable[..., Any])
VALUES_SUFFIX = "_values"


def _is_taken(graph: Graph, name: str) -> bool:
    return name in graph.composites or name in graph.tensor_names or name in graph._node_names


def unused_name(graph: Graph, wanted: str, suffix: str) -> str:
    """`wanted`, with a number if the current scope has that name, or that name with `suffix`."""
    name, number = wanted, 0
    while _is_taken(graph, graph.scope + name) or _is_taken(graph, graph.scope + name + suffix):
        number += 1
        name = f"{wanted}_{number}"
    return name


def _name(graph: Graph, result: object, wanted: str, first_node: int) -> object:
    if not is_ragged(result):
        return raw.Identity(result, name=wanted) if isinstance(result, Tensor) else result
    name = graph.scope + unused_name(graph, wanted, VALUES_SUFFIX)
    graph.composites[name] = result

    def is_new(part: object) -> TypeGuard[Tensor]:
        return isinstance(part, Tensor) and part.graph is graph and part.op.index >= first_node

    new = [p.origin for p in partitions_of(result) if isinstance(p, Splits) and is_new(p.origin)]
    labels = [name] if len(new) == 1 else [f"{name}_{level}" for level in range(1, len(new) + 1)]
    parts = {label + SPLITS_SUFFIX: partition for label, partition in zip(labels, new, strict=True)}
    for label, part in {**parts, name + VALUES_SUFFIX: flat_of(result)}.items():
        if is_new(part) and not _is_taken(graph, label):
            graph.name_tensor(part, label)
    return result


def positional_names(function: Callable[..., Any]) -> list[str]:
    """Not by `inspect.signature`, which would be a tenth of the time of `import opreg`."""
    code = inspect.unwrap(function).__code__
    return list(code.co_varnames[: code.co_argcount])


def takes_name(function: F, like: Callable[..., Any] | None = None) -> F:
    """Acts on the `name` parameter of `function`, or of the function that it is `like`."""
    parameters = positional_names(like or function)
    position = parameters.index("name") if "name" in parameters else sys.maxsize

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> object:
        graph = current_graph()
        if graph is None or not (name := args[position] if len(args) > position else kwargs.get("name")):
            return function(*args, **kwargs)
        first_node = len(graph._nodes)
        return _name(graph, function(*args, **kwargs), name, first_node)

    return cast(F, call)


def ragged_form(dense: Callable[..., Any]) -> Callable[[F], F]:
    """Registers the ragged counterpart of a dispatchable function, which may ignore its `name` parameter."""

    def register(function: F) -> F:
        dispatch.ragged_form(dense)(takes_name(function, like=dense))
        return function

    return register
