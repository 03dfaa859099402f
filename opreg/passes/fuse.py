"""`fuse`: has each backend put steps of its own in place of several nodes. opreg's C engine is one such backend."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol, runtime_checkable

import attrs
import numpy as np

from opreg.graph import Node, Tensor, convert_to_tensor
from opreg.passes.plan_graph import PlanGraph
from opreg.registry.kernels import Kernel
from opreg.registry.store import Origin
from opreg.schema.arrays import Array
from opreg.schema.op_def import OpDef
from opreg.shapes import DimLike, TensorSpec

FUSED = OpDef.parse("Fused", ["sizes: int64", "inputs: N * any"], ["outputs: M * any"], ["N: int >= 0", "M: int >= 0"])
_backends: list[Callable[[PlanGraph], None]] = []


@attrs.frozen
class FusedPart:
    """One pass over memory, and the nodes whose work it does."""

    nodes: Sequence[Node]
    description: str


@runtime_checkable
class FusedStep(Protocol):
    """It gives fresh arrays, and raises no floating-point warnings."""

    def __call__(self, sizes: Array, arrays: list[Array]) -> list[Array]: ...

    def parts(self) -> list[FusedPart]: ...

    def timed(self, sizes: Array, arrays: list[Array]) -> tuple[list[Array], list[tuple[float, int]]]:
        """The results, and for each part the seconds that it took and the bytes that it wrote."""


def add_backend(backend: Callable[[PlanGraph], None]) -> None:
    """`backend` ends with `graph.reschedule`, and says in `graph.notes` why it left a node alone."""
    _backends.append(backend)


def fuse(graph: PlanGraph) -> PlanGraph:
    for backend in _backends:
        backend(graph)
    return graph


def add_fused_node(
    graph: PlanGraph,
    step: FusedStep,
    sizes: Sequence[DimLike],
    inputs: Sequence[Tensor],
    outputs: Sequence[TensorSpec],
    label: str,
) -> list[Node]:
    """The nodes that compute the `sizes`, and then the one that runs the step."""
    first = next((node for part in step.parts() for node in part.nodes), graph.nodes[0])
    vector, nodes = graph.build_for(first, lambda _: convert_to_tensor(list(sizes), np.int64))
    for node in nodes:
        graph.accept(node)
    node = Node(graph, FUSED, [vector, list(inputs)], {}, first.name, first.location)
    node.source = first.source or first
    node.set_outputs([list(outputs)])
    traits = {"checked": False, "replaceable": False, "fresh": True, "silent": True}
    graph.adopt_step(node, Kernel(FUSED.name, step, "CPU", (), 0, label, None, None, Origin.of_caller(), **traits))
    return [*nodes, node]
