"""Infers the new model for the inputs of the old one, so that both speak of the same sizes."""

from __future__ import annotations

from collections.abc import Iterator

import attrs

from opreg.analysis.diffs.changes import are_alike
from opreg.graph import Graph, Tensor
from opreg.graph.composite import leaves_of
from opreg.graph.copying import reinfer
from opreg.graph.header import without_labels
from opreg.graph.interface import named_inputs
from opreg.graph.weights import is_initializer, stored_form
from opreg.shapes import Dim, DimLike, Shape, TensorSpec, Truth, equal, substitute
from opreg.shapes.atoms import Symbol
from opreg.shapes.dim import is_same, of_atom, symbols_of
from opreg.shapes.shape import is_wildcard
from opreg.shapes.symbols import SymbolTable


@attrs.frozen
class Aligned:
    """`demands` has what the new declarations ask of the old sizes, each with the name of its input."""

    graph: Graph
    declared: Graph
    demands: list[tuple[str, Truth]]


def _pairs(old: Graph, new: Graph) -> Iterator[tuple[str, Tensor, Tensor]]:
    before, after = named_inputs(old), named_inputs(new)
    for name, value in before.items():
        if name in after and are_alike(value, after[name]):
            yield from ((name, a, b) for a, b in zip(leaves_of(value), leaves_of(after[name]), strict=True))


def align(old: Graph, new: Graph) -> Aligned:
    pairs = [(name, a, b) for name, a, b in _pairs(old, new) if a.ndim is not None]
    meanings: dict[Symbol, DimLike] = {}
    for _, a, b in pairs:
        for size, dim in zip(a.shape, b.shape.dims or (), strict=False):
            _note_meaning(dim, size, meanings)
    specs, demands = {}, []
    for name, a, b in pairs:
        dims = list(a.shape)
        for axis, dim in enumerate(without_labels(b).dims or ()):
            if not is_wildcard(dim) and symbols_of(dim) <= meanings.keys():
                demands.append((name, equal(dims[axis], substitute(dim, meanings))))
                dims[axis] = dim if isinstance(dim, int) else dims[axis]
        specs[b] = TensorSpec.of(Shape.of(tuple(dims)), b.dtype, a.spec.value)
    specs |= {x: stored_form(x).spec for x in new.inputs if is_initializer(x)}
    if all(_is_unchanged(x, spec) for x, spec in specs.items()):
        return Aligned(new, new, demands)
    symbols = SymbolTable()
    for tensor in new.inputs:
        shape = specs.get(tensor, tensor.spec).shape
        symbols.named |= {symbol.name: of_atom(symbol) for symbol in shape.symbols if symbol.name}
    return Aligned(reinfer(new, specs, symbols), new, demands)


def _note_meaning(dim: DimLike, size: DimLike, meanings: dict[Symbol, DimLike]) -> None:
    """For a dim that is a symbol, or a symbol and a number, as row splits have."""
    if isinstance(dim, Dim) and len(dim.symbols) == 1:
        (symbol,) = dim.symbols
        if isinstance(offset := dim - of_atom(symbol), int):
            meanings.setdefault(symbol, size - offset)


def _is_unchanged(tensor: Tensor, spec: TensorSpec) -> bool:
    has_same_dims = tensor.ndim == spec.shape.rank and all(map(is_same, tensor.shape.dims or (), spec.shape.dims or ()))
    return has_same_dims and spec.value is None
