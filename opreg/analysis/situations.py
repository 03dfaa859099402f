"""The ways through a model: its own graph, and each branch and loop body under the condition that it runs."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

import attrs

from opreg.analysis.bodies import Bodies, body_name
from opreg.analysis.examples import Sizes, find_sizes, input_shapes, input_symbols
from opreg.analysis.findings import Analysis, Finding
from opreg.analysis.provenance import Tracer
from opreg.graph.body_inference import InferredBody
from opreg.graph.composite import leaves_of
from opreg.graph.graph import Graph
from opreg.graph.interface import named_inputs
from opreg.graph.node import Node, Tensor
from opreg.printable import with_broadcasts_named
from opreg.shapes.atoms import INPUT, Symbol
from opreg.shapes.conditions import Condition, Truth, all_of, equal
from opreg.shapes.dim import Dim, of_atom
from opreg.shapes.requirements import Requirement

_CACHE_NAME = re.compile("past|cache", re.IGNORECASE)


@attrs.frozen(slots=False)
class Model:
    """A checked graph, with the values that its `flags` are taken to have: fed ones, or if it `needs_data`, computed.

    `failures` are the nodes that cannot run with those values, and why.
    """

    analysis: Analysis
    flags: Mapping[str, bool] = attrs.field(factory=dict)
    failures: Mapping[Node, str] = attrs.field(factory=dict)
    needs_data: bool = False
    bodies: Bodies = attrs.field(factory=Bodies)

    @property
    def graph(self) -> Graph:
        return self.analysis.graph

    @cached_property
    def tracer(self) -> Tracer:
        return Tracer(self.bodies)

    @cached_property
    def inputs(self) -> list[Tensor]:
        stored = set(self.analysis.initializers)
        return [x for name, x in named_inputs(self.graph).items() if isinstance(x, Tensor) and name not in stored]

    @cached_property
    def symbols(self) -> list[Symbol]:
        return input_symbols(self.graph)

    @cached_property
    def caches(self) -> frozenset[Symbol]:
        """The sizes for which 0 is ordinary: those that are named for a cache, or that outputs only add to."""
        dims = {dim for x in leaves_of(self.graph.outputs) for dim in x.shape.dims or () if isinstance(dim, Dim)}
        elsewhere = {s for x in self.inputs if not _CACHE_NAME.search(x.name) for s in x.shape.symbols}

        def is_cache(symbol: Symbol) -> bool:
            if symbol not in elsewhere or _CACHE_NAME.search(symbol.name or ""):
                return True
            uses = [dim for dim in dims if symbol in dim.symbols]
            return bool(uses) and all(_is_added_to(dim, symbol) for dim in uses)

        return frozenset(filter(is_cache, self.symbols))

    def restated(self, condition: Condition) -> Truth:
        """In the inputs' own symbols, where the solver has put namesakes with tighter bounds."""
        own = {(symbol.name, symbol.label): of_atom(symbol) for symbol in self.symbols}
        return condition.substitute({s: own.get((s.name, s.label), of_atom(s)) for s in condition.symbols})

    def share_an_input(self, symbols: Collection[Symbol]) -> bool:
        return any(tensor.shape.symbols.issuperset(symbols) for tensor in self.inputs)

    def example(self, sizes: Sizes | None) -> dict[str, list[int]] | None:
        if sizes is None:
            return None
        stored = set(self.analysis.initializers)
        return {name: shape for name, shape in input_shapes(self.graph, sizes).items() if name not in stored}


def _is_added_to(dim: Dim, symbol: Symbol) -> bool:
    rest = dim - of_atom(symbol)
    return isinstance(rest, Dim) and symbol not in rest.symbols


def is_on_inputs(condition: Condition) -> bool:
    return all(symbol.role == INPUT for symbol in condition.symbols)


@attrs.frozen
class Fault:
    """A reason for the gate to fail, with the sizes behind its example, and the symbols that it is about."""

    finding: Finding
    sizes: Sizes | None = None
    symbols: frozenset[Symbol] = frozenset()


@attrs.frozen(slots=False)
class Situation:
    """The `nodes` of one graph or body, which run at the sizes that meet `when`; and if `needs_data`, for some data.

    `needs` has their conditions on the inputs' sizes, each with the first node that states it, and `outer` those of
    the graphs around them. `given` is what the user and inference assume.
    """

    model: Model
    nodes: Sequence[Node]
    needs: Mapping[Condition, Node]
    given: Sequence[Truth]
    outer: Sequence[Condition] = ()
    when: Truth = True
    needs_data: bool = False
    name: str = ""

    @classmethod
    def of(cls, model: Model) -> Situation:
        graph, analysis = model.graph, model.analysis
        given = [truth for truth in analysis.given if isinstance(truth, bool) or is_on_inputs(truth)]
        # An input of `n - 1` rows needs an `n` that leaves it some.
        given += [dim >= 0 for tensor in model.inputs for dim in tensor.shape.dims or () if isinstance(dim, Dim)]
        given = list(dict.fromkeys([*given, *_assumed(graph.nodes)]))
        return cls(model, graph.nodes, _by_condition(graph, analysis.requirements), given, needs_data=model.needs_data)

    def inside(self, node: Node, body: InferredBody) -> Situation:
        is_by_sizes = body.condition is True or (isinstance(body.condition, Condition) and is_on_inputs(body.condition))
        stated = [requirement for inner in body.nodes for requirement in inner.requirements]
        return Situation(
            self.model,
            body.nodes,
            _by_condition(body.graph, stated),
            list(dict.fromkeys([*self.given, *_assumed(body.nodes)])),
            [*self.outer, *(condition for condition, owner in self.needs.items() if owner is not node)],
            all_of(self.when, body.condition) if is_by_sizes and body.condition is not None else self.when,
            self.needs_data or not is_by_sizes,
            f"the {body_name(node, body)} of {node.name!r}",
        )

    @cached_property
    def premises(self) -> list[Truth]:
        """What holds in any run that gets here, and would go well but for these nodes."""
        return [*self.given, self.when, *self.outer]

    def find(self, conditions: Iterable[Truth], preferred: Iterable[Truth] = ()) -> Sizes | None:
        """Sizes of all inputs. None is empty, but for a cache where the way here needs it so."""
        empty = [symbol for symbol in self.model.caches if all_of(self.when, of_atom(symbol) >= 1) is False]
        return find_sizes([*self.premises, *conditions], self.model.symbols, preferred=preferred, may_be_empty=empty)

    def first_broken(self, sizes: Sizes, about: Collection[Symbol] = ()) -> tuple[Node, Requirement] | None:
        """A node that fails at these sizes, perhaps in a body: if it can, the first that is `about` these symbols."""
        for condition, node in sorted(self.needs.items(), key=lambda need: not need[0].symbols.issuperset(about)):
            if not condition.holds(sizes):
                for body in self.model.bodies.of(node):
                    inner = self.inside(node, body)
                    is_taken = inner.when is True or (isinstance(inner.when, Condition) and inner.when.holds(sizes))
                    if is_taken and (found := inner.first_broken(sizes, about)) is not None:
                        return found
                return node, next(r for r in node.requirements if r.condition == condition)
        return None

    def fault(
        self, rule: str, subject: str, node: Node, claim: str, reason: str = "", sizes: Sizes | None = None
    ) -> Fault:
        """`claim` is what is wrong with the model, and `reason` what `node` has to do with it."""
        outermost, *inner = self.model.bodies.path(node)
        if inner:
            reason = ": ".join(filter(None, [f"in the body, {node.type} {node.name!r}", reason]))
        flags = " and ".join(f"{name}={str(value).lower()}" for name, value in self.model.flags.items())
        message = ": ".join(filter(None, [f"with {flags}, {claim}" if flags else claim, reason]))
        finding = Finding(
            "error",
            outermost.name,
            with_broadcasts_named(message),
            op=outermost.type,
            location=node.location or outermost.location,
            rule=rule,
            example=self.model.example(sizes),
            inner=tuple(node.name for node in inner),
            subject=with_broadcasts_named(subject),
        )
        return Fault(finding, sizes)


def as_facts(sizes: Sizes, node: Node) -> list[Truth]:
    """That the sizes which the node's requirements speak of have these values."""
    symbols = {symbol for requirement in node.requirements for symbol in requirement.condition.symbols}
    return [equal(of_atom(symbol), size) for symbol, size in sizes.items() if symbol in symbols]


def _by_condition(graph: Graph, requirements: Iterable[Requirement]) -> dict[Condition, Node]:
    needs: dict[Condition, Node] = {}
    for requirement in requirements:
        if requirement.node and not requirement.is_assumption and is_on_inputs(requirement.condition):
            needs.setdefault(requirement.condition, graph.node(requirement.node))
    return needs


def _assumed(nodes: Iterable[Node]) -> list[Condition]:
    """A node with bodies repeats their assumptions, though those matter only where the body runs."""
    stated = (requirement for node in nodes if not node.bodies for requirement in node.requirements)
    return [r.condition for r in stated if r.is_assumption and is_on_inputs(r.condition)]
