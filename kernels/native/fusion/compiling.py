"""The pass: walks a plan's nodes through the rules, and puts tapes in place of those that were fused."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from opreg.graph import Node, Tensor, core_ops
from opreg.kernels.native import settings
from opreg.kernels.native.fusion import convolutions, elementwise, movement, products, quantised, reductions  # noqa: F401
from opreg.kernels.native.fusion.programs import TYPES, Program
from opreg.kernels.native.fusion.rules import RULES
from opreg.kernels.native.fusion.schedule import FLOAT, Gathered, Place, Schedule, Unfusable, dims_of
from opreg.kernels.native.fusion.stages import Stage, Value
from opreg.kernels.native.fusion.tape import Tape
from opreg.kernels.native.fusion.views import Buffer, View, is_zero
from opreg.passes.fuse import add_fused_node
from opreg.passes.plan_graph import PlanGraph, is_literal
from opreg.registry.kernels import PREFERENCE
from opreg.schema.dtypes import dtype_name
from opreg.shapes import Shape, TensorSpec
from opreg.shapes.dim import of_atom

_MOST_AXES = 6


def fuse_natively(graph: PlanGraph) -> None:
    preference = PREFERENCE.get()
    if settings.get_instruction_set() and (preference is None or preference.label != "reference"):
        _Compiler(graph).run()


class _Compiler:
    def __init__(self, graph: PlanGraph) -> None:
        self.graph, self.schedule = graph, Schedule(graph)
        self._fused: set[Node] = set()
        self._exports: dict[Tensor, Buffer] = {}
        self._sized = set(graph.fed)  # The symbols that some array will have given a value by now.

    def run(self) -> None:
        graph, schedule = self.graph, self.schedule
        results = set(graph.outputs)
        for node in graph.nodes:
            if is_literal(node) or node.type == core_ops.PLACEHOLDER:
                continue
            try:
                self._fuse(node)
            except Unfusable as reason:
                graph.notes[node] = str(reason)
                self._run_by_kernel(node)
                continue
            for tensor in node.flat_outputs:
                if tensor in results and tensor.use_count == 1:  # Its stage has nothing more to wait for.
                    self._provide(tensor)
        for tensor in [*graph.outputs, *schedule.unchecked.values()]:
            self._provide(tensor)
        schedule.close_all()
        self._rebuild()

    def _fuse(self, node: Node) -> None:
        if node.type not in RULES:
            raise Unfusable("")
        if not self.graph.is_removable(node) or node in self.graph.effects or self.graph.kernel(node) is None:
            raise Unfusable("its kernel is not replaceable, or others wait for it")
        for tensor in node.flat_inputs + node.flat_outputs:
            dims = tensor.spec.shape.dims
            if dims is None or not tensor.spec.shape.symbols <= self._sized:
                raise Unfusable("only a run will tell its shapes")
            if dtype_name(tensor.dtype) not in TYPES:
                raise Unfusable(f"it is {dtype_name(tensor.dtype)}, not float32")
            if len(dims) > _MOST_AXES:
                raise Unfusable(f"it has more than {_MOST_AXES} axes")
        if any(is_zero(dim) for tensor in node.flat_outputs for dim in dims_of(tensor)) or node.data_errors:
            raise Unfusable("it is empty" if not node.data_errors else "it is sure to fail")
        if not all(requirement.condition.symbols <= self.graph.fed for requirement in node.requirements):
            raise Unfusable("only a run can check its shapes")
        if not all(
            self.graph.is_known(x.spec) for position in node.values_read for x in _listed(node.inputs[position])
        ):
            raise Unfusable("only a run will tell its sizes or axes")
        self.schedule.current = node
        found = RULES[node.type](self.schedule, node)
        places = [found] if isinstance(found, Value | View | Gathered) else found
        self.schedule.places.update(zip(node.flat_outputs, places, strict=True))
        self._fused.add(node)

    def _run_by_kernel(self, node: Node) -> None:
        if node.has_effects or node.control_inputs:
            for tensor in list(self.schedule.unchecked.values()):
                self._provide(tensor)
            self.schedule.close_all()
        for tensor in node.flat_inputs:
            self._provide(tensor)
        self.schedule.unchecked.pop(node, None)
        if self._can_run_early(node):
            self.schedule.hoist(node)
        else:
            self.schedule.add_foreign(node)
        for tensor in node.flat_outputs:
            self._sized.update(
                filter(None, (dim.as_symbol for dim in tensor.spec.shape.dims or () if not isinstance(dim, int)))
            )

    def _can_run_early(self, node: Node) -> bool:
        """Indices, masks and scalars may. Computing all else early could take far more memory."""
        if not self.graph.is_removable(node) or any(tensor in self._exports for tensor in node.flat_inputs):
            return False
        is_float = [tensor.dtype is None or tensor.dtype.kind not in "iub" for tensor in node.flat_outputs]
        is_view = node in self._fused and isinstance(self.schedule.places[node.flat_outputs[0]], View)
        return is_view or not any(is_float) or all(tensor.ndim == 0 for tensor in node.flat_outputs)

    def _provide(self, tensor: Tensor) -> None:
        """Has the tensor be there as an array, for a kernel or as a result."""
        node, schedule = tensor.op, self.schedule
        if node not in self._fused or tensor in self._exports or schedule.has_run(node):
            return
        place = schedule.places[tensor]
        if self._is_better_by_kernel(tensor, place):
            self._run_by_kernel(node)
            if isinstance(place, Gathered):  # Later stages read the rows that have been picked.
                del schedule.places[tensor]
            return
        view = schedule.view(tensor)
        if not _can_export(view):
            view = schedule.copy(tensor)
        # Stages address a buffer by offsets alone, so it may take the shape that it is known by outside.
        view.buffer.exported, view.buffer.dims = tensor, dims_of(tensor)
        self._exports[tensor] = view.buffer
        schedule.ready_at(view.buffer)

    def _is_better_by_kernel(self, tensor: Tensor, place: Place) -> bool:
        """Views cost NumPy nothing either, and a gather on its own has a kernel that is made for that."""
        if isinstance(place, Gathered):
            return not place.table.buffer.is_written_here
        if not isinstance(place, View) or _can_export(place):
            return False
        return not place.buffer.is_written_here or tensor.dtype != FLOAT

    def _rebuild(self) -> None:
        """Works back from what is needed, and then makes the nodes in order."""
        needed = set(self._exports.values())
        read_later = set(needed)
        steps: list[Tape | Node] = []
        hoisted = self.schedule.hoisted
        timeline: list[Stage | Node] = [*hoisted.get(-1, ())]
        for position, item in enumerate(self.schedule.timeline):
            timeline += [item, *hoisted.get(position, ())]
        for is_stages, items in itertools.groupby(reversed(timeline), lambda item: type(item) is Stage):
            if not is_stages:
                steps += [item for item in items if isinstance(item, Node)]
            elif programs := _live_programs([item for item in items if isinstance(item, Stage)], needed):
                steps.append(tape := Tape(programs[::-1], read_later))
                read_later.update(tape.inputs)
        # A stride whose formula grew past the limit became a new symbol, which nothing gives a value.
        if not all(self._sized.issuperset(step.symbols) for step in steps if isinstance(step, Tape)):
            self.graph.notes.update(dict.fromkeys(self._fused, "the formulas of the plan's sizes are too long"))
            return
        tensors: dict[Buffer, Tensor] = {}
        order: list[Node] = []
        for step in reversed(steps):
            order += [step] if isinstance(step, Node) else self._nodes_for(step, tensors)
        self.graph.reschedule(order, {tensor: tensors[buffer] for tensor, buffer in self._exports.items()})

    def _nodes_for(self, tape: Tape, tensors: dict[Buffer, Tensor]) -> list[Node]:
        inputs = [tensors[buffer] if buffer.tensor is None else buffer.tensor for buffer in tape.inputs]
        specs = [TensorSpec.of(Shape.of(buffer.dims), buffer.dtype) for buffer in tape.outputs]
        nodes = add_fused_node(
            self.graph, tape, list(map(of_atom, tape.symbols)), inputs, specs, settings.get_instruction_set()
        )
        for buffer, tensor in zip(tape.outputs, nodes[-1].flat_outputs, strict=True):
            tensors[buffer] = tensor
            tensor.given_name = None if buffer.exported is None else buffer.exported.name
        return nodes


def _can_export(view: View) -> bool:
    return view.buffer.is_written_here and view.is_whole and view.buffer.exported is None


def _listed(arg: Tensor | list[Tensor]) -> Iterable[Tensor]:
    return arg if isinstance(arg, list) else [arg]


def _live_programs(stages: Iterable[Stage], needed: set[Buffer]) -> list[Program]:
    """The programs of `stages`, which come last first. It adds what they read to `needed`."""
    programs = []
    for leader in stages:
        is_followed = False
        for stage in filter(None, (leader, leader.prelude)):
            program = Program(stage, needed, is_followed)
            if is_followed := bool(program.ops):
                programs.append(program)
                needed.update(program.reads())
    return programs
