"""The current graph, and what is done to it without naming it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from opreg.errors import InvalidArgumentError
from opreg.graph.composite import Composite, leaves_of
from opreg.graph.graph import CURRENT, Graph
from opreg.graph.node import Node, Tensor
from opreg.schema.dtypes import as_dtype
from opreg.shapes.dim import Dim
from opreg.shapes.shape import ShapeLike, as_shape


def current_graph() -> Graph | None:
    """The graph being built in this thread; None when ops run at once."""
    return CURRENT.get()


@contextmanager
def eagerly() -> Iterator[None]:
    """Runs ops at once, even inside a graph."""
    token = CURRENT.set(None)
    try:
        yield
    finally:
        CURRENT.reset(token)


def placeholder(dtype: Any, shape: ShapeLike = None, name: str | None = None) -> Any:
    """An input of the current graph. A shape with a ragged dim, as in `[batch,(words)]`, gives a ragged tensor."""
    graph, shape = CURRENT.get(), as_shape(shape)
    if graph is None:
        raise InvalidArgumentError("a placeholder needs a graph: call it inside `with opreg.Graph():`")
    if Composite._ragged_placeholder and any(isinstance(dim, Dim) and dim.is_ragged for dim in shape.dims or ()):
        return Composite._ragged_placeholder(as_dtype(dtype), shape, name)
    return graph.declare_input(shape, as_dtype(dtype), name)


@contextmanager
def _setting(attribute: str, extend: Any) -> Iterator[None]:
    graph = CURRENT.get()
    if graph is None:
        yield
        return
    before = getattr(graph, attribute)
    setattr(graph, attribute, extend(graph, before))
    try:
        yield
    finally:
        setattr(graph, attribute, before)


def name_scope(name: str) -> Any:
    """Prefixes the names of the nodes added inside with `name/`."""
    return _setting("scope", lambda _, scope: f"{scope}{name.rstrip('/')}/")


def control_dependencies(control_inputs: Iterable[Any] | None) -> Any:
    """Makes the nodes added inside run after these nodes or tensors, and only if they succeed. None clears them."""

    def extend(graph: Graph, outer: tuple[Node, ...]) -> tuple[Node, ...]:
        if control_inputs is None:
            return ()
        leaves = leaves_of(list(control_inputs))
        nodes = [graph.adopt(x).op if isinstance(x, Tensor) else x for x in leaves if isinstance(x, Tensor | Node)]
        for node in nodes:
            if node.graph is not graph:
                raise InvalidArgumentError(f"{node!r} belongs to another graph")
        return (*outer, *nodes)

    return _setting("control_inputs", extend)
