"""Looks for sizes that the old model takes, and that the new one refuses or answers with other shapes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import attrs

from opreg.analysis.diffs.aligning import Aligned
from opreg.analysis.diffs.changes import Change, are_alike, best_known, described
from opreg.analysis.examples import Sizes, find_sizes
from opreg.analysis.findings import Analysis
from opreg.analysis.situations import Model, Situation, is_on_inputs
from opreg.analysis.solving import is_impossible
from opreg.graph import Graph, Node
from opreg.graph.composite import leaves_of
from opreg.graph.interface import Value, named_inputs, named_outputs
from opreg.shapes import Condition, DimLike, Truth, any_of, equal, evaluate, negate
from opreg.shapes.dim import of_atom, symbols_of


def situation_of(graph: Graph, given: Sequence[Truth] = ()) -> Situation:
    stated = [requirement for requirement in graph.requirements if not requirement.is_assumption]
    return Situation.of(Model(Analysis(graph, [], graph, given=given, requirements=stated)))


def _with_bodies(situation: Situation) -> Iterator[Situation]:
    yield situation
    for node in situation.nodes:
        for body in situation.model.bodies.of(node):
            yield from _with_bodies(situation.inside(node, body))


def _needs_on_every_way(situation: Situation) -> dict[Condition, Node]:
    """Its own, and those of the bodies that data may lead into."""
    needs = dict(situation.needs)
    for inner in _with_bodies(situation):
        for condition, node in inner.needs.items() if inner.needs_data else ():
            if isinstance(guarded := any_of(negate(inner.when), condition), Condition):
                needs.setdefault(guarded, node)
    return needs


def _failure(situation: Situation) -> tuple[Node, str] | None:
    """The first node that no sizes get past, be it in a body that data leads into."""
    for inner in _with_bodies(situation):
        for node in inner.nodes if inner is situation or inner.needs_data else ():
            if node.error is not None or node.data_errors:
                return node, node.data_errors[0] if node.error is None else node.error.message
    return None


@attrs.define
class _Search:
    """`premises` is what the old model needs, and then also what the new one was found to."""

    old: Situation
    premises: list[Truth]

    def find(self, condition: Truth) -> Sizes | None:
        model = self.old.model
        nonempty = [of_atom(symbol) >= 1 for symbol in model.symbols]
        return find_sizes([*self.premises, condition], model.symbols, preferred=nonempty, may_be_empty=model.caches)

    def example(self, sizes: Sizes | None) -> Mapping[str, list[int]] | None:
        return self.old.model.example(sizes)

    def is_ours(self, truth: Truth) -> bool:
        return isinstance(truth, bool) or (is_on_inputs(truth) and truth.symbols <= set(self.old.model.symbols))


def size_changes(old: Graph, new: Aligned, given: Sequence[Truth]) -> Iterator[Change]:
    before, after = situation_of(old, given), situation_of(new.graph)
    search, needs = _Search(before, [*before.premises, *_needs_on_every_way(before)]), _needs_on_every_way(after)
    if search.find(True) is None:  # The ways exclude each other, so only what all of them need can be compared.
        search, needs = _Search(before, [*before.premises, *before.needs]), dict(after.needs)
    is_broken = any(node.error is not None or node.data_errors for node in old.nodes)
    if is_broken or (working := search.find(True)) is None:
        yield Change("unknown", "node", "", "no sizes were found at which the old model runs, so none were compared")
        return
    for name, demand in new.demands:
        if (sizes := search.find(negate(demand))) is not None:
            was, now = (described(named_inputs(graph)[name]) for graph in (old, new.declared))
            needed = "" if demand is False else f": it needs {demand}"
            yield Change(
                "breaking", "input", name, f"the input {name!r} was {was}, and is {now}{needed}", search.example(sizes)
            )
    search.premises += [demand for _, demand in new.demands]
    if (working := search.find(True)) is None:
        return
    if (failure := _failure(after)) is not None and (failure[0].graph is new.graph or _failure(before) is None):
        node, why = failure
        example = search.example(working) if node.graph is new.graph else None
        yield Change("breaking", "node", node.name, f"{_place(node)} now fails: {why.splitlines()[0]}", example)
        return
    search.premises += filter(search.is_ours, after.given)
    for condition, node in needs.items():
        if condition not in before.needs and search.is_ours(condition):
            yield from _refusal(search, condition, node)
    yield from _output_changes(search, named_outputs(old), named_outputs(new.graph))


def _place(node: Node) -> str:
    return f"{node.type} {node.name!r}"


def _refusal(search: _Search, condition: Condition, node: Node) -> Iterator[Change]:
    if (sizes := search.find(negate(condition))) is not None:
        reason = next((f": {r.reason}" for r in node.requirements if r.condition == condition and r.reason), "")
        message = f"{_place(node)} now requires {condition}{reason}"
        yield Change("breaking", "node", node.name, message, search.example(sizes))
        search.premises.append(condition)  # What follows from it is the same break.
    elif not is_impossible([*search.premises, negate(condition)]):
        message = (
            f"{_place(node)} now requires {condition}; no old input was found to break that, but there is no proof"
        )
        yield Change("unknown", "node", node.name, message)


def _output_changes(search: _Search, before: Mapping[str, Value], after: Mapping[str, Value]) -> Iterator[Change]:
    verdicts: dict[Truth, Sizes | None] = {}  # A decoder's caches all have one shape.
    for name, old in before.items():
        if name not in after or not are_alike(old, after[name]):
            continue
        for a, b in _paired_dims(old, after[name]):
            if (same := equal(a, b)) is True:
                continue
            change = f"the output {name!r} was {described(old)}, and is {described(after[name])}"
            known = [symbols_of(dim) <= set(search.old.model.symbols) for dim in (a, b)]
            if all(known) and same not in verdicts:
                verdicts[same] = search.find(negate(same))
            if all(known) and (sizes := verdicts[same]) is not None:
                values = f": {evaluate(b, sizes)} in place of {evaluate(a, sizes)}" if symbols_of(a - b) else ""
                yield Change("breaking", "output", name, change + values, search.example(sizes))
                break
            if known[0] and not known[1]:
                yield Change("unknown", "output", name, f"{change}, where only a run will tell a size")
                break


def _paired_dims(old: Value, new: Value) -> Iterator[tuple[DimLike, DimLike]]:
    for a, b in zip(leaves_of(old), leaves_of(new), strict=True):
        yield from zip(best_known(a).shape.dims or (), best_known(b).shape.dims or (), strict=False)
