"""Guesses why a size is pinned, from where the number came from."""

from __future__ import annotations

from collections.abc import Sequence

from opreg.analysis.provenance import Chain
from opreg.analysis.situations import Model
from opreg.graph import core_ops
from opreg.graph.header import is_labelled
from opreg.graph.node import Node
from opreg.graph.weights import STORED_OPS
from opreg.shapes.dim import Dim, is_same

SWAPPED_AXES = "two axes are swapped, as by a wrong Transpose or a missing batch_first; if not, give both one name"
_REMEDY = "compute it from the input's shape, or try `opreg fix`"


def baked_size(value: int, chains: Sequence[Chain]) -> tuple[Chain, str] | None:
    """The chain that leads to a constant which spells the size out, and what to say of it."""
    for chain in chains:
        if (origin := chain.steps[-1]).op in STORED_OPS and origin.is_value:
            return chain, f"tracing baked the size {value} into the constant {origin.node!r}; {_REMEDY}"
    return None


def explain_pin(
    model: Model, node: Node, dim: Dim, values: Sequence[int], chains: tuple[Chain, ...]
) -> tuple[tuple[Chain, ...], str | None]:
    """The chains of the conflict, with the one to the constant at fault if they lack it; and the likely cause."""
    value = values[-1]
    for tensor in model.inputs:
        dims = tensor.shape.dims or ()
        own = [axis for axis, size in enumerate(dims) if is_same(size, dim)]
        fixed = [axis for axis, size in enumerate(dims) if is_same(size, value)]
        if own and fixed and value > 1 and any(chain.steps[-1].node == tensor.name for chain in chains):
            first, second = sorted([own[0], fixed[0]])
            return chains, f"axes {first} and {second} of {tensor.name!r} are declared the wrong way round"
    sources = model.tracer.sources_of(node, value)
    if (baked := baked_size(value, sources)) is not None:
        return (chains if baked[0] in chains else (*chains, baked[0])), baked[1]
    for tensor in filter(is_labelled, model.inputs):
        has_formula = any(isinstance(size, Dim) and size.as_symbol is None for size in tensor.shape.dims or ())
        if has_formula and any(chain.steps[-1].node == tensor.name for chain in chains):
            return (
                chains,
                f"the exporter's label {tensor.shape} on {tensor.name!r} is wrong; give its shape with --input",
            )
    for chain in [*(chain for chain in sources if value > 1 or chain in chains), *chains]:
        origin, shown = chain.steps[-1], chains if chain in chains else (*chains, chain)
        if origin.op in STORED_OPS and origin.is_value:
            return shown, f"tracing baked a size into the constant {origin.node!r}; {_REMEDY}"
        if origin.op in STORED_OPS:
            made = f"the constant {origin.node!r} was made for one size, by tracing or as a weight"
            return shown, f"{made}; slice it to the input's size, or declare that size fixed"
        if origin.op in core_ops.FEEDABLE and chain in sources:
            return shown, f"the input {origin.node!r} declares this size fixed; make it dynamic there too"
    return chains, None
