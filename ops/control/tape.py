"""What a loop's gradient reads of each round: recorded as further results of the loop, and scanned backwards."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor, convert_to_tensor, core_ops, current_graph
from opreg.graph.body_inference import symbols_in
from opreg.graph.dim_tensors import dim_to_tensor
from opreg.graph.scopes import within
from opreg.ops.array_tools import sizes_of
from opreg.ops.control.derivative import Derivative
from opreg.shapes import Dim, Shape
from opreg.shapes.atoms import Symbol
from opreg.shapes.dim import of_atom
from opreg.transforms import trace_body
from opreg.transforms.bodies import extend
from opreg.transforms.gradients import may_differ_between_runs

_MEASURES = (core_ops.SHAPE, "ShapeN", "Size", "Rank")


class Tape:
    """Divides the work of computing `tensors` between the loop `op` and the backward scan.

    That scan computes again whatever is the same in every round. Of the rest it is given a row per round or, where
    the first size changes, a piece. What changes in other ways is kept as its elements and its shape.
    """

    def __init__(self, op: Node, body: Derivative, tensors: Sequence[Tensor], scanned: int) -> None:
        self._op, self._body, self._tensors = op, body, tensors
        self._steady = frozenset[Symbol]().union(*(symbols_in(tensor.spec) for tensor in op.flat_inputs))
        self._varying = self._varying_nodes()
        self._nodes, given = body.cut(tensors, lambda tensor: tensor.op in self._varying or self._is_sizes(tensor))
        self._sizes = list(filter(self._is_sizes, given))
        self._flattened: dict[Tensor, tuple[Tensor, Tensor]] = {}  # Each with its elements and its shape.
        self._kept: dict[tuple[Tensor, bool], None] = {}  # Each with whether it comes in pieces.
        self._lengths: dict[Tensor, Tensor] = {}
        self._at_hand = self._already_scanned(scanned)
        for tensor in given:
            if not self._is_sizes(tensor):
                within(body.graph, self._keep)(tensor)

    def _varying_nodes(self) -> set[Node]:
        """Those that the forward loop runs: its own that differ by round, and those that only measure their results."""
        varying = {tensor.op for tensor in self._body.inputs}
        for node in self._body.forward:
            if may_differ_between_runs(node) or any(tensor.op in varying for tensor in node.flat_inputs):
                varying.add(node)
        measures = [node for node in self._body.graph.nodes if node.type in _MEASURES]
        return varying.union(node for node in measures if all(tensor.op in varying for tensor in node.flat_inputs))

    def _is_sizes(self, tensor: Tensor) -> bool:
        """Whether the sizes of the loop's operands give the value, which a plan of the backward body then knows."""
        spec = tensor.spec
        if spec.value is None or spec.dtype is None or spec.dtype.kind != "i" or tensor.op.type == core_ops.PLACEHOLDER:
            return False
        graph = self._op.graph
        return all(s in self._steady and graph.source_of(of_atom(s)) is not None for s in spec.value_symbols)

    def _already_scanned(self, count: int) -> dict[tuple[Tensor, bool], Tensor]:
        """What the loop scans or collects anyway, by the tensor in the body and by whether it comes in pieces."""
        op, body = self._op, self._body
        collected = op.outputs[1]
        results = body.results[len(body.results) - len(collected) :]
        at_hand = {
            (inner, i in op.attr("joined")): outer
            for i, (inner, outer) in enumerate(zip(results, collected, strict=True))
        }
        if count:
            _, rows, pieces, _ = op.inputs
            for i, (inner, outer) in enumerate(zip(body.inputs[-count:], [*rows, *pieces], strict=True)):
                at_hand[inner, i >= len(rows)] = outer
        return at_hand

    def is_steady(self, shape: Shape) -> bool:
        return shape.rank is not None and shape.symbols <= self._steady

    def _keep(self, tensor: Tensor) -> None:
        if self.is_steady(tensor.shape) or (tensor, False) in self._at_hand:
            self._kept[tensor, False] = None
        elif (tensor.ndim and self.is_steady(tensor.shape[1:])) or (tensor, True) in self._at_hand:
            self._kept[tensor, True] = None
            self.measure(tensor)
        else:
            self._flattened[tensor] = raw.Reshape(tensor, [-1]), sizes_of(tensor)
            for part in self._flattened[tensor]:
                self._keep(part)

    def measure(self, tensor: Tensor) -> Tensor:
        """The tensor's first size, which is kept as a row."""
        if tensor not in self._lengths:
            self._lengths[tensor] = within(self._body.graph, lambda: raw.GatherV2(sizes_of(tensor), 0, 0))()
            self._kept[self._lengths[tensor], False] = None
        return self._lengths[tensor]

    def count_rounds(self) -> None:
        """Makes sure that there is something to scan."""
        if not self._kept:
            self._kept[within(self._body.graph, convert_to_tensor)(False), False] = None

    def record(self) -> tuple[dict[Tensor, Tensor], dict[Tensor, Tensor]]:
        """Extends the loop by what is missing. Gives the outer tensors that hold the rows, and the pieces."""
        op, body, outer = self._op, self._body, dict(self._at_hand)
        if missing := [key for key in self._kept if key not in outer]:
            extra = [tensor for tensor, _ in missing]
            longer = trace_body(lambda *inputs: body.copy_forward(inputs, extra), [x.spec for x in body.inputs])
            start = op.attr("num_collected")
            joined = [*op.attr("joined"), *(i for i, (_, is_piece) in enumerate(missing, start) if is_piece)]
            recorded = extend(op, body=longer, num_collected=start + len(missing), joined=joined)
            outer.update(zip(missing, recorded, strict=True))
        rows = {tensor: outer[tensor, False] for tensor, is_piece in self._kept if not is_piece}
        return rows, {tensor: outer[tensor, True] for tensor, is_piece in self._kept if is_piece}

    def replay(self, given: Mapping[Tensor, Tensor]) -> list[Tensor]:
        """Builds `tensors` in the backward body. `given` has the seeds, and this round's rows and pieces."""
        values = dict(given)
        for tensor, (elements, sizes) in self._flattened.items():
            values[tensor] = raw.Reshape(given[elements], given[sizes])
        for tensor in self._sizes:
            values[tensor] = self._rebuilt(tensor)
        return self._body.copy_backward(self._nodes, values, self._tensors)

    def _rebuilt(self, tensor: Tensor) -> Tensor:
        graph, value, dtype = current_graph(), tensor.spec.value, tensor.dtype
        assert graph is not None and value is not None and dtype is not None
        if tensor.spec.is_constant:
            return graph.add_constant(value)
        near = self._op.flat_inputs
        items = [dim_to_tensor(graph, x, dtype, near) if isinstance(x, Dim) else np.array(x, dtype) for x in value.flat]
        return raw.Reshape(raw.Pack(items), np.array(value.shape, np.int64))
