"""`diff`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import TYPE_CHECKING, get_args

import attrs

from opreg.analysis.checking import as_graph
from opreg.analysis.choices import fed_flags
from opreg.analysis.costs.report import Cost, as_given, count
from opreg.analysis.coverage import coverage
from opreg.analysis.diffs.aligning import Aligned, align
from opreg.analysis.diffs.changes import Change, Effect, input_changes, output_changes
from opreg.analysis.diffs.refusals import situation_of, size_changes
from opreg.analysis.inputs import flag_spec
from opreg.graph import Graph
from opreg.graph.copying import reinfer
from opreg.printable import counted, listed
from opreg.shapes import ShapeLike, Truth
from opreg.shapes.forcing import untraced

if TYPE_CHECKING:
    from opreg.formats import Source


@attrs.frozen
class Diff:
    """`changes` has the worst first. Both costs are in the old model's sizes, if the new one runs at those."""

    changes: Sequence[Change]
    old_cost: Cost
    new_cost: Cost

    @property
    def is_breaking(self) -> bool:
        """Whether a call that worked with the old model can fail, or get other dtypes or shapes, with the new one."""
        return any(change.effect == "breaking" for change in self.changes)


@untraced
def diff(
    old: Graph | Source,
    new: Graph | Source,
    inputs: Mapping[str, ShapeLike | bool] | None = None,
    assume: Iterable[str] = (),
) -> Diff:
    """The inputs, outputs and costs that changed, and an input that `old` takes and `new` refuses. Nothing is run.

    `inputs` and `assume` are those of `check`, and narrow what callers feed to `old`.
    """
    old, new = as_graph(old), as_graph(new)
    narrowed, given = as_given(old, inputs, assume)
    aligned = align(narrowed, new)
    found = [*_on_each_way(narrowed, aligned, given), *input_changes(old, new), *output_changes(old, new)]
    changes: dict[tuple[str, str, str], Change] = {}
    for change in sorted([*found, *_unchecked(aligned.graph)], key=lambda c: get_args(Effect).index(c.effect)):
        changes.setdefault((change.kind, change.subject, change.message if change.kind == "node" else ""), change)
    has_same_inputs = not any(c.kind == "input" and c.effect == "breaking" for c in changes.values())
    runs = has_same_inputs and all(node.error is None for node in aligned.graph.nodes)
    new_cost = count(aligned.graph, given) if runs else count(*as_given(new, None, ()))
    return Diff(list(changes.values()), count(narrowed, given), new_cost)


def _on_each_way(old: Graph, new: Aligned, given: Sequence[Truth]) -> Iterator[Change]:
    """For each setting of the flags that choose a branch, as a merged decoder has."""
    names = [flag.name for flag in fed_flags(situation_of(old).model)]
    if not names:
        yield from size_changes(old, new, given)
        return
    for values in product([True, False], repeat=len(names)):
        flags = dict(zip(names, values, strict=True))
        setting = " and ".join(f"{name}={str(value).lower()}" for name, value in flags.items())
        pinned = attrs.evolve(new, graph=_with_flags(new.graph, flags))
        for change in size_changes(_with_flags(old, flags), pinned, given):
            yield (
                change if change.kind == "input" else attrs.evolve(change, message=f"with {setting}, {change.message}")
            )


def _with_flags(graph: Graph, flags: Mapping[str, bool]) -> Graph:
    lone = [x for x in graph.inputs if x.name in flags and x.dtype == bool and x.shape.num_elements() == 1]
    return reinfer(graph, {x: flag_spec(x, flags[x.name]) for x in lone}, graph.symbols.inner())


def _unchecked(new: Graph) -> Iterator[Change]:
    nodes = [
        inner
        for node in new.nodes
        for inner in new.with_inner_nodes(node)
        if inner.graph is new or inner.op_def.is_opaque
    ]
    lost = {node: origin for node, origin in coverage(nodes).unchecked.items() if origin.error is None}
    if lost:
        origins = list(dict.fromkeys(f"{origin.type} {origin.name!r}" for origin in lost.values()))
        message = f"{counted(len(lost), 'node')} of the new model went unchecked, because of {listed(origins)}"
        yield Change("unknown", "node", next(iter(lost.values())).name, message)
