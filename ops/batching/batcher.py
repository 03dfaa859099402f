"""Writes the nodes of one example out again, for a whole batch.

Each tensor of the example becomes shared (as it was), mapped (stacked on a first axis) or, if its first size is the
length of a ragged row, packed (joined along that axis). A tensor whose shape may differ between examples in any other
way cannot be held at all, so the nodes that touch such tensors run together in one loop.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress

import attrs

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError, KernelError, NotKnownError
from opreg.graph import Graph, Node, Tensor, control_dependencies, convert_to_tensor, core_ops
from opreg.graph.body_inference import symbols_in
from opreg.graph.composite import leaves_of
from opreg.graph.copying import Copier, ancestors, effects_of
from opreg.graph.scopes import within
from opreg.limits import MAX_NESTING
from opreg.ops.array_tools import sizes_of
from opreg.ops.batching.batch import Batch, Output, Outputs, Shared, Unbatchable, merge_leading, repeated
from opreg.ops.batching.math_rules import batch_elementwise
from opreg.ops.batching.packed_rules import Rows, batch_packed
from opreg.ops.control.custom_gradients import nodes_from_closure
from opreg.registry.rules import BATCHING_RULES, GRADIENT_RULES, find_rule
from opreg.schema.dtypes import VARIANT
from opreg.shapes import Shape, TensorSpec
from opreg.shapes.atoms import Symbol
from opreg.shapes.dim import is_same
from opreg.transforms import known_value, trace_body
from opreg.transforms.bodies import copy_nodes
from opreg.transforms.decomposition import expand, has_decomposition
from opreg.transforms.gradients import is_differentiable
from opreg.transforms.refusals import Refusal

_CUSTOM_GRADIENT = "CustomGradient"


@attrs.frozen
class _Packed:
    values: Tensor
    rows: Rows


class Batcher:
    """Adds nodes to the parent of `example`, which must be the current graph. `like` has one entry per example."""

    def __init__(self, example: Graph, like: Tensor, may_loop: bool = True) -> None:
        assert example.parent is not None
        self._example, self._graph = example, example.parent
        self.like, self.may_loop = like, may_loop
        self._copier = Copier(self._graph, lenient=True)
        self._values = self._copier.tensors
        self._mapped: set[Tensor] = set()
        self._packed: dict[Tensor, _Packed] = {}
        self._joined: dict[Tensor, Tensor] = {}
        self._steady: set[Symbol] = set()  # The sizes that are the same in every example.
        self._done: dict[Node, Sequence[Node]] = {}  # For each node, what must run for it to have run.
        self._depth = 0

    # The example's tensors.

    def share(self, tensor: Tensor, value: Tensor) -> None:
        self._values[tensor] = value
        self._steady |= symbols_in(tensor.spec)
        self._done.setdefault(tensor.op, [value.op])

    def map(self, tensor: Tensor, stacked: Tensor) -> None:
        """`stacked` must stand for nothing that is shared, since rules tell the two kinds apart by identity."""
        self._values[tensor] = stacked
        self._mapped.add(tensor)
        self._steady |= tensor.shape.symbols
        self._done.setdefault(tensor.op, [stacked.op])

    def pack(self, tensor: Tensor, joined: Tensor, rows: Rows) -> None:
        self._packed[tensor] = _Packed(joined, rows)
        self._steady |= tensor.shape[1:].symbols
        self._done.setdefault(tensor.op, [joined.op])

    def skip(self, nodes: Sequence[Node], copies: Mapping[Tensor, Tensor]) -> None:
        """These nodes have been copied already, to run once for all examples."""
        for node in nodes:
            for tensor in node.flat_outputs:
                self.share(tensor, copies[tensor])
            self._done.setdefault(node, ())

    def value(self, tensor: Tensor) -> Tensor:
        return self._packed[tensor].values if tensor in self._packed else self._values[tensor]

    def is_mapped(self, tensor: Tensor) -> bool:
        return tensor in self._mapped

    def is_shared(self, tensor: Tensor) -> bool:
        return tensor in self._values and tensor not in self._mapped

    def stacked(self, tensor: Tensor) -> Tensor:
        return self._values[tensor] if tensor in self._mapped else repeated(self._values[tensor], self.like)

    def joined(self, tensor: Tensor) -> Tensor:
        if tensor in self._packed:
            return self._packed[tensor].values
        return self._joined[tensor] if tensor in self._joined else merge_leading(self.stacked(tensor))

    def _is_steady(self, tensor: Tensor) -> bool:
        """Whether the examples can be stacked. Lists cannot, whatever their shape says."""
        is_list = tensor.dtype is not None and tensor.dtype == VARIANT
        return tensor.ndim is not None and tensor.shape.symbols <= self._steady and not is_list

    # The walk.

    def run(self, results: Sequence[Tensor], joined: Collection[Tensor] = (), *, is_strict: bool = False) -> None:
        """Computes `results`, and what has effects. If it `is_strict`, it gives up unless they are sure to stack."""
        nodes = ancestors([*(tensor.op for tensor in results), *effects_of(self._example)])
        self.run_nodes(nodes, results, joined, is_strict)

    def run_nodes(
        self, nodes: Sequence[Node], results: Sequence[Tensor], joined: Collection[Tensor] = (), is_strict: bool = False
    ) -> None:
        self._share_captures()
        left = self._sweep([node for node in nodes if node not in self._done])
        if is_strict and not all(tensor in self._values or self._is_steady(tensor) for tensor in results):
            raise Unbatchable
        while left:
            reached = set(ancestors(filter(self._needs_the_loop, left), stop_at=self._done))
            looped, rest = [node for node in left if node in reached], [node for node in left if node not in reached]
            read = {tensor for node in rest for tensor in node.flat_inputs}.union(results)
            self._loop(looped, [x for node in looped for x in node.flat_outputs if x in read], joined)
            left = self._sweep(rest)

    def _share_captures(self) -> None:
        for outer, inner in self._example.outer_tensors.items():
            if inner not in self._values:
                self.share(inner, outer)

    def _needs_the_loop(self, node: Node) -> bool:
        """A custom gradient looks at the nodes before it, so no loop may hide them from it."""
        held = [tensor for tensor in node.flat_inputs if tensor not in self._values]
        return node.type == _CUSTOM_GRADIENT or not all(map(self._is_steady, [*held, *node.flat_outputs]))

    def _sweep(self, nodes: Sequence[Node]) -> list[Node]:
        """Batches the nodes that it can, and gives the others."""
        left = []
        for node in nodes:
            is_ready = all(x.op in self._done for x in node.flat_inputs) and all(
                before in self._done for before in node.control_inputs
            )
            start = len(self._graph._nodes)
            if not is_ready or not control_dependencies(self._awaited([node]))(self._add)(node):
                left.append(node)
            for new in self._graph._nodes[start:]:
                new.location = node.location or new.location
        return left

    def _awaited(self, nodes: Sequence[Node]) -> list[Node]:
        return [new for node in nodes for before in node.control_inputs for new in self._done.get(before, ())]

    def _add(self, node: Node) -> bool:
        """False if the node must wait for a loop that holds more than it."""
        if node.type in core_ops.FEEDABLE:
            raise InvalidArgumentError("a function that is mapped cannot declare a placeholder")
        if any(tensor in self._packed for tensor in node.flat_inputs):
            return self._add_packed(node)
        if not node.has_effects and self._mapped.isdisjoint(node.flat_inputs):
            self._copy(node)
        elif _is_constant(node):
            for tensor in node.flat_outputs:
                self.share(tensor, raw.Identity(known_value(tensor)))
        elif not self._add_by_rule(node):
            if not all(map(self._is_steady, node.flat_outputs)):
                return False
            self._loop([node], node.flat_outputs)
        return True

    def _copy(self, node: Node) -> None:
        self._done[node] = [self._copier.copy(node, self._graph.control_inputs)]
        for tensor in node.flat_outputs:
            self.share(tensor, self._values[tensor])
            for shape in tensor.declared_shapes:
                self._values[tensor].set_shape(shape)

    def _add_packed(self, node: Node) -> bool:
        packed = {x: self._packed[x].rows for x in node.flat_inputs if x in self._packed}
        first, rows = next(iter(packed.items()))

        def is_packed(tensor: Tensor) -> bool:
            has_rows = bool(tensor.ndim) and is_same(tensor.shape[0], first.shape[0])
            return has_rows and tensor.shape[1:].symbols <= self._steady

        if node.has_effects or node.error or len(node.flat_outputs) != 1 or any(r is not rows for r in packed.values()):
            return False
        (output,) = node.flat_outputs
        if output.declared_shapes or not (is_packed(output) or self._is_steady(output)):
            return False
        try:
            result = batch_packed(Batch(node, self), rows, [x in packed for x in node.flat_inputs], is_packed(output))
        except Unbatchable:
            return False
        if is_packed(output):
            self.pack(output, result, rows)
        else:
            self.map(output, result)
        return True

    def _add_by_rule(self, node: Node) -> bool:
        if node.error is not None or any(x.ndim is None for x in node.flat_inputs if x in self._mapped):
            return False
        for rule, source in self._rules_for(node):
            start = len(self._graph._nodes)
            with suppress(Unbatchable, NotKnownError):
                if (answer := rule(Batch(node, self))) is not None:
                    self._accept(node, answer, start, source)
                    return True
        return False

    def _rules_for(self, node: Node) -> list[tuple[Callable[[Batch], Outputs], str]]:
        """In the order to try them, each with its name for a message."""
        rules: list[tuple[Callable[[Batch], Outputs], str]] = []
        if (entry := find_rule(BATCHING_RULES, node.op_def)) is not None:
            rules.append((entry.value, f"the batching rule at {entry.origin}"))
        elif node.op_def.elementwise and not node.has_effects:
            rules.append((batch_elementwise, "batching it as an elementwise op"))
        if _parts_can_stand_for(node) and all(map(self._is_steady, node.flat_outputs)):
            rules.append((lambda op: op.by_parts(expand), "batching its decomposition"))
        return rules

    def _accept(self, node: Node, answer: Outputs, start: int, source: str) -> None:
        outputs = [output for output in leaves_of(answer) if output is not None and not isinstance(output, Node)]
        if len(outputs) != len(node.flat_outputs):
            raise node.locate(KernelError(f"{source} must give {len(node.flat_outputs)} tensors, got {len(outputs)}"))
        for tensor, output in zip(node.flat_outputs, outputs, strict=True):
            is_shared = isinstance(output, Shared)
            value: Tensor = convert_to_tensor(output.tensor if is_shared else output)
            batch = Shape([]) if is_shared else Shape([self.like.shape[0]])
            has_other_dtype = tensor.dtype is not None and value.dtype is not None and value.dtype != tensor.dtype
            if has_other_dtype or not value.shape.is_compatible_with(batch + tensor.shape):
                expected = TensorSpec(batch + tensor.shape, tensor.dtype)
                raise node.locate(KernelError(f"{source} gave {value.spec} for a batch that must be {expected}"))
            if value.op.index < start or tensor.declared_shapes:
                value = raw.Identity(value)
            for shape in tensor.declared_shapes:
                value.set_shape(Shape.unknown(len(batch)) + shape)
            (self.share if is_shared else self.map)(tensor, value)
        effects = [new for new in self._graph._nodes[start:] if new.has_effects or not new.flat_outputs]
        self._done[node] = [*effects, *(self._values[tensor].op for tensor in node.flat_outputs)]

    def by_parts(self, node: Node, build: Callable[[Node], object]) -> list[Output]:
        start = len(self._example._nodes)
        outputs = leaves_of(within(self._example, build)(node))
        outputs = [tensor for tensor in outputs if tensor is not None]
        parts = self._example._nodes[start:]
        self._share_captures()
        # A part may read a size from a tensor that has not been batched, such as the node's own output.
        is_readable = all(x in self._values or x.op.index >= start for part in parts for x in part.flat_inputs)
        if not is_readable or len(outputs) != len(node.flat_outputs) or self._depth > MAX_NESTING:
            raise Unbatchable
        needed = set(ancestors([*(x.op for x in outputs), *(part for part in parts if part.has_effects)], self._done))
        self._depth += 1
        try:
            self.run_nodes([part for part in parts if part in needed], outputs)
        finally:
            self._depth -= 1
        return [self._values[x] if x in self._mapped else Shared(self._values[x]) for x in outputs]

    # The loop.

    def _loop(self, nodes: Sequence[Node], results: Sequence[Tensor], joined: Collection[Tensor] = ()) -> None:
        """Runs the nodes for one example after another."""
        if not self.may_loop:
            raise nodes[0].locate(InvalidArgumentError(f"this call of {nodes[0].type} can only be mapped by a loop"))
        again = [x for node in nodes if node.type == _CUSTOM_GRADIENT for x in nodes_from_closure(node, node.inputs[2])]
        copied = sorted({*nodes, *(node for node in again if not node.has_effects)}, key=lambda node: node.index)
        made = {tensor for node in copied for tensor in node.flat_outputs}
        read = list(dict.fromkeys(x for node in copied for x in node.flat_inputs if x not in made))
        rows, pieces = [x for x in read if x in self._mapped], [x for x in read if x in self._packed]
        shared = {x: self._values[x] for x in read if x not in self._mapped and x not in self._packed}
        # What later nodes only wait for must run as well.
        waited = {before for node in self._example.nodes for before in node.control_inputs}.intersection(nodes)
        checks = [node.flat_outputs[0] for node in nodes if node in waited and node.flat_outputs]

        def one_example(*inputs: Tensor) -> list[Tensor]:
            copies = copy_nodes(copied, shared | dict(zip([*rows, *pieces], inputs, strict=False)))
            if checks:
                control_dependencies([copies[tensor] for tensor in checks])(raw.NoOp)()
            return [copies[tensor] for tensor in results]

        def scan() -> list[Tensor]:
            stacks = [self._values[x] for x in rows]
            if not rows and not pieces:
                stacks = [raw.Range(0, sizes_of(self.like)[0], 1)]
            packed = [self._packed[x] for x in pieces]
            specs = [TensorSpec(x.shape[1:], x.dtype) for x in stacks]
            specs += [TensorSpec([None] + x.values.shape[1:], x.values.dtype) for x in packed]
            _, collected = raw.Scan(
                [],
                stacks,
                [x.values for x in packed],
                [x.rows.lengths for x in packed],
                body=trace_body(one_example, specs),
                num_collected=len(results),
                joined=[i for i, tensor in enumerate(results) if tensor in joined],
            )
            return list(collected)

        for tensor, value in zip(results, control_dependencies(self._awaited(nodes))(scan)(), strict=True):
            if tensor in joined:
                self._joined[tensor] = value
            else:
                self.map(tensor, value)
        self._done.update(dict.fromkeys(nodes, (self._graph._nodes[-1],)))


def _is_constant(node: Node) -> bool:
    """Whether it makes constants of sizes, such as the width from the shape of a ragged row."""
    is_settled = not (node.has_effects or node.requirements or node.data_errors or node.bodies)
    reads_sizes = all(x.spec.value is not None and not is_differentiable(x) for x in node.flat_inputs)
    return is_settled and reads_sizes and bool(node.flat_outputs) and all(x.spec.is_constant for x in node.flat_outputs)


def _parts_can_stand_for(node: Node) -> bool:
    """Not if the op has a gradient that its parts would not give: a program's own, or a refusal."""
    entry = find_rule(GRADIENT_RULES, node.op_def)
    is_special = entry is not None and (not entry.origin.is_default or isinstance(entry.value.function, Refusal))
    return has_decomposition(node.op_def) and not is_special and node.type != _CUSTOM_GRADIENT
