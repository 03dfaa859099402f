"""`explain` and `profile`: what a run will do, and what it cost."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from opreg.errors import DTypeError, InvalidArgumentError
from opreg.graph import core_ops
from opreg.graph.composite import leaves_of
from opreg.graph.conversion import graph_for, lift
from opreg.graph.copying import ancestors
from opreg.graph.graph import Graph
from opreg.graph.node import Node, Tensor
from opreg.graph.scopes import eagerly
from opreg.passes.fuse import FusedPart, FusedStep
from opreg.registry.binding import bind, convert_inputs
from opreg.registry.kernels import choose_kernel, find_kernel, list_kernels
from opreg.registry.ops import get_op
from opreg.runtime.calls import decomposition_as_kernel
from opreg.runtime.dispatch import EAGER
from opreg.runtime.feeds import Shapes
from opreg.runtime.function import Function
from opreg.runtime.planner import Planner
from opreg.runtime.session import convert_feeds, find_planner, flatten_fetches
from opreg.runtime.steps import Step
from opreg.schema.arrays import Array


def _graph_plan(
    graph: Graph, fetches: Any = None, feeds: Mapping[Any, Any] | None = None
) -> tuple[Planner, list[Array]]:
    if fetches is None:
        read = {tensor.op for node in graph.nodes for tensor in node.flat_inputs}
        fetches = graph.outputs or [t for node in graph.nodes if node not in read for t in node.flat_outputs]
    leaves = flatten_fetches(graph, fetches)[0]
    arrays = convert_feeds(graph, feeds or {})
    needed = ancestors(x.op if isinstance(x, Tensor) else x for x in leaves if isinstance(x, Tensor | Node))
    fed = tuple(arrays) or tuple(node.flat_outputs[0] for node in needed if node.type == core_ops.PLACEHOLDER)
    return find_planner(graph, leaves, fed, rewrite=True), list(arrays.values())


def _plan_of(target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Planner, list[Array]]:
    if isinstance(target, Graph):
        return _graph_plan(target, *args, **kwargs)
    if callable(target):
        found, arrays = (target if isinstance(target, Function) else Function(target))._trace_for(args, kwargs)
        return found.planner(), arrays
    if (graph := graph_for(leaves_of(target))) is None:
        raise DTypeError(f"expected a graph, a function, tensors or the name of an op, got {target!r:.100}")
    return _graph_plan(graph, target, *args, **kwargs)


def _explain_op(op: str, args: tuple[Any, ...], given: dict[str, Any]) -> str:
    op_def = get_op(op)
    inputs = [*args, *(given.pop(arg.name, None) for arg in op_def.inputs[len(args) :])]
    chosen, decomposed = None, decomposition_as_kernel(op_def, {}, EAGER)
    if given or any(x is not None for x in inputs):
        attrs = bind(op_def, convert_inputs(op_def, inputs, given, partial(lift, None)), given).attrs
        chosen = find_kernel(op_def, attrs) or decomposed or choose_kernel(op_def, attrs)
    kernels = filter(None, [*list_kernels(op), decomposed])
    return "\n".join([str(op_def), *(f"{'->' if k is chosen else '  '} {k}" for k in kernels)])


def explain(target: Any, /, *args: Any, **kwargs: Any) -> str:
    """The steps of a plan, each with its kernel; or for one op, its kernels and the one that wins.

    Call it as `explain(graph, fetches, feeds)`, `explain(function, *args)` or `explain("GatherV2", **inputs)`.
    """
    if isinstance(target, str):
        return eagerly(_explain_op)(target, args, kwargs)
    planner, arrays = eagerly(_plan_of)(target, args, kwargs)
    has_feeds = len(arrays) == len(planner.request.fed)
    plan = eagerly(lambda: planner.plan_for(_shapes(arrays))[0] if has_feeds else planner.general_plan)()
    lines = [f"feed {tensor.name}: {tensor.spec}" for tensor in plan.graph.parameters]
    lines += [f"require {requirement}  # {requirement.node}" for requirement, _ in plan.requirements]
    lines += [f"from shapes {tensor.name} = {tensor.spec.value.tolist()}" for tensor in plan.derived]  # type: ignore[union-attr]
    for position, step in enumerate(plan.program.steps):
        lines += _explain_step(step, position in plan.program.in_place, plan.graph.notes.get(step.node))
    return "\n".join([*lines, f"return {', '.join(map(_operand, plan.graph.outputs))}"])


def _explain_step(step: Step, is_in_place: bool, not_fused: str | None) -> list[str]:
    node = step.node
    results = ", ".join(f"{tensor.name}: {tensor.spec}" for tensor in node.flat_outputs) or node.name
    if isinstance(step.function, FusedStep):
        call = f"{results} = Fused({', '.join(map(_operand, node.inputs[1]))})  # {_label(step)}"
        return [call, *(f"    {_ops_in(part)}  # one pass over {part.description}" for part in step.function.parts())]
    notes = [str(step.kernel or "kernel chosen by the run")]
    if step.is_checked:
        notes.append("checks shapes")
    if is_in_place:
        notes.append("in place")
    if not_fused:
        notes.append(f"not fused: {not_fused}")
    return [f"{results} = {node.type}({', '.join(map(_operand, node.flat_inputs))})  # {', '.join(notes)}"]


def _label(step: Step) -> str:
    return (step.kernel.label or "user") if step.kernel else "late"


def _ops_in(part: FusedPart) -> str:
    return "+".join(node.type for node in part.nodes) or "Copy"


def _shapes(arrays: Sequence[Array]) -> Shapes:
    return tuple(array.shape for array in arrays)


def _operand(tensor: Tensor) -> str:
    value = tensor.spec.value
    return str(value.tolist()) if tensor.spec.is_constant and value is not None and value.size <= 4 else tensor.name


class NodeCost(NamedTuple):
    """`bytes` is the size of the node's results."""

    node: str
    op: str
    kernel: str
    seconds: float
    bytes: int


class Profile(list[NodeCost]):
    """One row per step, or per pass of a fused step, in the order they ran. It prints as tables, slowest first."""

    def by_op(self) -> dict[str, float]:
        """The seconds of each op, or of each chain of ops that ran as one pass, the most first."""
        seconds: dict[str, float] = {}
        for row in self:
            seconds[row.op] = seconds.get(row.op, 0) + row.seconds
        return dict(sorted(seconds.items(), key=lambda item: -item[1]))

    def __str__(self) -> str:
        width = max((len(row.node) for row in self), default=0) + 4
        lines = [f"{'node':<{width}}{'kernel':<12}{'us':>12}{'bytes':>15}  op"]
        for row in sorted(self, key=lambda row: -row.seconds):
            lines.append(f"{row.node:<{width}}{row.kernel:<12}{row.seconds * 1e6:>12,.1f}{row.bytes:>15,}  {row.op}")
        counts, total = Counter(row.op for row in self), sum(row.seconds for row in self)
        lines += ["", f"{'us':>12}{'share':>8}{'runs':>8}  op"]
        for op, seconds in self.by_op().items():
            lines.append(f"{seconds * 1e6:>12,.1f}{seconds / (total or 1):>8.0%}{counts[op]:>8}  {op}")
        return "\n".join(lines)


def profile(target: Any, /, *args: Any, **kwargs: Any) -> Profile:
    """Runs once, as `profile(graph, fetches, feeds)` or `profile(function, *args)`, timing each node."""
    costs = Profile()

    def timed(step: Step) -> Callable[..., Any]:
        def call(*inputs: Any, **options: Any) -> Any:
            start = time.perf_counter()
            result = step.function(*inputs, **options)
            seconds = time.perf_counter() - start
            costs.append(NodeCost(step.node.name, step.node.type, _label(step), seconds, _size([result])))
            return result

        return partial(_time_parts, step, step.function, costs) if isinstance(step.function, FusedStep) else call

    planner, arrays = eagerly(_plan_of)(target, args, kwargs)
    if len(arrays) != len(fed := planner.request.fed):
        raise InvalidArgumentError(f"a profile needs data for {', '.join(tensor.name for tensor in fed)}")
    plan, sizes = eagerly(planner.plan_for)(_shapes(arrays))
    eagerly(plan.program.wrapped(timed))(*plan.derive(sizes), *arrays)
    return costs


def _time_parts(step: Step, fused: FusedStep, costs: Profile, sizes: Array, arrays: list[Array]) -> list[Array]:
    results, times = fused.timed(sizes, arrays)
    for part, (seconds, size) in zip(fused.parts(), times, strict=True):
        costs.append(NodeCost((part.nodes or [step.node])[-1].name, _ops_in(part), _label(step), seconds, size))
    return results


def _size(results: Sequence[Any]) -> int:
    return sum(getattr(leaf, "nbytes", 0) for leaf in leaves_of(results))
