"""One trace of a Python function: its graph, and the sizes for which that graph is right."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from opreg.errors import ShapeError
from opreg.graph.composite import Composite, Structure, flatten, leaves_of, map_values, rebuild, split_record
from opreg.graph.conversion import convert_to_tensor
from opreg.graph.graph import CURRENT, Graph
from opreg.graph.node import Node, Tensor, TensorComparison
from opreg.graph.records import is_record
from opreg.graph.scopes import placeholder_for
from opreg.graph.traced import Traced
from opreg.isolation import with_settings
from opreg.limits import MAX_PLANS
from opreg.registry.kernels import PREFERENCE
from opreg.registry.store import Cache
from opreg.runtime.feeds import ShapeMatcher, Shapes
from opreg.runtime.planner import Planner
from opreg.runtime.request import Request
from opreg.runtime.session import convert_feeds
from opreg.schema.arrays import Array
from opreg.shapes.conditions import Condition
from opreg.shapes.dim import Dim
from opreg.shapes.forcing import TRACING, Guard, Specialisation
from opreg.shapes.shape import Shape
from opreg.shapes.spec import TensorSpec


class Trace(NamedTuple):
    """`graph.outputs` are the tensors among the leaves of the result, and `others` the rest, by position."""

    graph: Graph
    inputs: list[Tensor]
    guards: list[Guard]
    structure: Structure
    others: dict[int, Any]
    matcher: ShapeMatcher
    plans: Cache[Planner]

    def accepts(self, shapes: Shapes) -> bool:
        if not self.guards:
            return True
        sizes = self.matcher.match(shapes)
        return all(guard.holds(sizes) for guard in self.guards)

    def planner(self) -> Planner:
        if (planner := self.plans.get(PREFERENCE.get())) is None:
            effects = [node for node in self.graph.nodes if node.has_effects]
            request = Request(
                self.graph.outputs, effects, self.inputs, is_single=self.structure is None and not self.others
            )
            planner = self.plans.put(PREFERENCE.get(), Planner(request))
        return planner

    def bind(self, shapes: Shapes) -> Callable[..., Any]:
        """From the input arrays to the function's result."""
        run, structure, others = self.planner().bind(shapes), self.structure, self.others
        if structure is None and not others:
            return run

        def call(*arrays: Array) -> Any:
            leaves = run(*arrays)
            for position, value in others.items():
                leaves.insert(position, value)
            return rebuild(structure, leaves)

        return call


def parameter_names(function: Callable[..., Any], count: int) -> list[str]:
    """Names for the first `count` positional arguments."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [*names, *(f"arg{i}" for i in range(len(names), count))][:count]


def declare_like(graph: Graph, value: Any, name: str, taken: set[str]) -> Any:
    """Placeholders for the arrays in `value`, whose dims are symbols such as `x_0`."""

    def declare(item: Any) -> Any:
        if not isinstance(item, np.ndarray | Composite):
            return item
        # With no underscore before a digit, no name can be mistaken for another's dim.
        base = re.sub(r"_+(?=\d|part)|\W|^\d+", "", name) or "arg"
        unique = base if base not in taken else f"{base}{len(taken)}"
        while unique in taken:
            unique += "x"
        taken.add(unique)
        arrays, static = item._flatten() if isinstance(item, Composite) else ([item], None)
        names = [f"{unique}_part{i}" for i in range(len(arrays))] if isinstance(item, Composite) else [unique]
        shapes = (item._trace_shapes(unique) if isinstance(item, Composite) else None) or [
            Shape([Dim.symbol(f"{own}_{axis}") for axis in range(array.ndim)])
            for own, array in zip(names, arrays, strict=True)
        ]
        tensors = [graph.declare_input(s, a.dtype, own) for s, a, own in zip(shapes, arrays, names, strict=True)]
        if not isinstance(item, Composite):
            return tensors[0]
        graph.composites[unique] = whole = item._rebuild(static, tensors)
        return whole

    return map_values(declare, value)


def declare_signature(signature: Sequence[Any], names: Sequence[str]) -> list[Any]:
    """Placeholders in the current graph, for a nest of `TensorSpec` per argument."""

    def declare(name: str, spec: TensorSpec) -> Any:
        return placeholder_for(spec, name)

    return [map_values(partial(declare, name), item) for item, name in zip(signature, names, strict=True)]


def _traced_result(call: Callable[[], Any]) -> tuple[list[Any], Structure]:
    leaves: list[Any] = []
    structure = flatten(map_values(lambda x: list(x) if isinstance(x, Shape) else x, call()), leaves)
    for position, leaf in enumerate(leaves):
        if isinstance(leaf, Tensor | TensorComparison | Dim | np.ndarray | np.generic):
            leaves[position] = convert_to_tensor(leaf)
        elif isinstance(leaf, Condition):
            leaves[position] = bool(leaf)
    return leaves, structure


def trace(graph: Graph, call: Callable[[], Any], inputs: list[Tensor], shapes: Shapes | None) -> Trace:
    """Runs `call` inside `graph`. Without `shapes`, Python code cannot force a dim."""
    matcher = ShapeMatcher([tensor.name for tensor in inputs], [tensor.shape for tensor in inputs])
    specialisation = Specialisation({} if shapes is None else matcher.match(shapes))
    leaves, structure = with_settings(((TRACING, specialisation), (CURRENT, graph)), _traced_result)(call)
    graph.outputs = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
    others = {i: None if isinstance(x, Node) else x for i, x in enumerate(leaves) if not isinstance(x, Tensor)}
    is_tensor = [isinstance(leaf, Tensor) for leaf in leaves]
    graph.traced = Traced(structure, is_tensor, specialisation.guards, specialisation.sizes)
    return Trace(graph, inputs, specialisation.guards, structure, others, matcher, Cache(MAX_PLANS))


def _tensor_fields(record: object) -> Sequence[str]:
    parts = split_record(record)
    return () if parts is None else parts[1].children


def signature_feeds(graph: Graph, declared: Sequence[Any], args: Sequence[Any]) -> list[Array]:
    """The arrays for the placeholders of `declare_signature`, in the order of their leaves."""
    feeds: dict[Any, Any] = {}

    def pair(target: Any, value: Any) -> None:
        if is_record(target) and type(value) is type(target):
            pair(*[[getattr(record, name) for name in _tensor_fields(target)] for record in (target, value)])
        elif is_record(target):
            raise ShapeError(f"the input signature has a {type(target).__name__} where the call has {value!r:.100}")
        elif not isinstance(target, list | tuple | dict):
            feeds[target] = value
        elif isinstance(target, dict) and isinstance(value, dict) and target.keys() == value.keys():
            for key in target:
                pair(target[key], value[key])
        elif isinstance(value, list | tuple) and not isinstance(target, dict) and len(value) == len(target):
            for item, part in zip(target, value, strict=True):
                pair(item, part)
        else:
            raise ShapeError(f"the input signature has {len(target)} entries where the call has {value!r:.100}")

    pair(list(declared), list(args))
    arrays = convert_feeds(graph, feeds)
    return [arrays[tensor] for tensor in dict.fromkeys(leaves_of(list(declared)))]
