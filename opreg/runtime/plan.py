"""`Plan`: what one set of fetches and feeds needs, pruned, rewritten and compiled."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from opreg.errors import InvalidArgumentError, NotFoundError, ShapeError
from opreg.graph import core_ops
from opreg.graph.copying import ancestors
from opreg.graph.node import Node, Tensor
from opreg.limits import MAX_CACHE_ENTRIES
from opreg.registry.kernels import list_kernels
from opreg.runtime.codegen import Program
from opreg.runtime.feeds import ShapeMatcher
from opreg.runtime.rewriting import Rewriter
from opreg.runtime.steps import make_steps
from opreg.schema.arrays import Array
from opreg.schema.dtypes import dtype_name
from opreg.shapes.algebra import evaluate
from opreg.shapes.atoms import Symbol
from opreg.shapes.conditions import Condition
from opreg.shapes.dim import symbols_of, wildcard
from opreg.shapes.requirements import Requirement, Solver, describe_clash
from opreg.shapes.spec import TensorSpec
from opreg.shapes.symbols import SymbolTable

Shapes = tuple[tuple[int, ...], ...]


class Plan:
    """All that follows from the shapes of the feeds is done once per distinct shapes, in `bind`.

    `specs` overrides what the `fed` placeholders declare. `targets` are nodes to run for their effects.
    """

    def __init__(
        self,
        fetches: Sequence[Tensor],
        targets: Sequence[Node],
        fed: Sequence[Tensor],
        specs: Sequence[TensorSpec] | None = None,
        *,
        rewrite: bool = True,
        owns_results: bool = True,
        is_single: bool = False,
    ) -> None:
        fed_nodes = {tensor.op for tensor in fed}
        nodes = [n for n in ancestors([*(t.op for t in fetches), *targets], fed_nodes) if n not in fed_nodes]
        _check_runnable(nodes)
        rewriter = self._start(fed, specs or [tensor.spec for tensor in fed], rewrite)
        copier = rewriter.copier
        parameters = [copier.tensors[tensor] for tensor in fed]
        for tensor in fed if specs is None else ():
            rewriter.check_declared(tensor.op)
        for node in nodes:
            rewriter.add(node)
        results = [copier.tensors[tensor] for tensor in fetches]
        steps = make_steps(rewriter, rewriter.schedule([*(t.op for t in results), *(copier.nodes[n] for n in targets)]))
        self._nodes = {node.name: node for node in rewriter.graph._nodes[::-1] if node.requirements}
        self.requirements = self._solve(rewriter)

        used = dict.fromkeys([*(tensor for step in steps for tensor in step.node.flat_inputs), *results])
        folded = [tensor for tensor in used if tensor.op in rewriter.folded]
        constants = {tensor: _read_only(tensor.spec.value) for tensor in folded if tensor.spec.is_constant}
        self.derived = [tensor for tensor in folded if tensor not in constants]
        self.inputs, self.results = parameters, results
        self.program = Program(steps, self.derived + parameters, constants, results, owns_results, is_single)
        self._bound: dict[Shapes, Callable[..., Any]] = {}

    def _start(self, fed: Sequence[Tensor], specs: Sequence[TensorSpec], rewrite: bool) -> Rewriter:
        names, symbols = [tensor.name for tensor in fed], SymbolTable()
        shapes = [symbols.declare_input(spec.shape, name) for name, spec in zip(names, specs, strict=True)]
        self._declared = self._matcher = ShapeMatcher(names, shapes)
        solved = self._declared.solved.keys()
        if not all(shape.symbols <= solved for shape in shapes):
            # Nothing may be proven from an expression whose symbols no run can check.
            vague = [shape.map(lambda dim: dim if symbols_of(dim) <= solved else wildcard()) for shape in shapes]
            shapes = [symbols.declare_input(shape, name) for name, shape in zip(names, vague, strict=True)]
            self._matcher = ShapeMatcher(names, shapes)
        rewriter = Rewriter(self._matcher.solved, rewrite)
        for tensor, shape, spec in zip(fed, shapes, specs, strict=True):
            shape = rewriter.graph.symbols.declare_input(shape, tensor.name)
            rewriter.copier.copy_input(tensor.op, TensorSpec.of(shape, spec.dtype))
        return rewriter

    def _solve(self, rewriter: Rewriter) -> list[Requirement]:
        """The distinct requirements that the feeds' shapes decide."""
        distinct: dict[Condition, Requirement] = {}
        for requirement in rewriter.requirements:
            distinct.setdefault(requirement.condition, requirement)
        solver = Solver()
        for condition, requirement in distinct.items():
            if (clash := solver.add(condition, requirement)) is not None:
                raise self._locate(requirement, ShapeError(describe_clash(requirement, clash)))
        return [requirement for condition, requirement in distinct.items() if condition.symbols <= rewriter.fed]

    def _locate(self, requirement: Requirement, error: Exception) -> Exception:
        node = self._nodes.get(requirement.node or "")
        return node.locate(error) if node else error

    def derive(self, shapes: Shapes) -> list[Array]:
        """Checks the feeds' shapes, and computes the values that follow from them."""
        if self._declared is not self._matcher:
            self._declared.match(shapes)
        sizes = self._matcher.match(shapes)
        for requirement in self.requirements:
            if not requirement.condition.holds(sizes):
                facts = ", ".join(sorted(f"{s.name or s.label} = {sizes[s]}" for s in requirement.condition.symbols))
                because = f" ({requirement.reason})" if requirement.reason else ""
                raise self._locate(requirement, requirement.error(f"needs {requirement}{because}, but {facts}"))
        return [_evaluate(tensor, sizes) for tensor in self.derived]

    def bind(self, shapes: Shapes) -> Callable[..., Any]:
        """The function that runs the plan on feeds of exactly these shapes and the declared dtypes."""
        if (run := self._bound.get(shapes)) is None:
            derived = self.derive(shapes)
            if len(self._bound) >= MAX_CACHE_ENTRIES:
                self._bound.clear()
            run = self._bound[shapes] = partial(self.program.run, *derived) if derived else self.program.run
        return run

    def run(self, arrays: Sequence[Array]) -> Any:
        return self.bind(tuple([array.shape for array in arrays]))(*arrays)


def _read_only(array: Any) -> Array:
    view: Array = array.view()
    view.flags.writeable = False
    return view


def _evaluate(tensor: Tensor, sizes: dict[Symbol, int]) -> Array:
    value: Any = tensor.spec.value
    try:
        return _read_only(np.array([evaluate(item, sizes) for item in value.flat], tensor.dtype).reshape(value.shape))
    except (OverflowError, ZeroDivisionError) as error:
        message = f"cannot compute {value.tolist()} as {dtype_name(tensor.dtype)}: {error}"
        raise tensor.op.locate(InvalidArgumentError(message)) from None


def _is_unsupported(node: Node) -> bool:
    return node.op_def.is_opaque and node.error is None and not list_kernels(node.type)


def _check_runnable(nodes: Sequence[Node]) -> None:
    opaque = [node for node in nodes if node.op_def.is_opaque]
    if any(map(_is_unsupported, opaque)):
        unknown = {n.type for node in nodes for n in node.graph.with_inner_nodes(node) if _is_unsupported(n)}
        raise NotFoundError(f"this run needs ops that are not supported: {', '.join(sorted(unknown))}")
    if unfed := [repr(node.flat_outputs[0].name) for node in nodes if node.type == core_ops.PLACEHOLDER]:
        raise InvalidArgumentError(f"this run needs a feed for {', '.join(unfed)}")
    for node in opaque:
        if node.error is not None:
            raise node.error.with_traceback(None)
