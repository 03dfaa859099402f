"""The rewrite driver: copies the nodes that a run needs, folding, merging and applying rules on the way."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any

from opreg.errors import KernelError, NotFoundError
from opreg.graph import core_ops
from opreg.graph.copying import Copier
from opreg.graph.declared_shapes import checked
from opreg.graph.graph import Graph
from opreg.graph.node import Node, Tensor
from opreg.graph.scopes import within
from opreg.registry.binding import flatten_args, freeze, map_args
from opreg.registry.kernels import Kernel, choose_kernel
from opreg.registry.rules import REWRITES
from opreg.shapes.atoms import INPUT, Symbol
from opreg.shapes.dim import Dim
from opreg.shapes.requirements import Requirement
from opreg.shapes.spec import TensorSpec
from opreg.shapes.symbols import SymbolTable

_MAX_RULE_DEPTH = 16  # Rules that undo each other would otherwise never stop.


class Rewriter:
    """Builds `graph`, inferred without assumptions. `fed` are the symbols whose values the feeds' shapes give."""

    def __init__(self, fed: Collection[Symbol], is_enabled: bool) -> None:
        self.graph = Graph(symbols=SymbolTable(may_assume=False))
        self.copier = Copier(self.graph, lenient=False)
        self.fed, self.is_enabled = set(fed), is_enabled
        self.folded: set[Node] = set()  # Their values follow from the shapes of the feeds.
        self.requirements: list[Requirement] = []
        self._absorbed: set[Node] = set()  # Their work, errors included, went into a replacement.
        self._seen: dict[Hashable, Node] = {}
        self._constants: dict[Hashable, Tensor] = {}
        self._kernels: dict[Hashable, tuple[Any, Kernel | None]] = {}

    def kernel(self, node: Node) -> Kernel | None:
        """None if no kernel fits, or if only a run will tell the dtypes."""
        key = node.op_def, id(node.attrs)
        if key not in self._kernels:
            try:
                self._kernels[key] = node.attrs, choose_kernel(node.op_def, node.attrs)
            except NotFoundError:
                self._kernels[key] = node.attrs, None
        return self._kernels[key][1] if all(t.spec.dtype is not None for t in node.flat_inputs) else None

    def _is_pure(self, node: Node) -> bool:
        """Whether a rewrite may remove the node."""
        if node.type == core_ops.CONST:
            return not node.control_inputs
        kernel, op_def = self.kernel(node), node.op_def
        is_plain = not (op_def.stateful or op_def.graph_attrs or node.control_inputs)
        return is_plain and kernel is not None and kernel.origin.is_builtin

    def _is_known(self, spec: TensorSpec) -> bool:
        if spec.value is None or spec.dtype is None:
            return False
        return spec.is_constant or (spec.dtype.kind == "i" and spec.value_symbols <= self.fed)

    def needs_check(self, node: Node) -> bool:
        """Whether inference lacked something, so that the shape function must see the real inputs."""
        for tensor in node.flat_inputs:
            if tensor.spec.shape.dims is None:
                return True
        for tensor in node.flat_outputs:
            dims = tensor.spec.shape.dims
            if dims is None or any(type(dim) is Dim and _is_vague(dim) for dim in dims):
                return True
        if not (node.values_read or node.requirements):
            return False
        read = flatten_args(node.inputs[position] for position in node.values_read)
        return not all(self._is_known(tensor.spec) and not tensor.spec.is_large_fill for tensor in read) or not all(
            requirement.condition.symbols <= self.fed for requirement in node.requirements
        )

    def add(self, node: Node) -> None:
        """Copies one node of the original graph, whose inputs have been copied."""
        tensors = self.copier.tensors
        if node.type == core_ops.PLACEHOLDER_WITH_DEFAULT:
            default = tensors[node.flat_inputs[0]]
            self.copier.nodes[node], tensors[node.flat_outputs[0]] = default.op, default
            self._check(node, node.flat_outputs[0], [node.attrs["shape"]])
        elif self.is_enabled:
            self._add_rewritten(node)
        else:
            new = self.copier.copy(node)
            self._accept(new)
            if node.type == core_ops.CONST and not node.control_inputs:
                self.folded.add(new)
        self.check_declared(node)

    def check_declared(self, node: Node) -> None:
        for tensor in node.flat_outputs:
            if tensor.declared_shapes:
                self._check(node, tensor, tensor.declared_shapes)

    def _check(self, node: Node, tensor: Tensor, shapes: Sequence[Any]) -> None:
        start, tensors = len(self.graph._nodes), self.copier.tensors
        for shape in shapes:
            if shape.rank is not None:
                tensors[tensor] = within(self.graph, checked)(tensors[tensor], shape)
        for new in self._adopt_since(start, node):
            if not self._fold(new) and new.type == core_ops.CONST:
                self.folded.add(new)
        if self.is_enabled and tensors[tensor].op.index >= start:
            (tensors[tensor],) = self._simplify(tensors[tensor].op, 0)

    def _add_rewritten(self, node: Node) -> None:
        copier, key = self.copier, None
        if self._is_pure(node):
            inputs = map_args(lambda tensor: id(copier.tensors[tensor]), node.inputs)
            key = node.op_def, freeze(inputs), freeze(list(node.attrs.items()))
        if key is not None and key in self._seen:
            twin = self._seen[key]
            copier.nodes[node] = copier.nodes[twin]
            copier.tensors.update(
                zip(node.flat_outputs, map(copier.tensors.__getitem__, twin.flat_outputs), strict=True)
            )
            return
        new = copier.copy(node)
        self._accept(new)
        if len(new.flat_outputs) == len(node.flat_outputs):
            copier.tensors.update(zip(node.flat_outputs, self._simplify(new, 0), strict=True))
        if key is not None and not any(tensor.declared_shapes for tensor in node.flat_outputs):
            self._seen[key] = node

    def _accept(self, node: Node) -> None:
        self.requirements += node.requirements
        kernel = self.kernel(node) if any(t.spec.value is not None for t in node.flat_outputs) else None
        if kernel is not None and not kernel.origin.is_builtin:
            for tensor in node.flat_outputs:
                tensor.spec.value = None  # The user's kernel has the last word.

    def _adopt_since(self, start: int, original: Node) -> list[Node]:
        """Takes in the nodes that were just built for `original`, whose errors will be reported as its own."""
        nodes = self.graph._nodes[start:]
        for node in nodes:
            node.name, node.location = original.name, original.location
            node.requirements = tuple(r._replace(node=original.name) for r in node.requirements)
            self._accept(node)
        return nodes

    def _fold(self, node: Node) -> bool:
        can_fold = self.is_enabled and node.flat_outputs and all(self._is_known(t.spec) for t in node.flat_outputs)
        if can_fold and self._is_pure(node) and not self.needs_check(node):
            self.folded.add(node)
        return node in self.folded

    def _simplify(self, node: Node, depth: int) -> Sequence[Tensor]:
        """What stands for the node's outputs."""
        if self._fold(node):
            return [self._constants.setdefault(_value_key(tensor.spec), tensor) for tensor in node.flat_outputs]
        rules = REWRITES.entries(node.type)
        if not rules or depth > _MAX_RULE_DEPTH or not self._is_pure(node):
            return node.flat_outputs
        for entry in list(rules.values()):
            start = len(self.graph._nodes)
            answer = within(self.graph, entry.value)(node)
            if answer is None:
                continue
            outputs = flatten_args(answer if isinstance(answer, list | tuple) else [answer])
            if len(outputs) != len(node.flat_outputs) or not all(map(_can_replace, node.flat_outputs, outputs)):
                raise node.locate(KernelError(f"the rewrite at {entry.origin} gave {outputs} for {node.flat_outputs}"))
            used = {t.op for t in outputs}.union(t.op for new in self.graph._nodes[start:] for t in new.flat_inputs)
            dropped = {t.op for t in node.flat_inputs if t.op.type not in core_ops.FEEDABLE} - used
            if not all(map(self._is_pure, dropped)):
                continue
            self._absorbed |= dropped
            for new in self._adopt_since(start, node):
                self._fold(new)
            return [self._simplify(t.op, depth + 1)[t.index] if t.op.index >= start else t for t in outputs]
        return node.flat_outputs

    def schedule(self, roots: Iterable[Node]) -> list[Node]:
        """The nodes to run. Those that only a folded value reads still run, for the errors they may raise."""
        live = {*roots, *self.folded}
        for node in reversed(self.graph._nodes):
            if node in live:
                sources = [tensor.op for tensor in node.flat_inputs]
                live.update([s for s in sources if s not in self._absorbed] if node in self.folded else sources)
                live.update(node.control_inputs)
        return [n for n in self.graph._nodes if n in live and n not in self.folded and n.type != core_ops.PLACEHOLDER]


def _is_vague(dim: Dim) -> bool:
    return any(symbol.name is None and symbol.role != INPUT for symbol in dim.symbols)


def _value_key(spec: TensorSpec) -> Hashable:
    return spec.dtype, freeze(spec.value)


def _can_replace(old: Tensor, new: Any) -> bool:
    return isinstance(new, Tensor) and new.dtype == old.dtype and new.shape.is_compatible_with(old.shape)
