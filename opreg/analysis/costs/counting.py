"""Goes through a graph, its decompositions and its bodies, and adds up multiply-adds and memory."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import attrs

from opreg.analysis.costs.formulas import ceiling, largest, split_terms, total
from opreg.analysis.costs.memory import Memory, Peak, Shared
from opreg.analysis.costs.sizes import Vocabulary
from opreg.errors import KernelError, NotKnownError, OpError
from opreg.graph import Graph, Node, Tensor, core_ops
from opreg.graph.body_inference import InferredBody, inferred_bodies
from opreg.graph.copying import ancestors, effects_of
from opreg.graph.inference_cache import cache_key
from opreg.graph.weights import STORED_OPS
from opreg.limits import MAX_RANK
from opreg.registry.binding import map_args
from opreg.registry.kernels import kernels_of
from opreg.registry.rules import COSTS, CostRule, find_rule
from opreg.registry.store import Entry
from opreg.schema.dtypes import STRING, VARIANT
from opreg.shapes import Dim, DimLike, TensorSpec
from opreg.shapes.dim import is_same
from opreg.shapes.spec import is_small
from opreg.transforms.decomposition import as_rules_see, has_decomposition, sketch_parts


@attrs.frozen
class NodeCost:
    """The multiply-adds of one node, over all the rounds of the loops around it."""

    node: str
    op: str
    macs: DimLike


@attrs.frozen
class Gap:
    """A node that a figure leaves out, and why."""

    node: str
    op: str
    reason: str


@attrs.frozen(kw_only=True)
class Usage:
    """Of a node, or of several. `peaks` counts the outputs, but not the inputs."""

    macs: DimLike = 0
    is_exact: bool = True
    nodes: Sequence[NodeCost] = ()
    peaks: Sequence[Peak] = ()
    outputs: Sequence[DimLike | Shared] = ()
    uncounted: Sequence[Gap] = ()
    unsized: Sequence[Gap] = ()


class Counting:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._by_parts: dict[Hashable, Usage] = {}

    def of_graph(
        self, graph: Graph, operands: Sequence[Tensor], results: Sequence[Tensor], fixed: Sequence[bool] = ()
    ) -> Usage:
        """`fixed` says which operands follow from constants alone. Such tensors are made once, and not counted."""
        nodes = ancestors([*(tensor.op for tensor in results), *effects_of(graph)])
        constants = {tensor for tensor, is_fixed in zip(operands, fixed, strict=False) if is_fixed}
        memory, usages = Memory(nodes, operands, results), []
        for node in nodes:
            if node.type in STORED_OPS:
                constants.update(node.flat_outputs)
            elif node.type != core_ops.PLACEHOLDER:
                is_constant = [tensor in constants for tensor in node.flat_inputs]
                usages.append(usage := self._of_node(node, is_constant))
                if is_constant and all(is_constant) and not node.has_effects:
                    constants.update(node.flat_outputs)
                else:
                    memory.run(node, usage.outputs, [peak.bytes for peak in usage.peaks])
        outputs = [memory.storage(tensor) for tensor in results]
        return attrs.evolve(_together(usages), peaks=memory.peaks, outputs=outputs)

    def bytes_of(self, tensor: Tensor) -> DimLike | None:
        dtype, shape = tensor.dtype, tensor.shape
        if tensor.spec.value is not None and is_small(shape):
            return 0  # Arithmetic on shapes, which would only clutter the formula.
        if dtype is None or dtype in (STRING, VARIANT):
            return None
        found = self._vocabulary.formula(shape.num_elements())
        return None if found is None else found.value * dtype.itemsize

    def _of_node(self, node: Node, fixed: Sequence[bool]) -> Usage:
        if node.error is not None:
            return self._uncounted(node, f"it fails: {node.error.message}")
        entry = find_rule(COSTS, node.op_def)
        if entry is None:
            if not has_decomposition(node.op_def):
                return self._uncounted(node, "the op has no cost")
            parts = self._inherited(node, fixed)
            if node.bodies or not kernels_of(node.op_def):
                return parts
            own = self._of_outputs(node)  # A kernel does without the tensors between the parts.
            return attrs.evolve(parts, peaks=own.peaks, outputs=own.outputs, unsized=own.unsized)
        if entry.value.kind == "view" and node.flat_inputs:
            return Usage(outputs=[Shared(0)])
        if entry.value.kind == "branches":
            return self._of_branches(node, fixed)
        if entry.value.kind == "loop":
            return self._of_loop(node, fixed)
        has_parts = has_decomposition(node.op_def) and not kernels_of(node.op_def)
        return self._by_rule(node, entry, self._inherited(node, fixed) if has_parts else self._of_outputs(node))

    def _of_outputs(self, node: Node, otherwise: Sequence[DimLike | None] = ()) -> Usage:
        """The memory of a node that needs only its outputs. `otherwise` has sizes for those whose shapes give none."""
        sizes = [self.bytes_of(tensor) for tensor in node.flat_outputs]
        sizes = [other if size is None else size for size, other in zip(sizes, otherwise or sizes, strict=True)]
        lost = [tensor for tensor, size in zip(node.flat_outputs, sizes, strict=True) if size is None]
        outputs = [0 if size is None else size for size in sizes]
        unsized = [Gap(node.name, node.type, f"the size of its {tensor.spec} is not known") for tensor in lost[:1]]
        return Usage(peaks=[Peak(node.name, total(outputs))], outputs=outputs, unsized=unsized)

    def _uncounted(self, node: Node, reason: str) -> Usage:
        return attrs.evolve(self._of_outputs(node), uncounted=[Gap(node.name, node.type, reason)])

    def _by_rule(self, node: Node, entry: Entry[CostRule], memory: Usage) -> Usage:
        try:
            found = self._vocabulary.formula(_call_rule(entry, node))
        except NotKnownError:
            found = None
        if found is None:
            gap = Gap(node.name, node.type, "its cost rests on a size that is not known")
            return attrs.evolve(memory, macs=0, nodes=(), uncounted=[gap])
        nodes = _listed(node, found.value)
        return attrs.evolve(memory, macs=found.value, is_exact=found.is_exact, nodes=nodes, uncounted=())

    # Decompositions.

    def _inherited(self, node: Node, fixed: Sequence[bool]) -> Usage:
        """The layers of a model repeat the same calls but for their weights, so it first tries without those."""
        specs = map_args(lambda tensor: _without_weights(tensor.spec), node.inputs)
        key = None if node.bodies else cache_key(node.op_def, specs, node.attrs)
        key = key and (key, tuple(fixed), *(tensor.shape.dims for tensor in node.flat_outputs))
        if (parts := self._by_parts.get(key)) is None:
            try:
                parts = self._of_parts(node, specs, fixed)
            except NotKnownError:
                return self._inherited_with_weights(node, fixed)
            except OpError as error:
                return self._uncounted(node, f"its decomposition fails: {error.message}")
            if key is not None:
                self._by_parts[key] = parts
        return _as_one(node, parts)

    def _inherited_with_weights(self, node: Node, fixed: Sequence[bool]) -> Usage:
        try:
            return _as_one(node, self._of_parts(node, map_args(lambda tensor: tensor.spec, node.inputs), fixed))
        except OpError:
            return self._uncounted(node, "its decomposition needs what only a run will tell")

    def _of_parts(self, node: Node, specs: Sequence[object], fixed: Sequence[bool]) -> Usage:
        twin, results = sketch_parts(node, specs)
        parts = self.of_graph(twin.graph, twin.flat_inputs, results, fixed)
        if not parts.unsized and len(results) == len(node.flat_outputs):
            return parts
        # The op's own shape function may know more than those of its parts.
        own = self._of_outputs(node)
        return attrs.evolve(parts, peaks=[*parts.peaks, *own.peaks], outputs=own.outputs, unsized=own.unsized)

    # Bodies.

    def _of_body(self, node: Node, body: InferredBody, fixed: Sequence[bool]) -> Usage:
        graph, is_fixed = body.graph, dict(zip(node.flat_inputs, fixed, strict=True))
        captured = [is_fixed[tensor] for tensor in node.captures_of(body.body)]
        usage = self.of_graph(graph, [*graph.captured, *graph.inputs], graph.outputs, captured)
        return attrs.evolve(
            usage,
            nodes=[attrs.evolve(inner, node=f"{node.name} > {inner.node}") for inner in usage.nodes],
            uncounted=[attrs.evolve(gap, node=f"{node.name} > {gap.node}") for gap in usage.uncounted],
            unsized=[attrs.evolve(gap, node=f"{node.name} > {gap.node}") for gap in usage.unsized],
        )

    def _of_branches(self, node: Node, fixed: Sequence[bool]) -> Usage:
        """The worst case."""
        bodies = [body for body in inferred_bodies(node) if body.failure is None]
        branches = [self._of_body(node, body, fixed) for body in bodies]
        every, macs = _together(branches), largest(branch.macs for branch in branches)
        is_exact = every.is_exact and all(is_same(branch.macs, macs) for branch in branches)
        outputs = []
        for results in zip(*(body.graph.outputs for body in bodies), strict=True):
            outputs.append(ceiling([size for size in map(self.bytes_of, results) if size is not None]))
        peaks = [peak for branch in branches for peak in branch.peaks]
        return attrs.evolve(every, macs=macs, is_exact=is_exact, peaks=peaks, outputs=outputs)

    def _of_loop(self, node: Node, fixed: Sequence[bool]) -> Usage:
        """One round runs while the results of all are in memory."""
        own, bodies = self._of_outputs(node), inferred_bodies(node)
        if not bodies:  # It has no round.
            return own
        each = self._of_body(node, bodies[0], fixed)
        peaks = [Peak(node.name, total([own.peaks[0].bytes, peak.bytes])) for peak in each.peaks] or own.peaks
        usage = attrs.evolve(each, peaks=peaks, outputs=own.outputs, unsized=[*own.unsized, *each.unsized])
        if is_same(each.macs, 0):
            return usage
        found = None if bodies[0].rounds is None else self._vocabulary.formula(bodies[0].rounds)
        rounds = found.value if found else self._vocabulary.invent("rounds", f"the rounds of {node.name!r}")
        return attrs.evolve(
            usage,
            macs=total(term * rounds for term in split_terms(each.macs)),
            is_exact=each.is_exact and (found is None or found.is_exact),
            nodes=[attrs.evolve(inner, macs=inner.macs * rounds) for inner in each.nodes],
        )


def _together(usages: Sequence[Usage]) -> Usage:
    return Usage(
        macs=total(usage.macs for usage in usages),
        is_exact=all(usage.is_exact for usage in usages),
        nodes=[node for usage in usages for node in usage.nodes],
        uncounted=[gap for usage in usages for gap in usage.uncounted],
        unsized=[gap for usage in usages for gap in usage.unsized],
    )


def _listed(node: Node, macs: DimLike) -> list[NodeCost]:
    return [] if is_same(macs, 0) else [NodeCost(node.name, node.type, macs)]


def _as_one(node: Node, parts: Usage) -> Usage:
    """The usage of the parts, told of the op that the user wrote."""

    def told(gaps: Sequence[Gap]) -> list[Gap]:
        return [Gap(node.name, node.type, f"in its part {gap.op}, {gap.reason}") for gap in gaps[:1]]

    nodes = _listed(node, parts.macs)
    return attrs.evolve(parts, nodes=nodes, uncounted=told(parts.uncounted), unsized=told(parts.unsized))


def _without_weights(spec: TensorSpec) -> TensorSpec:
    is_weight = spec.value is not None and spec.value.size > MAX_RANK
    return TensorSpec.of(spec.shape, spec.dtype) if is_weight else spec


def _call_rule(entry: Entry[CostRule], node: Node) -> DimLike:
    try:
        macs = entry.value.function(as_rules_see(node))
    except NotKnownError:
        raise
    except Exception as error:
        error.add_note(f"in the cost of {node.type}, for the node {node.name!r}")
        raise
    if isinstance(macs, Dim):
        return macs
    if isinstance(macs, bool) or not hasattr(macs, "__index__") or macs < 0:
        raise KernelError(
            f"the cost at {entry.origin} must give an int or a Dim that is not negative, got {macs!r:.100}"
        )
    return int(macs)
