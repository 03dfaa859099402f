"""Infers a body for one node that runs it, and tells that node what the body demands."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

import attrs

from opreg.errors import InvalidArgumentError, OpError, ShapeError
from opreg.graph.copying import given_attrs, needed_nodes, reinfer
from opreg.graph.graph import Graph
from opreg.graph.node import Node
from opreg.registry.binding import bind, map_args
from opreg.registry.inference import infer
from opreg.shapes.atoms import Symbol
from opreg.shapes.conditions import Condition, Truth, any_of, negate
from opreg.shapes.context import InferenceContext
from opreg.shapes.dim import DimLike, symbols_of, wildcard
from opreg.shapes.requirements import Requirement, Solver, describe_clash
from opreg.shapes.spec import TensorSpec

ALWAYS_FAILS = "fails whenever it runs"


@attrs.frozen
class Failure:
    """Why a body fails whenever it runs. `node` is in the inferred copy."""

    node: Node
    message: str

    @property
    def warning(self) -> str:
        """The entry in the `warnings` of a node that need not run the body."""
        return f"{_where(self.node)} {ALWAYS_FAILS}: {self.message}"


@attrs.frozen(eq=False)
class InferredBody:
    """`graph` is a copy of `body`, node for node, inferred for what one node passes it: in a loop, for any round.

    The body runs just when `condition` holds, which is None where data decides. `outside` are the symbols that it is
    given, and `nodes` those of the copy that a run needs. A loop runs it `rounds` times, which is None if that is
    not known.
    """

    body: Graph
    graph: Graph
    condition: Truth | None
    outside: frozenset[Symbol]
    nodes: Sequence[Node]
    failure: Failure | None
    rounds: DimLike | None = None

    @property
    def results(self) -> list[TensorSpec]:
        return [tensor.spec for tensor in self.graph.outputs]

    def requirements(self) -> Iterator[Requirement]:
        """Those on the symbols that the body is given, each with a reason that names its node."""
        for node in self.nodes:
            for requirement in node.requirements:
                if requirement.condition.symbols <= self.outside:
                    reason = f"{_where(node)}: {requirement.reason}"
                    yield requirement if requirement.is_assumption else requirement._replace(reason=reason)

    def visible_results(self) -> list[TensorSpec]:
        """With a `?` for each size that arises inside."""

        def hide(dim: DimLike) -> DimLike:
            return dim if symbols_of(dim) <= self.outside else wildcard()

        def visible(spec: TensorSpec) -> TensorSpec:
            value = spec.value if spec.value_symbols <= self.outside else None
            return TensorSpec.of(spec.shape.map(hide), spec.dtype, value, spec.content and spec.content.map(hide))

        return list(map(visible, self.results))


class _Recorder(InferenceContext):
    bodies: list[InferredBody]


def inferred_bodies(node: Node) -> list[InferredBody]:
    """The node's bodies as its shape function sees them, without those whose condition never holds.

    They are inferred on request, from the node's inputs as they are now, so that no graph holds its bodies twice.
    """
    if not node.bodies:
        return []
    specs = map_args(lambda tensor: tensor.spec, node.inputs)
    binding = bind(node.op_def, specs, given_attrs(node))
    c = _Recorder(node.op_def, specs, binding.attrs, node.graph.symbols.inner(), node.name)
    c.captured = {body: [tensor.spec for tensor in node.captures_of(body)] for body in node.bodies}
    c.bodies = []
    with suppress(OpError):  # The body at fault is what the caller is after.
        infer(c, binding)
    return c.bodies


def _where(node: Node) -> str:
    return f"in the body, {node.type} {node.name!r}"


def check_input_count(body: Graph, count: int) -> None:
    if count != len(body.inputs):
        raise InvalidArgumentError(f"the body takes {len(body.inputs)} inputs, got {count}")


def infer_copy(
    c: InferenceContext, body: Graph, inputs: Sequence[TensorSpec], condition: Truth | None, *, given: bool = False
) -> InferredBody:
    """Infers the body, and tells `c` nothing yet. If the condition is `given`, the body's nodes may rely on it."""
    check_input_count(body, len(inputs))
    specs = [*inputs, *c.captured.get(body, [tensor.spec for tensor in body.captured])]
    outside = frozenset[Symbol]().union(*map(symbols_in, specs))
    specs = [spec.with_shape(c.symbols.declare_wildcards(spec.shape)) for spec in specs]
    if given and isinstance(condition, Condition):
        for spec in specs:
            spec.facts = spec.facts.given([condition])
    copy = reinfer(body, dict(zip([*body.inputs, *body.captured], specs, strict=True)), c.symbols.inner())
    twins = copy.nodes
    copy.captured = [twins[tensor.op.index].flat_outputs[0] for tensor in body.captured]
    nodes = needed_nodes(copy)
    failure = _first_error(c, nodes)
    if failure is None and condition is not True and c.is_check:
        failure = _first_clash(nodes, condition)
    return InferredBody(body, copy, condition, outside, nodes, failure)


def symbols_in(spec: TensorSpec) -> frozenset[Symbol]:
    return spec.shape.symbols | spec.value_symbols | (spec.content.symbols if spec.content else frozenset())


def _first_error(c: InferenceContext, nodes: Sequence[Node]) -> Failure | None:
    for node in nodes:
        if node.error is not None:
            return Failure(node, node.error.message)
        if node.data_errors and c.is_check:  # A plan leaves these to the kernel, which knows their type.
            return Failure(node, node.data_errors[0])
    return None


def _first_clash(nodes: Sequence[Node], condition: Truth | None) -> Failure | None:
    solver = Solver()
    if isinstance(condition, Condition):
        solver.add(condition, Requirement(condition, reason="the body runs only then"))
    seen: set[Condition] = set()
    for node in nodes:
        for requirement in node.requirements:
            if not requirement.is_assumption and requirement.condition not in seen:
                seen.add(requirement.condition)
                if (clash := solver.add(requirement.condition, requirement)) is not None:
                    return Failure(node, f"it {describe_clash(requirement, clash)}")
    return None


def record(c: InferenceContext, inferred: InferredBody) -> None:
    """Makes this the copy that `inferred_bodies` gives, and passes its warnings on."""
    if isinstance(c, _Recorder):
        c.bodies.append(inferred)
    needed = set(inferred.nodes)
    for node in inferred.graph.nodes:
        c.warnings += [f"{_where(node)}: {warning}" for warning in node.warnings]
        if node.error is not None and node not in needed:
            c.warn(f"{_where(node)}, which nothing uses, cannot run: {node.error.message}")


def demand(c: InferenceContext, requirement: Requirement, runs: Truth) -> None:
    """Makes a body's requirement the node's own, for the sizes at which the body is sure to run."""
    condition = any_of(negate(runs), requirement.condition)
    if requirement.is_assumption:
        c.assume(requirement.condition if runs is False else condition, requirement.reason)
    else:
        c.require(condition, requirement.reason, requirement.error)


def rule_out(c: InferenceContext, failure: Failure, runs: Truth) -> None:
    c.require(negate(runs), f"{_where(failure.node)}: {failure.message}", ShapeError)
    c.warn(failure.warning)


def infer_body(body: Graph, c: InferenceContext, inputs: Sequence[TensorSpec], runs: Truth) -> list[TensorSpec]:
    """What `InferenceContext.infer_body` does."""
    if c.is_run:  # Each call of the body checks itself.
        check_input_count(body, len(inputs))
        return [TensorSpec() for _ in body.outputs]
    inferred = infer_copy(c, body, inputs, True if runs is True else None)
    record(c, inferred)
    if inferred.failure is not None:
        rule_out(c, inferred.failure, runs)
    for requirement in inferred.requirements():
        demand(c, requirement, runs)
    return inferred.visible_results()
