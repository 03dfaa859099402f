"""`Graph.run` and `Graph.call`: resolves names and nests, converts the feeds, and finds the plan."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from opreg.errors import DTypeError, InvalidArgumentError, OpError
from opreg.graph import core_ops
from opreg.graph.composite import Composite, Structure, flatten, map_values, rebuild
from opreg.graph.conversion import graph_for
from opreg.graph.graph import CURRENT, Graph
from opreg.graph.inlining import inline
from opreg.graph.interface import Value, find_inputs, output_values
from opreg.graph.node import Node, Tensor, TensorComparison
from opreg.graph.scopes import eagerly, within
from opreg.graph.types import TensorLike
from opreg.graph.weights import as_weight, find_weights
from opreg.passes import PLAIN_PASSES, PLAN_PASSES
from opreg.registry.kernels import PREFERENCE
from opreg.runtime.planner import Planner
from opreg.runtime.request import Request
from opreg.schema.arrays import Array, as_array

T = TypeVar("T")


def _own(graph: Graph, item: T) -> T:
    if isinstance(item, Tensor | Node) and item.graph is not graph:
        raise InvalidArgumentError(f"{item!r} belongs to another graph")
    return item


def _resolve(graph: Graph, fetch: object) -> Value | Node | Array | None:
    if isinstance(fetch, str):
        node = graph._node_names.get(fetch)
        return node if node is not None and not node.flat_outputs else graph.tensor(fetch)
    if isinstance(fetch, Tensor | Node | Composite | np.ndarray | None):
        return fetch
    if isinstance(fetch, TensorComparison):
        return fetch.tensor
    raise DTypeError(f"a fetch is a tensor, a name, a node, or a list or dict of them, got {fetch!r:.100}")


def convert_feeds(graph: Graph, feeds: Mapping[Any, Any]) -> dict[Tensor, Array]:
    arrays: dict[Tensor, Array] = {}
    for key, value in feeds.items():
        target = graph.tensor(key) if isinstance(key, str) else key
        if type(target) is Tensor:
            _add_feed(graph, arrays, target, value)
        elif isinstance(target, Composite):
            try:
                parts = eagerly(target._feed)(value)
            except OpError as error:
                name = next((name for name, known in graph.composites.items() if known is target), "a ragged input")
                raise type(error)(f"the feed for {name!r}: {error.message}") from None
            for tensor, part in zip(target._flatten()[0], parts, strict=True):
                _add_feed(graph, arrays, tensor, part)
        else:
            raise DTypeError(f"the key of a feed is a placeholder or its name, got {key!r:.100}")
    return arrays


def _add_feed(graph: Graph, arrays: dict[Tensor, Array], tensor: Tensor, value: object) -> None:
    if type(tensor) is not Tensor or tensor.op.graph is not graph or tensor.op.op_def.name not in core_ops.FEEDABLE:
        raise InvalidArgumentError(f"only placeholders can be fed, and {_own(graph, tensor)!r:.100} is not one")
    try:
        array = as_array(value._to_tensor() if isinstance(value, Composite) else value, tensor.spec.dtype)
    except OpError as error:
        raise type(error)(f"the feed for {tensor.name!r}: {error.message}") from None
    if arrays.setdefault(tensor, array) is not array and not np.array_equal(arrays[tensor], array):
        raise InvalidArgumentError(
            f"{tensor.name!r} was fed twice with different values; ragged inputs that share a partition must have "
            "the same row lengths"
        )


def find_planner(graph: Graph, leaves: list[Any], fed: tuple[Tensor, ...], rewrite: bool) -> Planner:
    wanted = [leaf for leaf in leaves if isinstance(leaf, Tensor | Node)]
    key = (PREFERENCE.get(), rewrite, *map(id, wanted), None, *map(id, fed))
    planner: Planner | None = graph.plans.get(key)
    if planner is None:
        fetches = [_own(graph, leaf) for leaf in wanted if isinstance(leaf, Tensor)]
        targets = [_own(graph, leaf) for leaf in wanted if isinstance(leaf, Node)]
        # A plan found by ids is safe: the graph keeps its tensors alive, and `_own` has refused all others.
        planner = Planner(Request(fetches, targets, fed, passes=PLAN_PASSES if rewrite else PLAIN_PASSES))
        graph.plans.put(key, planner)
    return planner


def flatten_fetches(graph: Graph, fetches: object) -> tuple[list[Any], Structure]:
    if type(fetches) is Tensor:
        return [fetches], None
    leaves: list[Any] = []
    return leaves, flatten(map_values(lambda fetch: _resolve(graph, fetch), fetches), leaves)


def run_graph(graph: Graph, fetches: object, feeds: Mapping[Any, Any], rewrite: bool) -> Any:
    if CURRENT.get() is not None:
        return eagerly(run_graph)(graph, fetches, feeds, rewrite)  # A kernel may itself call ops.
    leaves, structure = flatten_fetches(graph, fetches)
    return _run(graph, leaves, structure, convert_feeds(graph, feeds), rewrite)


def call_graph(graph: Graph, inputs: Mapping[str, TensorLike], weights: Mapping[str, TensorLike]) -> list[Any]:
    found_inputs, found_weights = find_inputs(graph, inputs), find_weights(graph, weights)
    for declared, _ in found_inputs:
        if isinstance(declared, Tensor) and declared in found_weights:
            raise InvalidArgumentError(f"{declared.name!r} is given both as an input and as a weight")
    if (target := graph_for([*inputs.values(), *weights.values()])) is not None:
        return within(target, inline)(graph, target, found_inputs, found_weights)
    # Weights are fed like inputs, so that one plan serves all their values.
    arrays = convert_feeds(graph, inputs)
    for tensor, value in found_weights.items():
        arrays[tensor] = as_weight(tensor, value)
    results: list[Any] = _run(graph, *flatten_fetches(graph, output_values(graph)), arrays, rewrite=True)
    return results


def _run(graph: Graph, leaves: list[Any], structure: Structure, arrays: dict[Tensor, Array], rewrite: bool) -> Any:
    results = iter(find_planner(graph, leaves, tuple(arrays), rewrite).run(list(arrays.values())))
    return rebuild(structure, [next(results) if type(x) is Tensor else None if type(x) is Node else x for x in leaves])
