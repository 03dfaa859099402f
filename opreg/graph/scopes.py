"""The current graph, and what is done to it without naming it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import wraps
from typing import TYPE_CHECKING, Any, cast

from opreg.errors import InvalidArgumentError
from opreg.graph.composite import Composite, CompositeSpec, leaves_of
from opreg.graph.graph import CURRENT, Graph
from opreg.graph.node import Node, Tensor
from opreg.isolation import P, R, with_settings
from opreg.registry.plugins import load_plugins
from opreg.schema.dtypes import DType, as_dtype
from opreg.shapes.dim import Dim
from opreg.shapes.shape import Shape, ShapeLike, as_shape
from opreg.shapes.spec import TensorSpec

if TYPE_CHECKING:
    from opreg.graph.types import DTypeLike


def current_graph() -> Graph | None:
    """The graph being built in this thread; None when ops run at once."""
    return CURRENT.get()


def within(graph: Graph | None, function: Callable[P, R]) -> Callable[P, R]:
    """`function`, with its ops added to `graph`. Unlike `with graph:`, no Ctrl-C can leave the thread in there."""
    return with_settings(((CURRENT, graph),), function)


def eagerly(function: Callable[P, R]) -> Callable[P, R]:
    """`function`, with its ops run at once, even inside a graph."""
    return within(None, function)


def placeholder(dtype: DTypeLike, shape: ShapeLike = None, name: str | None = None) -> Tensor:
    """An input of the current graph.

    A shape with a ragged dim, as in `[batch,(words)]`, gives a ragged tensor. A type checker cannot read that, so
    typed code calls `opreg.ragged.placeholder`.
    """
    graph, shape = CURRENT.get(), as_shape(shape)
    if graph is None:
        raise InvalidArgumentError("a placeholder needs a graph: call it inside `with opreg.Graph():`")
    if is_ragged(shape):
        return cast(Tensor, ragged_input(as_dtype(dtype), shape, name))
    return graph.declare_input(shape, as_dtype(dtype), name)


def placeholder_for(spec: TensorSpec, name: str) -> object:
    """The input of the current graph that an entry of an input signature stands for."""
    if isinstance(spec, CompositeSpec):
        return spec._placeholder(name)
    return placeholder("float32" if spec.dtype is None else spec.dtype, spec.shape, spec.name or name)


def is_ragged(shape: Shape) -> bool:
    return any(isinstance(dim, Dim) and dim.is_ragged for dim in shape.dims or ())


def ragged_input(dtype: DType, shape: Shape, name: str | None) -> Composite:
    """Asks each kind of composite, since the core knows none of them."""
    load_plugins()
    kinds = Composite.__subclasses__()
    while kinds:
        if (declared := kinds[-1]._declare_input(dtype, shape, name)) is not None:
            return declared
        kinds.extend(kinds.pop().__subclasses__())
    raise InvalidArgumentError(f"no kind of tensor has the shape {shape}")


class _Setting:
    """Extends an attribute of the current graph, in a `with` block or for the calls of a function that it wraps."""

    def __init__(self, attribute: str, extend: Callable[[Graph, Any], Any]) -> None:
        self._attribute, self._extend = attribute, extend
        self._outer: list[tuple[Graph | None, Any]] = []

    def __enter__(self) -> None:
        graph = CURRENT.get()
        self._outer.append((graph, before := getattr(graph, self._attribute, None)))
        if graph is not None:
            setattr(graph, self._attribute, self._extend(graph, before))

    def __exit__(self, *_: object) -> None:
        graph, before = self._outer.pop()
        if graph is not None:
            setattr(graph, self._attribute, before)

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            if (graph := CURRENT.get()) is None:
                return function(*args, **kwargs)
            before = getattr(graph, self._attribute)
            try:  # Not `with self`, whose exit an interrupt could skip.
                setattr(graph, self._attribute, self._extend(graph, before))
                return function(*args, **kwargs)
            finally:
                setattr(graph, self._attribute, before)

        return call


def name_scope(name: str) -> _Setting:
    """Prefixes the names of the nodes added inside with `name/`."""
    return _Setting("scope", lambda _, scope: f"{scope}{name.rstrip('/')}/")


def control_dependencies(control_inputs: Iterable[object] | None) -> _Setting:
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

    return _Setting("control_inputs", extend)
