"""The rule `output-shape`: outputs that are not what the file declares."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import attrs

from opreg.analysis.causes import baked_size
from opreg.analysis.examples import Sizes
from opreg.analysis.findings import OUTPUT_SHAPE
from opreg.analysis.situations import Fault, Situation
from opreg.graph.node import Tensor
from opreg.shapes.algebra import evaluate, substitute
from opreg.shapes.conditions import Condition, Truth, equal, negate
from opreg.shapes.dim import Dim, DimLike, is_same, of_atom, symbols_of
from opreg.shapes.spec import TensorSpec


def wrong_outputs(situation: Situation, working: Sizes, searches: bool) -> Iterator[Fault]:
    """Without `searches`, only those that are wrong at the `working` sizes: a pinned dim has echoes at odd ones."""
    graph = situation.model.graph
    alike: dict[tuple[str, str], list[str]] = {}  # A decoder's caches all have one shape.
    for name in graph.header.outputs if graph.header else ():
        if name in graph.annotations and name in graph.tensor_names:
            alike.setdefault((str(graph.annotations[name]), str(graph.tensor_names[name].spec)), []).append(name)
    for names in alike.values():
        declared, tensor = graph.annotations[names[0]], graph.tensor_names[names[0]]
        claimed, inferred = declared.shape.dims, tensor.shape.dims
        if situation.model.flags and any(is_same(dim, 0) for dim in inferred or ()):
            continue  # Both branches must give each output, so one that has none gives an empty stand-in.
        has_other_dtype = declared.dtype is not None and tensor.dtype is not None and declared.dtype != tensor.dtype
        if has_other_dtype or (claimed is not None and inferred is not None and len(claimed) != len(inferred)):
            yield _fault(situation, names, declared, tensor, working, None)
            continue
        fixed = [] if searches else [equal(of_atom(symbol), size) for symbol, size in working.items()]
        for axis, (label, dim) in enumerate(zip(claimed or (), inferred or (), strict=False)):
            if (sizes := _counterexample(situation, label, dim, working, [*situation.needs, *fixed])) is not None:
                yield _fault(situation, names, declared, tensor, sizes, axis)
                break


def _counterexample(
    situation: Situation, label: DimLike, inferred: DimLike, working: Sizes, needs: Sequence[Truth]
) -> Sizes | None:
    """Sizes at which the model runs, and the dim is not as declared."""
    model = situation.model
    claimed = substitute(label, model.graph.symbols.named)
    if not symbols_of(claimed) <= working.keys() or str(label) in model.analysis.overridden:
        return None  # A name that no input has claims nothing.
    same = equal(claimed, inferred)
    if not isinstance(same, Condition):
        return None if same else working
    if not same.symbols <= working.keys():
        return None
    if model.flags and same.symbols <= model.caches:
        return None  # The branch that starts a cache ignores the one that it is fed.
    if not model.share_an_input(same.symbols):
        # `total` for `past + seq` says how the inputs relate, whereas one plain name for another is a slip.
        are_names = all(isinstance(dim, Dim) and dim.as_symbol for dim in (claimed, inferred))
        varied = [of_atom(symbol) >= 2 for symbol in same.symbols]
        if (model.flags or not are_names) and situation.find([*needs, same, *varied]) is not None:
            return None
        return situation.find([*needs, negate(same), *varied])
    return situation.find([*needs, negate(same)])


def _fault(
    situation: Situation, names: Sequence[str], declared: TensorSpec, tensor: Tensor, sizes: Sizes, axis: int | None
) -> Fault:
    name, others = names[0], f", like {len(names) - 1} more," if len(names) > 1 else ""
    claim = f"the output {name!r}{others} is declared {declared}, but is {tensor.spec}"
    fault = situation.fault(OUTPUT_SHAPE, name, tensor.op, claim, sizes=None if situation.needs_data else sizes)
    cause, chains = "the declaration is out of date; `opreg check -o` writes a copy with the inferred one", []
    if axis is not None:
        chains = [situation.model.tracer.axis(tensor, axis)]
        dim = tensor.shape[axis]
        if isinstance(dim, int) and isinstance(declared.shape[axis], Dim):
            cause = (baked_size(evaluate(dim, sizes), chains) or (None, cause))[1]
    return attrs.evolve(fault, finding=fault.finding._replace(chains=tuple(chains), cause=cause))
