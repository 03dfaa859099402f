"""`PlanGraph`: a plan's own copy of the nodes that it needs, which passes edit."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from opreg.graph import Graph, Node, Tensor, core_ops
from opreg.graph.graph import CURRENT
from opreg.isolation import with_settings
from opreg.registry.binding import flatten_args, freeze, map_args
from opreg.registry.kernels import Kernel, find_kernel
from opreg.registry.store import Cache
from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType
from opreg.schema.op_def import OpDef
from opreg.shapes import Condition, Dim, DimLike, Requirement, Shape, TensorSpec, Truth, evaluate
from opreg.shapes.atoms import INPUT, Symbol
from opreg.shapes.conditions import simplify
from opreg.shapes.dim import symbols_of
from opreg.shapes.forcing import TRACING, Specialisation, untraced
from opreg.shapes.symbols import SymbolTable

R = TypeVar("R")

# A value that follows from the shapes of the feeds, which a plan computes once per distinct shapes.
FROM_SIZES = OpDef.parse("FromSizes", outputs=["output: any"], pure=True)


class PlanGraph(Graph):
    """Inferred without assumptions. `fed` are the symbols whose values the shapes of the feeds give.

    A run computes `outputs`, and the nodes in `effects`. Those in `checks` run only for the errors they may raise.
    """

    def __init__(self, fed: Iterable[Symbol], example_sizes: Mapping[Symbol, int], prepared: Cache[Any]) -> None:
        self.specialisation = Specialisation(example_sizes)
        super().__init__(symbols=SymbolTable(may_assume=False, specialisation=self.specialisation))
        self.fed = frozenset(fed)
        self.parameters: list[Tensor] = []
        self.effects: dict[Node, None] = {}
        self.checks: dict[Node, None] = {}
        self.demands: dict[Condition, tuple[Requirement, Node]] = {}  # Also those of the nodes that passes removed.
        self.integer_bits: dict[Dim, int] = {}  # Symbolic values, which hold only for sizes at which they fit.
        self.notes: dict[Node, str] = {}  # Why a node was not fused.
        self.edits = 0
        self._prepared = prepared
        self._kernels: dict[Node, Kernel | None] = {}
        self._kernels_by_call: dict[Hashable, tuple[object, Kernel | None]] = {}
        self._checked: set[Node] = set()
        self._awaited: set[Node] = set()
        self._literals: dict[Hashable, Tensor] = {}
        self._successors: dict[Tensor, Tensor] = {}
        self._stale: set[Node] = set()  # They read a tensor that has a successor.
        self._removed: set[Node] = set()
        self._results: set[Tensor] = set()

    # What is known of a node.

    def accept(self, node: Node) -> None:
        """Takes note of a new node, as inference left it."""
        for requirement in node.requirements:
            self.demands.setdefault(requirement.condition, (requirement, node))
        self._awaited.update(node.control_inputs)
        kernel = self._kernels[node] = self._find_kernel(node)
        for tensor in node.flat_outputs:
            spec = tensor.spec
            if spec.value is None:
                continue
            if kernel is not None and not kernel.replaceable:
                spec.value = None  # The user's kernel has the last word.
            elif spec.dtype is not None and not spec.is_constant and spec.dtype.kind == "i":
                bits = 8 * spec.dtype.itemsize
                for item in spec.value.flat:
                    if isinstance(item, Dim) and item.symbols <= self.fed:
                        self.integer_bits[item] = min(bits, self.integer_bits.get(item, bits))
        if self._inference_lacked_something(node):
            self._checked.add(node)

    def _find_kernel(self, node: Node) -> Kernel | None:
        if not node.flat_inputs and is_literal(node):
            return None
        if any(tensor.spec.dtype is None for tensor in node.flat_inputs):
            return None
        key = node.op_def, id(node.attrs)
        if key not in self._kernels_by_call:
            self._kernels_by_call[key] = node.attrs, find_kernel(node.op_def, node.attrs)
        return self._kernels_by_call[key][1]

    def _inference_lacked_something(self, node: Node) -> bool:
        for tensor in node.flat_inputs:
            if tensor.spec.shape.dims is None or tensor.spec.dtype is None:
                return True
        for tensor in node.flat_outputs:
            dims = tensor.spec.shape.dims
            if dims is None or any(type(dim) is Dim and _is_vague(dim) for dim in dims):
                return True
        if not (node.values_read or node.requirements):
            return False
        read = flatten_args(node.inputs[position] for position in node.values_read)
        if not all(self.is_known(tensor.spec) and not tensor.spec.is_large_fill for tensor in read):
            return True
        return not all(requirement.condition.symbols <= self.fed for requirement in node.requirements)

    def kernel(self, node: Node) -> Kernel | None:
        """None if no kernel fits, or if only a run will tell the dtypes."""
        return self._kernels.get(node)

    def needs_check(self, node: Node) -> bool:
        """Whether the shape function must see the real inputs."""
        return node in self._checked

    def is_known(self, spec: TensorSpec) -> bool:
        """Whether the value follows from the shapes of the feeds."""
        if spec.value is None or spec.dtype is None:
            return False
        return spec.is_constant or (spec.dtype.kind == "i" and spec.value_symbols <= self.fed)

    def is_removable(self, node: Node) -> bool:
        """Whether a pass may compute the node's outputs in another way."""
        if node.control_inputs or node.has_effects or node.bodies or node in self._awaited:
            return False
        if (kernel := self._kernels.get(node)) is not None:
            return node.op_def.pure and kernel.replaceable
        return node.type != core_ops.PLACEHOLDER and all(tensor.spec.dtype is not None for tensor in node.flat_inputs)

    def consumers(self, tensor: Tensor) -> list[Node]:
        return [self._refreshed(node) for node in super().consumers(tensor)]

    def use_count(self, tensor: Tensor) -> int:
        return len(self._consumer_table().get(tensor, ())) + (tensor in self._results)

    def estimate(self, dim: DimLike) -> int | None:
        """The dim at the sizes that the plan is made for. It may decide what is quickest, but not what is right."""
        sizes = self.specialisation.sizes
        return evaluate(dim, sizes) if symbols_of(dim) <= sizes.keys() else None

    def holds(self, truth: Truth) -> bool:
        """Whether a pass may rely on `truth`. If it is not proven, the plan then serves only the sizes that meet it."""
        if isinstance(truth := simplify(truth), bool):
            return truth
        sizes = self.specialisation.sizes
        if not truth.symbols <= sizes.keys() or not truth.holds(sizes):
            return False
        self.specialisation.guard(truth)
        return True

    def prepared(self, key: Hashable, sources: Sequence[Array], prepare: Callable[[], Array]) -> Array:
        """An array made from the constants `sources`, which all the plans of a graph share."""
        if (found := self._prepared.get(key)) is None:
            found = self._prepared.put(key, (prepare(), sources))  # Kept alive, since the key may hold their addresses.
        array: Array = found[0]
        return array

    # Adding nodes.

    def adopt_step(self, node: Node, kernel: Kernel) -> None:
        """Takes in a node of an op that is not registered, with the kernel that was made for it."""
        self._kernels[self._append(node)] = kernel

    @untraced
    def literal(self, spec: TensorSpec, producer: Node | None = None) -> Tensor:
        """The one tensor that stands for a value which `is_known`. A new one is named after its `producer`."""
        assert spec.value is not None
        key = spec.dtype, freeze(spec.value)
        if key not in self._literals:
            if producer is not None and is_literal(producer):
                tensor = producer.flat_outputs[0]
            elif spec.is_constant:
                tensor = self.add_constant(spec.value, location=None)
            else:
                node = Node(self, FROM_SIZES, (), {}, "sizes")
                node.set_outputs([TensorSpec.of(Shape.of(spec.value.shape), spec.dtype, spec.value)])
                self._append(node)
                self.accept(node)
                tensor = node.flat_outputs[0]
            tensor.op.name = (producer or tensor.op).name
            self._literals[key] = tensor
        return self._literals[key]

    def from_sizes(self, sizes: Array, dtype: DType) -> Tensor | None:
        if all(symbols_of(size) <= self.fed for size in sizes.flat):
            return self.literal(TensorSpec.of(Shape.of(sizes.shape), dtype, sizes))
        return None

    def source_of(self, dim: Dim) -> tuple[Tensor, int, int] | None:
        found = super().source_of(dim)
        return found and (self._latest(found[0]), *found[1:])

    def build_for(self, node: Node, build: Callable[[Node], R]) -> tuple[R, list[Node]]:
        """What `build(node)` gives, and the nodes that it added, which bear the node's name and take its place.

        They count only once they are given to `replace`.
        """
        start, self.control_inputs = len(self._nodes), node.control_inputs
        try:
            answer = with_settings(((CURRENT, self), (TRACING, self.specialisation)), build)(node)
        except BaseException:
            self.discard(self._nodes[start:])
            raise
        finally:
            self.control_inputs = ()
        parts = [part for part in self._nodes[start:] if part.op_def is not FROM_SIZES]
        for part in parts:
            part.name, part.location, part.source, part.index = node.name, node.location, node.source, node.index
            if part.requirements:
                part.requirements = tuple([r._replace(node=node.name) for r in part.requirements])
        return answer, parts

    def discard(self, parts: Sequence[Node]) -> None:
        for part in reversed(parts):
            self._unlink(part)

    # Editing.

    def sweep(self) -> Iterator[Node]:
        """Each node in order, with its inputs up to date. Afterwards the graph holds just the nodes that it needs."""
        edits = self.edits
        self._results = set(self.outputs)
        for node in self._nodes.copy():
            if node not in self._removed:
                yield self._refreshed(node)
        if self.edits != edits or self._removed:  # Parts that were discarded must go too.
            self.tidy()

    def is_live(self, node: Node) -> bool:
        return self._refreshed(node) not in self._removed

    def replace(
        self, node: Node, outputs: Sequence[Tensor], parts: Sequence[Node] = (), *, absorbs: bool = False
    ) -> None:
        """Has all that read the node's outputs read `outputs` instead. `parts` are the nodes that were added for it.

        A producer that nothing reads any more still runs for its errors, unless the replacement `absorbs` them.
        """
        self.edits += 1
        for part in parts:
            self.accept(part)
        consumers = self._consumer_table()
        for old, new in zip(node.flat_outputs, outputs, strict=True):
            self._successors[old] = new
            readers = consumers.pop(old, {})
            self._stale.update(readers)
            consumers.setdefault(new, {}).update(readers)
            if old in self._results:
                self._results.add(new)
        heirs = dict.fromkeys([*(tensor.op for tensor in outputs), *(part for part in parts if part.has_effects)])
        self.checks |= {part: None for part in parts if part.has_effects}
        if node in self.effects:
            del self.effects[node]
            self.effects |= heirs
        if node in self._awaited:
            self._await_instead(node, [*heirs, *(tensor.op for tensor in node.flat_inputs)])
        self._remove(node, heirs, absorbs)
        for part in reversed(parts):
            if self._is_unused(part) and part not in self.checks:
                self._unlink(part)

    def _await_instead(self, node: Node, heirs: Sequence[Node]) -> None:
        self._awaited.update(heirs)
        for waiter in self._nodes:
            if node in waiter.control_inputs:
                waiter.control_inputs = (*(other for other in waiter.control_inputs if other is not node), *heirs)

    def _remove(self, node: Node, heirs: dict[Node, None], absorbs: bool) -> None:
        pending = [node]
        while pending:
            self._unlink(dead := pending.pop())
            if dead in self.checks:
                del self.checks[dead]
                self.checks |= heirs
            for producer in {tensor.op: None for tensor in dead.flat_inputs if tensor.op.flat_inputs or not absorbs}:
                if not absorbs or not self.is_removable(producer):
                    self.checks[producer] = None
                elif self._is_unused(producer) and producer not in self._removed:
                    pending.append(producer)

    def _is_unused(self, node: Node) -> bool:
        is_root = node in self.effects or node in self._awaited
        return not is_root and not any(map(self.use_count, node.flat_outputs))

    def _unlink(self, node: Node) -> None:
        consumers = self._consumer_table()
        if node.flat_inputs:
            self._removed.add(node)
        for tensor in self._refreshed(node).flat_inputs:
            consumers.get(tensor, {}).pop(node, None)

    def _latest(self, tensor: Tensor) -> Tensor:
        while tensor in self._successors:
            tensor = self._successors[tensor]
        return tensor

    def _refreshed(self, node: Node) -> Node:
        if node in self._stale:
            self._stale.remove(node)
            inputs: list[Any] = map_args(self._latest, node.inputs)
            node.set_inputs(inputs, list(map(self._latest, node.captures)))
        return node

    def reschedule(self, order: Sequence[Node], successors: Mapping[Tensor, Tensor]) -> None:
        """Has just these nodes run, in this order, and read the `successors` of the tensors that are gone."""
        self.edits += 1
        self._successors.update(successors)
        self._stale.update(order)
        for position, node in enumerate(order):
            node.index = position
        self.checks = dict.fromkeys(order)
        self.tidy()

    def tidy(self) -> None:
        """Keeps just the nodes that a run needs, in their order as far as their inputs allow."""
        self.outputs = list(map(self._latest, self.outputs))
        roots = [*(tensor.op for tensor in (*self.parameters, *self.outputs)), *self.effects, *self.checks]
        sources: dict[Node, list[Node]] = {}
        while roots:
            if (node := roots.pop()) not in sources:
                sources[node] = [*(tensor.op for tensor in self._refreshed(node).flat_inputs), *node.control_inputs]
                roots += sources[node]
        ordered: dict[Node, None] = {}
        serial = {node: position for position, node in enumerate(self._nodes)}
        pending = sorted(sources, key=lambda node: (node.index, serial.get(node, 0)), reverse=True)
        while pending:
            if missing := [source for source in sources[pending[-1]] if source not in ordered]:
                pending += missing
            else:
                ordered.setdefault(pending.pop())
        self._set_nodes(list(ordered))
        self._results = set(self.outputs)
        self._removed.clear()


def is_literal(node: Node) -> bool:
    """Whether the plan has the node's value before it runs."""
    return node.op_def is FROM_SIZES or (node.type == core_ops.CONST and not node.control_inputs)


def _is_vague(dim: Dim) -> bool:
    return any(symbol.name is None and symbol.role != INPUT for symbol in dim.symbols)
