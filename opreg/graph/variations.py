"""Copies of a graph with other weights, or other shapes for its inputs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import attrs

from opreg.errors import InvalidArgumentError
from opreg.graph import core_ops
from opreg.graph.copying import reinfer
from opreg.graph.graph import Graph
from opreg.graph.header import is_labelled, without_labels
from opreg.graph.interface import named_inputs
from opreg.graph.node import Tensor
from opreg.graph.types import TensorLike
from opreg.graph.weights import as_weight, find_weights, stored_form
from opreg.schema.arrays import frozen
from opreg.shapes.algebra import substitute
from opreg.shapes.conditions import equal
from opreg.shapes.dim import Dim, DimLike, is_same, of_atom
from opreg.shapes.shape import Shape, ShapeLike, is_wildcard
from opreg.shapes.spec import TensorSpec
from opreg.shapes.symbols import SymbolTable


@attrs.frozen
class Redeclared:
    """The shapes, in new `symbols`, of the inputs that must be fed: an input that is given a shape loses its default.

    `conflicts` says which given shapes the declared ones rule out.
    """

    shapes: dict[Tensor, Shape]
    symbols: SymbolTable
    conflicts: dict[Tensor, str]


def with_weights(graph: Graph, weights: Mapping[str, TensorLike]) -> Graph:
    given = find_weights(graph, weights).items()
    constants = {stored_form(tensor): frozen(as_weight(tensor, value)) for tensor, value in given}
    return reinfer(graph, {}, redeclare(graph, {}).symbols, constants)


def with_inputs(graph: Graph, inputs: Mapping[str, ShapeLike]) -> Graph:
    """The given shapes replace the declared ones, even where those are fixed."""
    given = given_shapes(graph, inputs)
    found = redeclare(graph, given, overrides=True)
    specs = {tensor: TensorSpec.of(shape, tensor.dtype) for tensor, shape in found.shapes.items()}
    return redeclared_copy(graph, specs, found.symbols, given)


def redeclared_copy(
    graph: Graph, specs: Mapping[Tensor, TensorSpec], symbols: SymbolTable, given: Iterable[Tensor]
) -> Graph:
    """The inputs whose shapes were `given` are the user's own from now on, so every run enforces those shapes."""
    copy = reinfer(graph, specs, symbols)
    if graph.header is not None:
        declared = {tensor.name for tensor in given}
        labelled = {name: shape for name, shape in graph.header.inputs.items() if name not in declared}
        copy.header = attrs.evolve(graph.header, inputs=labelled)
    return copy


def given_shapes(graph: Graph, inputs: Mapping[str, ShapeLike]) -> dict[Tensor, Shape]:
    shapes = {}
    for name, shape in inputs.items():
        tensor = graph.tensor(name) if isinstance(name, str) else name
        if not isinstance(tensor, Tensor) or tensor.op.type not in core_ops.FEEDABLE:
            dense = [name for name, value in named_inputs(graph).items() if isinstance(value, Tensor)]
            raise InvalidArgumentError(f"{name!r} is not a dense input; those are {dense}")
        shapes[tensor] = Shape(shape)
    return shapes


def redeclare(graph: Graph, given: Mapping[Tensor, Shape], overrides: bool = False) -> Redeclared:
    """A size given for a named dim applies to every input that has the name, and a `?` keeps what was declared."""
    renamed = _agreed_labels({tensor: shape for tensor, shape in given.items() if is_labelled(tensor)})
    conflicts = {}
    for tensor, shape in given.items():
        demanded = without_labels(tensor)
        if not _bind(demanded, shape, renamed) and not overrides:
            facts = "".join(f", with {s.name} = {renamed[s.name]}" for s in demanded.symbols if s.name in renamed)
            conflicts[tensor] = f"the input is declared {tensor.shape}{facts}, so it cannot be {shape}"
    symbols, shapes = SymbolTable(), {}
    for tensor in graph.inputs:
        shape = tensor.shape.map(lambda dim: substitute(dim, renamed))
        new = given.get(tensor)
        if new is not None and new.dims is not None and tensor not in conflicts:  # Or its readers would echo the error.
            is_aligned = shape.rank == new.rank
            shape = Shape([shape[axis] if is_wildcard(d) and is_aligned else d for axis, d in enumerate(new)])
        shape = symbols.declare_input(shape, tensor.name)
        if tensor in given or tensor.op.type == core_ops.PLACEHOLDER:
            shapes[tensor] = shape
    for name, dim in renamed.items():
        symbols.named.setdefault(name, substitute(dim, symbols.named))
    return Redeclared(shapes, symbols, conflicts)


def _agreed_labels(given: Mapping[Tensor, Shape]) -> dict[str, DimLike]:
    """The size given for each label, unless two differ. One like `past + 1` may be wrong, so it solves nothing."""
    sizes: dict[str, list[DimLike]] = {}
    for tensor, shape in given.items():
        if shape.dims is None or tensor.ndim != shape.rank:
            continue
        for old, new in zip(tensor.shape, shape, strict=True):
            if isinstance(old, Dim) and old.as_symbol and old.as_symbol.name and not is_wildcard(new):
                sizes.setdefault(old.as_symbol.name, []).append(new)
    return {name: first for name, (first, *others) in sizes.items() if all(is_same(first, dim) for dim in others)}


def _bind(declared: Shape, given: Shape, renamed: dict[str, DimLike]) -> bool:
    """Notes what `given` says of the declared names. False if no feed could have both shapes."""
    if declared.dims is None or given.dims is None:
        return True
    if declared.rank != given.rank:
        return False
    fits = True
    for old, new in zip(declared, given, strict=True):
        if is_wildcard(new) or is_wildcard(old):
            continue
        if isinstance(old, Dim) and len(old.symbols) == 1 and (symbol := next(iter(old.symbols))).name:
            offset = old - of_atom(symbol)
            if isinstance(offset, int) and equal(old, new) is not False:
                renamed.setdefault(symbol.name, new - offset)
        fits &= equal(substitute(old, renamed), new) is not False
    return fits
