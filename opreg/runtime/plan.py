"""`Plan`: a request, for feeds of some symbolic shapes, put through the passes and compiled."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from opreg.errors import ShapeError
from opreg.graph import Node, Tensor
from opreg.passes import PlanGraph, run_passes
from opreg.passes.extract import extract
from opreg.passes.plan_graph import FROM_SIZES, is_literal
from opreg.registry.store import Cache
from opreg.runtime.codegen import Program
from opreg.runtime.feeds import ShapeMatcher, Shapes
from opreg.runtime.request import MakeRunner, Request
from opreg.runtime.steps import make_steps
from opreg.schema.arrays import Array
from opreg.shapes import DimLike, Requirement, Shape, TensorSpec, evaluate
from opreg.shapes.atoms import Symbol
from opreg.shapes.forcing import untraced
from opreg.shapes.requirements import Solver, describe_clash

Sizes = Mapping[Symbol, int]


class Plan:
    """All that follows from the shapes of the feeds is done once per distinct shapes, in `bind`.

    `named` gives the graph's names their meaning in `shapes`. With `example` shapes, a decomposition or a rule may
    branch on a size, and the plan then serves only the sizes that would branch the same way.
    """

    @untraced
    def __init__(
        self,
        request: Request,
        nodes: Sequence[Node],
        shapes: Sequence[Shape],
        named: Mapping[str, DimLike],
        example: Shapes | None,
        make_runner: MakeRunner,
    ) -> None:
        self._matcher = ShapeMatcher([tensor.name for tensor in request.fed], shapes)
        sizes = {} if example is None else self._matcher.match(example)
        graph = PlanGraph(self._matcher.solved, sizes, nodes[0].graph.prepared_constants if nodes else Cache())
        graph.symbols.named.update(named)
        declared = request.specs or [TensorSpec(None, tensor.dtype) for tensor in request.fed]
        specs = [TensorSpec.of(shape, spec.dtype, spec.value) for shape, spec in zip(shapes, declared, strict=True)]
        inputs = zip(request.fed, specs, strict=True)
        extract(graph, inputs, nodes, request.fetches, request.targets, checks_inputs=request.specs is None)
        self.graph = graph = run_passes(graph, request.passes)
        self.requirements = _solve(graph)

        steps = make_steps(graph, request.passes, make_runner)
        used = dict.fromkeys([*(tensor for step in steps for tensor in step.node.flat_inputs), *graph.outputs])
        literals = [tensor for tensor in used if is_literal(tensor.op)]
        self.derived = [tensor for tensor in literals if tensor.op.op_def is FROM_SIZES]
        constants = {t: _read_only(t.op.attrs["value"]) for t in literals if t.op.op_def is not FROM_SIZES}
        parameters = self.derived + graph.parameters
        self.program = Program(steps, parameters, constants, graph.outputs, request.owns_results, request.is_single)

    def sizes_for(self, shapes: Shapes) -> Sizes | None:
        """The value of each symbol; None if the plan is not for such shapes."""
        try:
            sizes = self._matcher.match(shapes)
        except ShapeError:
            return None
        return sizes if all(guard.holds(sizes) for guard in self.graph.specialisation.guards) else None

    def wraps_around(self, sizes: Sizes) -> bool:
        """Whether integer arithmetic on these sizes overflows, which its symbolic values do not show."""
        try:
            return any(
                not -(1 << bits - 1) <= evaluate(dim, sizes) < 1 << bits - 1
                for dim, bits in self.graph.integer_bits.items()
            )
        except ZeroDivisionError:
            return True

    def derive(self, sizes: Sizes) -> list[Array]:
        """Checks the sizes, and computes the values that follow from them."""
        for requirement, node in self.requirements:
            if not requirement.condition.holds(sizes):
                facts = ", ".join(sorted(f"{s.name or s.label} = {sizes[s]}" for s in requirement.condition.symbols))
                because = f" ({requirement.reason})" if requirement.reason else ""
                raise node.locate(requirement.error(f"needs {requirement}{because}, but {facts}"))
        return [_evaluate(tensor, sizes) for tensor in self.derived]

    def bind(self, sizes: Sizes) -> Callable[..., Any]:
        """The function that runs the plan on feeds of exactly these sizes and the declared dtypes."""
        derived = self.derive(sizes)
        return partial(self.program.run, *derived) if derived else self.program.run


def _solve(graph: PlanGraph) -> list[tuple[Requirement, Node]]:
    """The distinct requirements that the feeds' shapes decide. It raises if no sizes meet them all."""
    solver = Solver()
    for condition, (requirement, node) in graph.demands.items():
        if (clash := solver.add(condition, requirement)) is not None:
            raise node.locate(ShapeError(describe_clash(requirement, clash)))
    return [demand for condition, demand in graph.demands.items() if condition.symbols <= graph.fed]


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def _evaluate(tensor: Tensor, sizes: Sizes) -> Array:
    value = tensor.spec.value
    assert value is not None
    return _read_only(np.array([evaluate(item, sizes) for item in value.flat], tensor.dtype).reshape(value.shape))
