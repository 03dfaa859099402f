"""A graph's feeds as a batch of examples, and the graph under `vmap`."""

from __future__ import annotations

import random
from collections.abc import Mapping, Sequence

import numpy as np

from opreg.graph import Graph, Node, Tensor
from opreg.graph.scopes import within
from opreg.ops.batching import vmap
from opreg.passes import PLAIN_PASSES
from opreg.runtime.planner import Planner
from opreg.runtime.request import Request
from opreg.schema.arrays import Array
from opreg.transforms.bodies import copy_nodes

Feeds = Mapping[Tensor, Array]


def other_example(feeds: Feeds) -> dict[Tensor, Array]:
    """Other values for some feeds, in the same shapes. Which ones depends on the feeds alone, as shrinking needs."""
    choices = random.Random(str([x.shape for x in feeds.values()]))
    mapped = [tensor for tensor, x in feeds.items() if choices.random() < (0.8 if x.dtype.kind == "f" else 0.4)]
    return {tensor: _varied(feeds[tensor]) for tensor in mapped}


def _varied(x: Array) -> Array:
    turned = np.roll(x, 1, 0) if x.ndim else x
    return np.asarray(turned * 0.75, x.dtype) if x.dtype.kind in "fc" else turned


def run_batched(nodes: Sequence[Node], outputs: Sequence[Tensor], feeds: Feeds, other: Feeds) -> list[Array]:
    """The outputs for two examples: `feeds`, and `feeds` with `other` in their place. The dims stay symbolic."""
    graph = Graph()
    inputs = [graph.declare_input(["examples"] + x.shape if x in other else x.shape, x.dtype, x.name) for x in feeds]

    def one_example(*tensors: Tensor) -> list[Tensor]:
        copies = copy_nodes(nodes, dict(zip(feeds, tensors, strict=True)))
        return [copies[tensor] for tensor in outputs]

    results = within(graph, vmap(one_example, [0 if x in other else None for x in feeds]))(*inputs)
    effects = [node for node in graph.nodes if node.has_effects or not node.flat_outputs]
    arrays = [np.stack([array, other[x]]) if x in other else array for x, array in feeds.items()]
    found: list[Array] = Planner(Request(results, effects, inputs, passes=PLAIN_PASSES)).run(arrays)
    return found
